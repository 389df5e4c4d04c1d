"""The default model's score: a weighted sum of terms, each additive over the user's reviews."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal, Self, get_args

import numpy as np

from egcf.recommender.histories import Histories
from egcf.recommender.hops import FrozenHops, Gating
from egcf.recommender.scorers import Additive, Scorer
from egcf.recommender.tally import Rows, Tally
from egcf.reviews.reviews import Reviews
from egcf.reviews.timeline import Timeline
from egcf.text.said import Said

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Term = Literal[
    "all", "recent", "fresh", "disliked", "next", "next_hop", "together", "trending", "rare",
    "popular", "popular_lately", "popular_now", "well_rated", "graph", "graph_reviews",
]  # fmt: skip
GRAPH_TERMS: tuple[Term, ...] = ("graph", "graph_reviews")
# In telling how alike two items are, the branches mostly order those that the hop does not tell apart.
_GRAPH_LIKENESS = 0.3


@dataclass(frozen=True, eq=False)
class Blend(Additive):
    """With `B = hop`, `F = following`, `T = together`, and `weights` written by name:

        x = all·x_all + recent·x_recent + fresh·x_fresh + disliked·x_disliked
        s = (x + next_hop·x_recent F) B  +  (x_usual B) ⊙ Σ_k w_k lifts[k]
            + next·x_recent F  +  together·x_recent T  +  graph·(e_u·e_i + c_u·c_i)  +  Σ_k w_k biases[k]

    `graph_reviews` adds the part of the `graph` term that is not owed to the user's own layer 0. The score is linear
    in `weights`, and a missing weight is 0. A rating goes from disliked to liked between the two values of `liking`.
    `said` is kept for updates and reasons.
    """

    weights: dict[str, float]
    liking: tuple[float, float]
    hop: np.ndarray | csr_array
    together: csr_array
    following: csr_array
    lifts: dict[str, np.ndarray]
    biases: dict[str, np.ndarray]
    graph: FrozenHops | None
    said: Said | None = None

    @property
    def terms(self) -> list[str]:
        return [term for term in get_args(Term) if term not in GRAPH_TERMS or self.graph is not None]

    def review_weights(self, histories: Histories) -> dict[str, np.ndarray]:
        """The ways to weigh each review, scaled so that long and short histories give scores of one size."""
        line, liked = Timeline.of(histories.owner, histories.time), how_liked(histories.rating, self.liking)
        recent = 0.6**line.later
        ages = np.array([np.ones(len(liked)), recent, (1 + line.days) ** -0.5, 0.5 + recent]).T
        ages = (ages / np.sqrt(histories.sum(ages))[histories.owner]).T
        found = dict(zip(("all", "recent", "fresh", "usual"), ages * liked, strict=True))
        return found | {"disliked": ages[-1] * (1 - liked)}

    def add_to(self, tally: Tally) -> None:
        w, x = self._used, self.review_weights(tally.histories)
        if self.graph is not None and w.keys() & GRAPH_TERMS:
            self.graph.add_to(tally, *(w.get(term, 0) for term in GRAPH_TERMS))
        if (query := self._mix(x)) is not None:
            tally.add_through(tally.rows(query), self.hop)
        if self._lift is not None:
            tally.add_through(tally.rows(x["usual"]), self.hop, self._lift)
        if w.keys() & {"next", "next_hop", "together"}:
            if isinstance(self.hop, np.ndarray):
                tally.add(tally.rows(x["recent"]) @ self._onward_table(tally.histories))
            else:
                self._add_onward(tally, tally.rows(x["recent"]))
        if self._bias is not None:
            tally.add_for_everyone(self._bias)

    def likeness(self, reviews: Reviews, items: np.ndarray, others: np.ndarray | None = None) -> np.ndarray:
        tally = Tally(Histories.of_items(reviews, items), others)
        tally.add(tally.rows(np.ones(len(items))) @ self.hop)
        if self.graph is None:
            return tally.scores
        return tally.scores + np.float32(_GRAPH_LIKENESS) * self.graph.likeness(reviews, items, others)

    def vectors(self, histories: Histories) -> tuple[np.ndarray, np.ndarray] | None:
        return None if self.graph is None else self.graph.vectors(histories)

    def keeping(self, users: np.ndarray, rows: np.ndarray) -> Self:
        return replace(self, graph=self.graph and self.graph.keeping(users, rows))

    def _add_onward(self, tally: Tally, recent: Rows) -> None:
        """The terms that go by what other users had next, or at the same time."""
        w = self._used
        if w.keys() & {"next", "next_hop"}:
            following = recent @ self.following
            if "next_hop" in w:
                tally.add_through(following * w["next_hop"], self.hop)
            if "next" in w:
                tally.add(following * w["next"])
        if "together" in w:
            tally.add_through(recent * w["together"], self.together)

    def _onward_table(self, histories: Histories) -> np.ndarray:
        """`_add_onward` as one matrix, which saves reading most of a dense hop. A row is filled when first needed."""
        table, filled = self._onward
        if not filled[histories.item].all():
            items = np.unique(histories.item[~filled[histories.item]])
            tally = Tally(Histories.of_items(histories.reviews, items))
            self._add_onward(tally, tally.rows(np.ones(len(items)), few=False))
            table[items], filled[items] = tally.scores, True
        return table

    @cached_property
    def _onward(self) -> tuple[np.ndarray, np.ndarray]:
        return np.zeros(self.hop.shape, np.float32), np.zeros(self.hop.shape[0], bool)

    @cached_property
    def _used(self) -> dict[str, float]:
        return {name: weight for name, weight in self.weights.items() if weight}

    @cached_property
    def _lift(self) -> np.ndarray | None:
        return self._mix(self.lifts)

    @cached_property
    def _bias(self) -> np.ndarray | None:
        return self._mix(self.biases)

    def _mix(self, parts: dict[str, np.ndarray]) -> np.ndarray | None:
        used = [self._used[name] * part for name, part in parts.items() if name in self._used]
        return sum(used[1:], used[0]).astype(np.float32) if used else None


def how_liked(rating: np.ndarray, liking: tuple[float, float]) -> np.ndarray:
    """From 0 to 1. A missing rating is not a dislike."""
    return np.fmin(np.interp(rating, liking, (0, 1)), 1)


def graph_of(scorer: Scorer) -> FrozenHops | None:
    graph = scorer.graph if isinstance(scorer, Blend) else scorer
    return graph if isinstance(graph, FrozenHops) else None


def with_graph(scorer: Scorer, graph: FrozenHops) -> Scorer:
    """In place of `graph_of(scorer)`."""
    return replace(scorer, graph=graph) if isinstance(scorer, Blend) else graph


def gating_of(scorer: Scorer) -> Gating | None:
    return graph.gating if (graph := graph_of(scorer)) else None
