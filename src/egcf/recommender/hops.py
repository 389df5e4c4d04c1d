"""A graph model with its item side frozen, which makes a user's vectors sums over their own reviews."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from egcf.graph.graph import MIN_NORM, Gate
from egcf.recommender.scorers import Histories, Scorer
from egcf.text.edges import EdgeEncoder


@dataclass(frozen=True, eq=False)
class Gating:
    """`vectors` are the training reviews as `encoder` gave them; `projection`, `bias` and `slope` make them `p`."""

    gate: Gate
    encoder: EdgeEncoder
    vectors: np.ndarray
    projection: np.ndarray
    bias: np.ndarray
    slope: float

    def p(self, rows: np.ndarray) -> np.ndarray:
        linear = self.vectors[rows] @ self.projection + self.bias
        return np.maximum(linear, self.slope * linear)


@dataclass(frozen=True, eq=False)
class FrozenHops(Scorer):
    """The user's half of `graph.reference.gated_hops` or, without `gating`, of `plain_hops`.

    `user` is layer 0 (users × branches × width), `item_layers` is layers 0 to L − 1 (L × items × branches × width)
    and `item` is the final vectors (items × branches·width).
    """

    weights: tuple[float, ...]
    user: np.ndarray
    item_layers: np.ndarray
    item: np.ndarray
    gating: Gating | None

    def scores(self, histories: Histories) -> np.ndarray:
        return self.user_vectors(histories) @ self.item.T

    def user_vectors(self, histories: Histories) -> np.ndarray:
        item, owner, degree = histories.item, histories.owner, np.diff(histories.start)
        n = ((degree[owner] * histories.reviews.item_degree[item]) ** -0.5).astype(np.float32)
        gate, p = (self.gating.gate, self.gating.p(histories.rows)) if self.gating else (None, None)
        own = self.user[histories.users]
        final = self.weights[0] * own
        for weight, layer in zip(self.weights[1:], self.item_layers, strict=True):
            theirs = layer[item]
            if gate:
                g, _ = gate.open(_cosine(own[owner, gate.branch] * p, theirs[:, gate.branch] * p))
                theirs[:, 1] *= g[:, None]
            below, own = own, histories.sum(n[:, None, None] * theirs)
            if gate and gate.self_loops:
                own[:, 1] += below[:, 1] / degree[:, None]
            final += weight * own
        return final.reshape(len(final), -1)


def _cosine(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    norm_a, norm_b = (np.maximum(np.sqrt(np.vecdot(x, x)), MIN_NORM) for x in (a, b))
    return np.vecdot(a, b) / (norm_a * norm_b)
