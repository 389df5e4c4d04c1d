"""The base of models that are solved directly, with a few values chosen on held-out rows."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any

from egcf.models.base import Model, S, Task
from egcf.recommender.scorers import Scorer
from egcf.reviews.reviews import Reviews
from egcf.training.search import climb


class SearchedModel(Model[S]):
    @abstractmethod
    def start(self, settings: S) -> dict[str, Any]:
        """The settings to search, with the values to start from and to fall back on."""

    @abstractmethod
    def solver(self, reviews: Reviews, settings: S) -> Callable[[S], Scorer]:
        """Does the work that all values share, and returns the function that does the rest."""

    def search_space(self) -> dict[str, list[Any]]:
        return {name: values for name, values in super().search_space().items() if name in self.start(self.settings)}

    def learn(self, task: Task, settings: S) -> tuple[Scorer, S]:
        return climb(settings, self.start(settings), self.solver(task.reviews, settings), task.held_out)
