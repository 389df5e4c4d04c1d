"""LightGCN (He et al., 2020): `Eˡ = Â Eˡ⁻¹`, `E = Σ_l α_l Eˡ`, `s_ui = e_u·e_i`."""

from typing import Literal

from torch import Tensor

from egcf.graph.graph import hop_weights
from egcf.models.base import Task
from egcf.models.trained import TrainedModel
from egcf.reviews.reviews import Reviews
from egcf.settings import setting
from egcf.training.network import GraphNetwork
from egcf.training.settings import GraphSettings


class LightGCNSettings(GraphSettings):
    layer_weights: Literal["mean", "harmonic"] = setting(
        "mean",
        "`α_l` is 1/(L + 1) as in the original, or 1/(l + 1) as in the EGCF paper.",
        ("mean", "harmonic"),
    )


class LightGCNNetwork(GraphNetwork):
    def __init__(self, reviews: Reviews, settings: LightGCNSettings) -> None:
        super().__init__(reviews, settings, branches=1)
        self.weights = hop_weights(settings.hops, settings.layer_weights)

    def forward(self) -> Tensor:
        return self.hops.plain_hops(self.graph, self.embeddings.squeeze(0), self.weights).unsqueeze(0)


class LightGCN(TrainedModel[LightGCNSettings]):
    name = "lightgcn"
    Settings = LightGCNSettings

    def network(self, task: Task, settings: LightGCNSettings) -> LightGCNNetwork:
        return LightGCNNetwork(task.reviews, settings)
