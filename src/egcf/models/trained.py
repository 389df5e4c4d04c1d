"""The base of models that are trained by gradient."""

from abc import abstractmethod
from typing import Any, ClassVar, TypeVar

from egcf.models.base import Model, Task
from egcf.recommender.scorers import Scorer
from egcf.reviews.reviews import Reviews
from egcf.training.loop import train
from egcf.training.network import Network
from egcf.training.settings import PairSettings, TrainingSettings

T = TypeVar("T", bound=TrainingSettings)


class TrainedModel(Model[T]):
    """`paper_rates` is the range of learning rates to search under `schedule=paper`, whose steps are far smaller."""

    paper_rates: ClassVar[tuple[float, float]] = (1e-4, 1e-2)

    def search_space(self) -> dict[str, list[Any]]:
        space = super().search_space()
        if self.settings.schedule != "paper":
            return space
        paper = {"learning_rate": list(self.paper_rates), "l2": [0, 1e-5, 1e-4, 1e-3, 1e-2]}
        return {name: paper.get(name, values) for name, values in space.items()}

    def bytes_needed(self, reviews: Reviews) -> float:
        tables = self.settings.table_bytes(reviews) if isinstance(self.settings, PairSettings) else 0
        return super().bytes_needed(reviews) + tables

    @abstractmethod
    def network(self, task: Task, settings: T) -> Network:
        """The untrained network."""

    def learn(self, task: Task, settings: T) -> tuple[Scorer, T]:
        network = self.network(task, settings)
        steps = train(network, settings, task.reviews.total, task.held_out)
        return network.finished(), settings.changed(steps=steps)
