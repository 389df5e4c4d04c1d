"""NGCF (Wang et al., 2019):

Eˡ = dropout(LeakyReLU((Â + I) Eˡ⁻¹ W₁ˡ + ((Â Eˡ⁻¹) ⊙ Eˡ⁻¹) W₂ˡ))
e  = e⁰ ‖ e¹/|e¹| ‖ … ‖ eᴸ/|eᴸ|,  s_ui = e_u·e_i
"""

from typing import ClassVar

import torch
from torch import Tensor
from torch.nn.functional import leaky_relu

from egcf.graph.graph import MIN_NORM
from egcf.models.base import Task
from egcf.models.trained import TrainedModel
from egcf.reviews.reviews import Reviews
from egcf.settings import setting
from egcf.training.network import GraphNetwork
from egcf.training.settings import GraphSettings


class NGCFSettings(GraphSettings):
    dropout: float = setting(0.1, "Share of each layer's output that is dropped.", ge=0, lt=1)


class NGCFNetwork(GraphNetwork):
    def __init__(self, reviews: Reviews, settings: NGCFSettings) -> None:
        super().__init__(reviews, settings)
        self.W, self.rate = self.xavier(settings.hops, 2, settings.width, settings.width), settings.dropout

    def forward(self) -> Tensor:
        e = self.embeddings.squeeze(0)
        parts = [e]
        for w1, w2 in self.W:
            near = self.hops.plain_hops(self.graph, e, (0.0, 1.0))
            e = self.dropout(leaky_relu(torch.addmm((near + e) @ w1, near * e, w2), 0.2), self.rate)
            parts.append(e * (e * e).sum(1, keepdim=True).clamp(min=MIN_NORM**2).rsqrt())
        return torch.stack(parts)


class NGCF(TrainedModel[NGCFSettings]):
    name = "ngcf"
    Settings = NGCFSettings
    preset: ClassVar = {"learning_rate": 0.04, "l2": 0.003, "patience": 75}
    paper_rates = (1e-4, 5e-3)

    def network(self, task: Task, settings: NGCFSettings) -> NGCFNetwork:
        return NGCFNetwork(task.reviews, settings)
