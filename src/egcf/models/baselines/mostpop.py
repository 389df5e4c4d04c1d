"""MostPop: `s_ui = d_i`, the item's number of training rows."""

from egcf.models.base import Model, Task
from egcf.recommender.scorers import ItemScores, Scorer
from egcf.settings import Settings


class MostPop(Model[Settings]):
    name = "mostpop"
    Settings = Settings

    def learn(self, task: Task, settings: Settings) -> tuple[Scorer, Settings]:
        return ItemScores(task.reviews.item_degree), settings
