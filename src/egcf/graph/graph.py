"""The bipartite graph, and the settings of the gate on its edges."""

from __future__ import annotations

from dataclasses import dataclass
from types import ModuleType
from typing import Any, Literal

import numpy as np

from egcf.reviews.reviews import Reviews
from egcf.team import Team

Array = Any  # A NumPy array or a tensor.
GateShape = Literal["cosine", "clamp", "sigmoid"]
LayerWeights = Literal["mean", "harmonic"]
MIN_NORM = 1e-8


@dataclass(frozen=True)
class Gate:
    """`reads` is the branch whose vectors are compared; `strength` is γ in `1 − γ + γ g`."""

    shape: GateShape = "clamp"
    reads: Literal["plain", "correcting"] = "plain"
    strength: float = 1.0
    self_loops: bool = False

    def open(self, cosine: Array, library: ModuleType = np) -> tuple[Array, Array]:
        """The gates for these cosines, and their derivatives. For a tensor, `library` is PyTorch."""
        if self.shape == "clamp":
            g = library.clip(cosine, 0, None)
            slope = library.sign(g)
        elif self.shape == "sigmoid":
            g = 1 / (1 + library.exp(-cosine))
            slope = g * (1 - g)
        else:
            g, slope = cosine, library.ones_like(cosine)
        return 1 - self.strength + self.strength * g, self.strength * slope

    @property
    def branch(self) -> int:
        return 0 if self.reads == "plain" else 1


def hop_weights(hops: int, kind: LayerWeights) -> tuple[float, ...]:
    """The weight of hops 0 to `hops` in the final vector."""
    return tuple(1 / (1 + hop if kind == "harmonic" else 1 + hops) for hop in range(hops + 1))


@dataclass(frozen=True, eq=False)
class Graph:
    """Nodes are the users followed by the items; edge `k` is review `k`, between `user[k]` and `item[k]`.

    Each edge also fills one slot at each of its ends: node `v` has slots `start[v]` up to `start[v + 1]`,
    and a slot names the `neighbour`, the `edge` and its `weight`, 1/√(d_u d_i). The users' slots come
    first and are in edge order. `inverse_degree` is 0 for a node without edges.

    In a `team`, the users and edges are one member's. Every member has all the items' vectors, but only its own part
    of their sums and gradients; the first one's part has their self-loops.
    """

    users: int
    user: np.ndarray
    item: np.ndarray
    start: np.ndarray
    neighbour: np.ndarray
    edge: np.ndarray
    weight: np.ndarray
    inverse_degree: np.ndarray
    team: Team

    @classmethod
    def of(cls, reviews: Reviews) -> Graph:
        users = len(reviews.users)
        user, item = reviews.user.astype(np.int32), (reviews.item + users).astype(np.int32)
        degree = np.concatenate([reviews.user_degree, reviews.item_degree])
        slots = np.concatenate([reviews.user_degree, np.bincount(reviews.item, minlength=len(reviews.items))])
        looped = (degree > 0) & ((np.arange(len(degree)) < users) | (reviews.team.rank == 0))
        by_item = np.argsort(item, kind="stable")
        edge = np.concatenate([np.arange(len(user)), by_item]).astype(np.int32)
        return cls(
            users,
            user,
            item,
            start=np.append(0, np.cumsum(slots)),
            neighbour=np.concatenate([item, user[by_item]]),
            edge=edge,
            weight=((degree[user] * degree[item]) ** -0.5).astype(np.float32)[edge],
            inverse_degree=(looped / np.maximum(degree, 1)).astype(np.float32),
            team=reviews.team,
        )

    def add_up_items(self, table: Array) -> None:
        """Makes the items' rows of a table, or of each of two, the sums of the members' parts."""
        for branch in table if table.ndim == 3 else [table]:
            self.team.add_up(branch[self.users :])

    @property
    def nodes(self) -> int:
        return len(self.start) - 1

    @property
    def edges(self) -> int:
        return len(self.user)
