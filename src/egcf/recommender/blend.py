"""The default model's score: a weighted sum of terms, each additive over the user's reviews."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, get_args

import numpy as np

from egcf.recommender.hops import FrozenHops
from egcf.recommender.scorers import Histories, Scorer, dense
from egcf.reviews.timeline import Timeline

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Term = Literal[
    "all", "recent", "fresh", "disliked", "next", "next_hop", "together", "trending", "rare",
    "popular", "popular_lately", "popular_now", "well_rated", "graph",
]  # fmt: skip


@dataclass(frozen=True, eq=False)
class Blend(Scorer):
    """With `B = hop`, `F = following`, `T = together`, and `weights` written by name:

        x = all·x_all + recent·x_recent + fresh·x_fresh + disliked·x_disliked
        s = (x + next_hop·x_recent F) B  +  (x_usual B) ⊙ Σ_k w_k lifts[k]
            + next·x_recent F  +  together·x_recent T  +  graph·(e_u·e_i + c_u·c_i)  +  Σ_k w_k biases[k]

    The score is linear in `weights`, and a missing weight is 0. A rating goes from disliked to liked between
    the two values of `liking`.
    """

    weights: dict[str, float]
    liking: tuple[float, float]
    hop: np.ndarray | csr_array
    together: csr_array
    following: csr_array
    lifts: dict[str, np.ndarray]
    biases: dict[str, np.ndarray]
    graph: FrozenHops | None

    @property
    def terms(self) -> list[str]:
        return [term for term in get_args(Term) if term != "graph" or self.graph is not None]

    def liked(self, rating: np.ndarray) -> np.ndarray:
        """From 0 to 1. A missing rating is not a dislike."""
        return np.nan_to_num(np.interp(rating, self.liking, (0, 1)), nan=1)

    def review_weights(self, histories: Histories) -> dict[str, np.ndarray]:
        """The ways to weigh each review, scaled so that long and short histories give scores of one size."""
        line = Timeline.of(histories.owner, histories.reviews.time[histories.rows])
        liked = self.liked(histories.reviews.rating[histories.rows])
        ages = {"all": np.ones(len(liked)), "recent": 0.6**line.later, "fresh": (1 + line.days) ** -0.5}
        ages["usual"] = 0.5 + ages["recent"]
        ages = {name: age / np.sqrt(histories.sum(age))[histories.owner] for name, age in ages.items()}
        return {name: age * liked for name, age in ages.items()} | {"disliked": ages["usual"] * (1 - liked)}

    def scores(self, histories: Histories) -> np.ndarray:
        def mix(parts: dict[str, np.ndarray]) -> np.ndarray:
            zero = np.zeros(len(next(iter(parts.values()))), np.float32)
            return sum((w[name] * part for name, part in parts.items() if name in w), zero).astype(np.float32)

        w, x = {name: weight for name, weight in self.weights.items() if weight}, self.review_weights(histories)
        recent = histories.matrix(x["recent"])
        following = recent @ self.following
        query = histories.matrix(mix(x)) + w.get("next_hop", 0) * following
        scores = dense(query @ self.hop)
        if w.keys() & self.lifts:
            scores += dense(histories.matrix(x["usual"]) @ self.hop) * mix(self.lifts)
        direct = (w.get("next", 0) * following + w.get("together", 0) * recent @ self.together).tocoo()
        scores[direct.coords] += direct.data
        if self.graph is not None and "graph" in w:
            scores += (w["graph"] * self.graph.user_vectors(histories)) @ self.graph.item.T
        scores += mix(self.biases)
        return scores
