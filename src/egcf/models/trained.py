"""The base of models that are trained by gradient."""

from abc import abstractmethod
from typing import TypeVar

from egcf.models.base import Model, Task
from egcf.recommender.scorers import Scorer
from egcf.training.loop import train
from egcf.training.network import Network
from egcf.training.settings import TrainingSettings

T = TypeVar("T", bound=TrainingSettings)


class TrainedModel(Model[T]):
    @abstractmethod
    def network(self, task: Task, settings: T) -> Network:
        """The untrained network."""

    def learn(self, task: Task, settings: T) -> tuple[Scorer, T]:
        network = self.network(task, settings)
        steps = train(network, settings, len(task.reviews), task.held_out)
        return network.finished(), settings.changed(steps=steps)
