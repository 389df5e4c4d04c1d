"""LightGCN (He et al., 2020): `Eˡ = Â Eˡ⁻¹`, `E = Σ_l α_l Eˡ`, `s_ui = e_u·e_i`."""

from typing import ClassVar

import torch
from torch import Tensor

from egcf.graph.graph import LayerWeights, hop_weights
from egcf.models.base import Task
from egcf.models.trained import TrainedModel
from egcf.recommender.hops import FrozenHops
from egcf.reviews.reviews import Reviews
from egcf.settings import setting
from egcf.training.network import GraphNetwork
from egcf.training.settings import GraphSettings


class LightGCNSettings(GraphSettings):
    layer_weights: LayerWeights = setting(
        "mean",
        "`α_l` is 1/(L + 1) as in the original, or 1/(l + 1) as in the EGCF paper.",
        ("mean", "harmonic"),
    )


class LightGCNNetwork(GraphNetwork):
    def __init__(self, reviews: Reviews, settings: GraphSettings, layer_weights: LayerWeights = "mean") -> None:
        super().__init__(reviews, settings)
        self.weights = hop_weights(settings.hops, layer_weights)

    def forward(self) -> Tensor:
        return self.hops.plain_hops(self.graph, self.embeddings.squeeze(0), self.weights).unsqueeze(0)

    @torch.no_grad()
    def finished(self) -> FrozenHops:
        layers = [self.embeddings.squeeze(0)]
        for _ in self.weights[1:]:
            layers.append(self.hops.plain_hops(self.graph, layers[-1], (0.0, 1.0)))
        return self.freeze(torch.stack(layers).unsqueeze(1), self.weights)


class LightGCN(TrainedModel[LightGCNSettings]):
    name = "lightgcn"
    Settings = LightGCNSettings
    preset: ClassVar = {"learning_rate": 0.04, "patience": 100}
    on_workers = True
    paper_rates = (1.35e-4, 1e-3)

    def network(self, task: Task, settings: LightGCNSettings) -> LightGCNNetwork:
        return LightGCNNetwork(task.reviews, settings, settings.layer_weights)
