"""BPRMF (Rendle et al., 2009), with an item bias: `s_ui = p_u·q_i + b_i`."""

from typing import ClassVar

import torch
from torch import Tensor, nn

from egcf.models.base import Task
from egcf.models.trained import TrainedModel
from egcf.reviews.reviews import Reviews
from egcf.settings import setting
from egcf.training.network import GraphNetwork
from egcf.training.settings import PairSettings


class BPRMFSettings(PairSettings):
    width: int = setting(128, "Factors for each user and item.", (64, 128, 256), ge=1, le=1024)


class BPRMFNetwork(GraphNetwork):
    def __init__(self, reviews: Reviews, settings: BPRMFSettings) -> None:
        super().__init__(reviews, settings)
        self.embeddings = nn.Parameter(0.1 * self.normal(*self.embeddings.shape))
        self.bias = self.zeros(len(reviews.items))

    def forward(self) -> Tensor:
        last = torch.cat([self.bias.new_ones(self.graph.users), self.bias])
        return torch.cat([self.embeddings, last.view(1, -1, 1)], dim=2)


class BPRMF(TrainedModel[BPRMFSettings]):
    name = "bprmf"
    Settings = BPRMFSettings
    preset: ClassVar = {"patience": 100}

    def network(self, task: Task, settings: BPRMFSettings) -> BPRMFNetwork:
        return BPRMFNetwork(task.reviews, settings)
