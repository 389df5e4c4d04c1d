"""The forms in which a model hands over what it learned. Each is a dataclass of arrays that scores histories."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from egcf.ranking.topk import top_k
from egcf.reviews.reviews import Reviews
from egcf.reviews.timeline import Timeline

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_SCORES_A_BLOCK = 4_000_000


@dataclass(frozen=True, eq=False)
class Histories:
    """Some users and their reviews: user `n` has `rows[start[n]:start[n + 1]]`, and at least one."""

    reviews: Reviews
    users: np.ndarray
    start: np.ndarray
    rows: np.ndarray
    owner: np.ndarray

    @classmethod
    def of(cls, reviews: Reviews, users: np.ndarray) -> Histories:
        degree = reviews.user_degree[users]
        start, owner = np.append(0, np.cumsum(degree)), np.repeat(np.arange(len(users)), degree)
        return cls(
            reviews,
            users,
            start,
            np.arange(start[-1]) + (reviews.user_start[users] - start[:-1])[owner],
            owner,
        )

    @property
    def item(self) -> np.ndarray:
        return self.reviews.item[self.rows]

    def sum(self, values: np.ndarray) -> np.ndarray:
        """Adds up one value, or one row of values, a review into one a user."""
        return np.add.reduceat(values, self.start[:-1], axis=0)

    def matrix(self, weight: np.ndarray) -> csr_array:
        """Users × items, from one weight a review."""
        from scipy.sparse import csr_array

        shape = len(self.users), len(self.reviews.items)
        return csr_array((weight.astype(np.float32), self.item, self.start.astype(np.int32)), shape)


class Scorer(ABC):
    @abstractmethod
    def scores(self, histories: Histories) -> np.ndarray:
        """A new float32 array of users × items; higher is better."""

    def rank(
        self, reviews: Reviews, users: np.ndarray, k: int, barred: np.ndarray, seen: Reviews | None = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yields the best `k` items and their scores for one block of users after another.

        No list holds a `barred` item, one that its user has in `reviews`, or one that they have in `seen`.
        """
        size = max(_SCORES_A_BLOCK // len(reviews.items), 64)
        for first in range(0, len(users), size):
            histories = Histories.of(reviews, users[first : first + size])
            scores = self.scores(histories)
            scores[:, barred] = -np.inf
            for known in [histories] if seen is None else [histories, Histories.of(seen, histories.users)]:
                scores[known.owner, known.item] = -np.inf
            best = top_k(scores, k)
            yield best, np.take_along_axis(scores, best, axis=1)


@dataclass(frozen=True, eq=False)
class ItemScores(Scorer):
    """The same scores for everyone."""

    score: np.ndarray

    def scores(self, histories: Histories) -> np.ndarray:
        return np.tile(self.score.astype(np.float32), (len(histories.users), 1))


@dataclass(frozen=True, eq=False)
class Vectors(Scorer):
    """`s_ui = user_u · item_i`."""

    user: np.ndarray
    item: np.ndarray

    def scores(self, histories: Histories) -> np.ndarray:
        return self.user[histories.users] @ self.item.T


@dataclass(frozen=True, eq=False)
class ItemToItem(Scorer):
    """`s_u = x_u matrix`. A review's weight in `x_u` is `decay` to the number of later ones."""

    matrix: np.ndarray | csr_array
    decay: float = 1.0

    def scores(self, histories: Histories) -> np.ndarray:
        x = histories.matrix(self.decay ** Timeline.of(histories.owner, histories.reviews.time[histories.rows]).later)
        return dense(x @ self.matrix)


@dataclass(frozen=True, eq=False)
class Filters(Scorer):
    """`s_u = Σ r_u left right` over `pairs` of matrices, whose items × items products are never formed."""

    pairs: list[tuple[np.ndarray, np.ndarray] | tuple[csr_array, csr_array]]

    def scores(self, histories: Histories) -> np.ndarray:
        r = histories.matrix(np.ones(len(histories.rows)))
        first, *others = (dense(r @ left @ right) for left, right in self.pairs)
        return sum(others, first)


def dense(matrix: np.ndarray | csr_array) -> np.ndarray:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
