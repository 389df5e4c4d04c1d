"""GAT (Veličković et al., 2018). For each head, with `n` over node `v` and its neighbours:

z_n = W x_n,  α_vn = softmax_n(LeakyReLU(a·z_v + c·z_n)),  o_v = Σ_n dropout(α_vn) z_n

Hidden layers join their heads and apply ELU. The last has one head, and its output is the embedding.
"""

from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import elu, leaky_relu

from egcf.graph.links import softmax_by
from egcf.models.base import Task
from egcf.models.trained import TrainedModel
from egcf.reviews.reviews import Reviews
from egcf.settings import setting
from egcf.training.network import GraphNetwork
from egcf.training.settings import PairSettings


class GATSettings(PairSettings):
    hops: int = setting(2, "Attention layers.", ge=1, le=16)
    heads: int = setting(4, "Heads of each hidden layer, which share `width` between them.", ge=1, le=64)
    dropout: float = setting(0.5, "Share of the attention weights that is dropped.", (0.2, 0.5, 0.8), ge=0, lt=1)


class GATNetwork(GraphNetwork):
    def __init__(self, reviews: Reviews, settings: GATSettings) -> None:
        super().__init__(reviews, settings)
        self.links, self.rate = self.links_of(reviews, self_loops=True), settings.dropout
        self.W = self.xavier(settings.hops, settings.width, settings.width)
        heads = [settings.heads] * (settings.hops - 1) + [1]
        self.attention = nn.ParameterList(self.xavier(2, count, settings.share_of_width(count)) for count in heads)

    def forward(self) -> Tensor:
        x, links = self.embeddings.squeeze(0), self.links
        for layer, (w, attention) in enumerate(zip(self.W, self.attention, strict=True)):
            z = (elu(x) if layer else x) @ w
            own, theirs = (z @ torch.block_diag(*vectors).T for vectors in attention)
            logits = leaky_relu(own.index_select(0, links.target) + theirs.index_select(0, links.source), 0.2)
            weight = self.dropout(softmax_by(logits, links.target, len(x)), self.rate)
            x = links.spread(weight, z.view(len(z), *attention.shape[1:])).flatten(1)
        return x.unsqueeze(0)


class GAT(TrainedModel[GATSettings]):
    name = "gat"
    Settings = GATSettings
    preset: ClassVar = {"learning_rate": 0.02, "patience": 150}
    paper_rates = (5e-3, 1e-2)

    def network(self, task: Task, settings: GATSettings) -> GATNetwork:
        return GATNetwork(task.reviews, settings)
