"""DGCF (Wang et al., 2020). An embedding has one chunk for each intent `k`, and a layer repeats:

π_vn = softmax_k S_vn,  δ_v = Σ_n π_vn,  o_v = Σ_n π_vn x_n / √(δ_v δ_n),  S_vn += o_v·tanh(x_n)

The layers are summed, and the loss gains the distance correlation of neighbouring chunks. No gradient flows
through `S`.
"""

from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from egcf.models.base import Task
from egcf.models.trained import TrainedModel
from egcf.reviews.reviews import Reviews
from egcf.settings import setting
from egcf.training.network import GraphNetwork
from egcf.training.settings import GraphSettings

_SAMPLE = 256
_TINY = 1e-8


class DGCFSettings(GraphSettings):
    intents: int = setting(4, "Chunks that `width` is cut into.", ge=1, le=64)
    routings: int = setting(2, "Times that each layer shares its edges out among the intents.", ge=1, le=16)
    independence: float = setting(0.01, "Weight of the chunks' distance correlation.", (1e-3, 0.01, 0.1), ge=0)


class DGCFNetwork(GraphNetwork):
    settings: DGCFSettings

    def __init__(self, reviews: Reviews, settings: DGCFSettings) -> None:
        super().__init__(reviews, settings)
        self.links, self.chunks = self.links_of(reviews), (settings.intents, settings.share_of_width(settings.intents))

    def forward(self) -> Tensor:
        links, settings = self.links, self.settings
        final = x = self.embeddings.view(-1, *self.chunks)
        logits = x.new_ones(len(links.source), settings.intents)
        for layer in range(settings.hops):
            below, bent = x, x.detach().tanh()
            for routing in range(settings.routings):
                # With the short axis first, the softmax runs on whole vectors.
                share = logits.T.contiguous().softmax(0).T.contiguous()
                root = torch.segment_reduce(share, "sum", lengths=links.count).clamp(min=_TINY).rsqrt()
                x = links.spread(share * root.index_select(0, links.target) * root.index_select(0, links.source), below)
                if (layer + 1, routing + 1) != (settings.hops, settings.routings):
                    logits = logits + links.dots(x, bent)
            final = final + x
        return final.view(self.embeddings.shape)

    def penalty(self, z: Tensor) -> Tensor | float:
        users, intents = self.graph.users, self.settings.intents
        if not self.settings.independence:
            return 0.0
        sides = np.arange(users), np.arange(users, self.graph.nodes)
        nodes = np.concatenate([self.rng.choice(side, min(_SAMPLE, len(side)), replace=False) for side in sides])
        chunks = z.index_select(1, self.tensor(nodes)).view(-1, *self.chunks).transpose(0, 1)
        return self.settings.independence * 2 / (intents * (intents + 1)) * distance_correlations(chunks).sum()


def distance_correlations(chunks: Tensor) -> Tensor:
    """Of each chunk with the next, for `chunks` of intents × nodes × width."""
    squares = (chunks * chunks).sum(2, keepdim=True)
    apart = (torch.baddbmm(squares + squares.mT, chunks, chunks.mT, alpha=-2).clamp(min=0) + _TINY).sqrt()
    mean = apart.mean(2, keepdim=True)
    centred = (apart - (mean - mean.mean(1, keepdim=True)) - mean.mT).flatten(1)
    covariance = ((centred @ centred.T / centred.shape[1]).clamp(min=0) + _TINY).sqrt()
    own = covariance.diagonal()
    return covariance.diagonal(1) / (own[:-1] * own[1:]).sqrt()


class DGCF(TrainedModel[DGCFSettings]):
    name = "dgcf"
    Settings = DGCFSettings
    preset: ClassVar = {"hops": 1, "patience": 100}
    paper_rates = (1e-4, 1e-3)

    def network(self, task: Task, settings: DGCFSettings) -> DGCFNetwork:
        return DGCFNetwork(task.reviews, settings)
