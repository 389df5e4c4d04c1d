"""Edge Graph Collaborative Filtering (Anelli et al., 2022).

Each node has two vectors, `e⁰` and `c⁰`, and each edge a fixed review vector `r_ui`. With `n_ui = 1/√(d_u d_i)`:

    p_ui  = LeakyReLU(W r_ui + b)
    g_uiˡ = cos(e_uˡ⁻¹ ⊙ p_ui, e_iˡ⁻¹ ⊙ p_ui)     the gate, clamped at zero, then 1 − γ + γ g
    e_uˡ  = Σ_i n_ui e_iˡ⁻¹                       the plain branch; items mirror users
    c_uˡ  = Σ_i n_ui g_uiˡ c_iˡ⁻¹                 the correcting branch
    e_v   = Σ_l e_vˡ / (1 + l),  c_v = Σ_l c_vˡ / (1 + l)
    s_ui  = e_u·e_i + c_u·c_i

`graph.reference.gated_layers` is the middle three lines in PyTorch.
"""

from typing import ClassVar, Literal

import numpy as np
import torch
from pydantic import field_validator
from torch import Tensor

from egcf.graph import cpu
from egcf.graph.graph import Gate, GateShape, hop_weights
from egcf.models.base import Task
from egcf.models.trained import TrainedModel
from egcf.recommender.hops import FrozenHops, Gating
from egcf.reviews.reviews import Reviews
from egcf.settings import setting
from egcf.text.edges import EdgeEncoder, vector_type
from egcf.text.encoders import ENCODERS
from egcf.training.network import GraphNetwork, array
from egcf.training.projection import NarrowProjection, project
from egcf.training.settings import GraphSettings


class PaperSettings(GraphSettings):
    encoder: str = setting("tfidf", "`tfidf`, `opinion`, `given`, `none` or a sentence-transformers model.")
    text_width: int = setting(64, "Width that the encoder reduces a review to.", ge=1, le=1024)
    projection: Literal["leaky", "linear"] = setting("leaky", "Whether a LeakyReLU follows `W r + b`.")
    gate: GateShape = setting("clamp", "What is done to the cosine.")
    gate_reads: Literal["plain", "correcting"] = setting("plain", "The branch whose vectors the gate compares.")
    gate_strength: float = setting(1.0, "γ in `1 − γ + γ g`; 0 gives two plain branches.", ge=0, le=1)
    self_loops: bool = setting(False, "Whether `cˡ` gains `cˡ⁻¹ / degree`.")

    @field_validator("encoder")
    @classmethod
    def _any_case(cls, name: str) -> str:
        return name.lower() if name.lower() in ENCODERS else name


class EGCFNetwork(GraphNetwork):
    def __init__(self, reviews: Reviews, settings: PaperSettings, encoder: EdgeEncoder, r: np.ndarray) -> None:
        super().__init__(reviews, settings, branches=2)
        self.encoder, self.r = encoder, self.tensor(r)
        self.W = self.xavier(r.shape[1], settings.width)
        self.b = self.xavier(1, settings.width)
        self.slope = 0.01 if settings.projection == "leaky" else 1.0
        self.gate = Gate(settings.gate, settings.gate_reads, settings.gate_strength, settings.self_loops)
        self.weights = hop_weights(settings.hops, "harmonic")

    def p(self) -> Tensor:
        narrow = self.r.dtype == torch.float16 and self.hops is cpu
        return (NarrowProjection.apply if narrow else project)(self.r, self.W, self.b, self.slope)

    def forward(self) -> Tensor:
        return self.hops.gated_hops(self.graph, self.embeddings, self.p(), self.weights, self.gate)

    @torch.no_grad()
    def finished(self) -> FrozenHops:
        layers = self.hops.gated_layers(self.graph, self.embeddings, self.p(), len(self.weights) - 1, self.gate)
        gating = Gating(self.gate, self.encoder, self.r.cpu().numpy(), array(self.W), array(self.b), self.slope)
        return self.freeze(layers, self.weights, gating)


def network_bytes(reviews: Reviews, settings: PaperSettings) -> float:
    """The word counts and their sums, `r`, `p` and its gradients, each hop's gates, and the tables of both branches."""
    text, narrow = int((reviews.text.ends - reviews.text.starts).sum()), vector_type(reviews) is np.float16
    r = settings.text_width * bool(text)
    vectors = 2 * (r + 2 * settings.width) if narrow else 4 * (r + 3 * settings.width)
    return 1.5 * text + len(reviews) * (vectors + 32 * settings.hops + 50) + settings.table_bytes(reviews, branches=2)


class EGCFPaper(TrainedModel[PaperSettings]):
    """EGCF as the paper writes it."""

    name = "egcf-paper"
    Settings = PaperSettings
    preset: ClassVar = {"l2": 0.004, "patience": 100}
    on_workers = True
    paper_rates = (1.35e-4, 1e-3)

    def bytes_needed(self, reviews: Reviews) -> float:
        return network_bytes(reviews, self.settings)

    def network(self, task: Task, settings: PaperSettings) -> EGCFNetwork:
        return EGCFNetwork(task.reviews, settings, *task.encoded(settings))


class EGCFAuthors(EGCFPaper):
    """EGCF as the authors' released code computes it, but with every gate on its own edge."""

    name = "egcf-authors"
    preset: ClassVar = EGCFPaper.preset | {
        "projection": "linear",
        "gate": "sigmoid",
        "gate_reads": "correcting",
        "self_loops": True,
    }
