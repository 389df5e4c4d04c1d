"""The forms in which a model hands over what it learned. Each is a dataclass of arrays that scores histories."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from egcf.errors import EgcfError
from egcf.ranking.topk import suits_kernel, top_k
from egcf.recommender.histories import Histories
from egcf.recommender.tally import Tally
from egcf.reviews.reviews import Reviews
from egcf.reviews.timeline import Timeline

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_SCORES_A_BLOCK = 4_000_000
_VECTORS_A_BLOCK = 4_096
# For fewer, laying the items out for the kernel takes longer than scoring them.
_LEAST_USERS = 100


class Unsupported(EgcfError):
    """The kind of model cannot do what was asked of it."""

    @classmethod
    def job(cls, job: str) -> Self:
        return cls(f"This kind of model cannot {job}. Fit the default model, egcf, which can.")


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
        for block in blocks(users, len(reviews.items)):
            histories = Histories.of(reviews, block)
            scores = self.scores(histories)
            scores[:, barred] = -np.inf
            scores[_had(histories, seen)] = -np.inf
            best = top_k(scores, k)
            yield best, np.take_along_axis(scores, best, axis=1)

    def likeness(self, reviews: Reviews, items: np.ndarray, others: np.ndarray | None = None) -> np.ndarray:
        """A new float32 array of `items` × `others` (distinct; by default all); higher is more alike."""
        raise Unsupported.job("tell which items are alike")

    def vectors(self, histories: Histories) -> tuple[np.ndarray, np.ndarray] | None:
        """These users' vectors and all items', whose dot product is the score or a part of it."""
        return None

    def keeping(self, users: np.ndarray, rows: np.ndarray) -> Self:
        """Without what it stores for the users, and the reviews, that these two masks leave out."""
        return self


class Additive(Scorer):
    """A score that is a sum over the user's reviews, which lets it score any history and be explained."""

    @abstractmethod
    def add_to(self, tally: Tally) -> None:
        """Adds the score of `tally.histories`."""

    def scores(self, histories: Histories, items: np.ndarray | None = None, apart: bool = False) -> np.ndarray:
        """Users × `items` (distinct; by default all) or, if `apart`, each review's contribution to those scores."""
        tally = Tally(histories, items, apart)
        self.add_to(tally)
        return tally.scores

    def likeness(self, reviews: Reviews, items: np.ndarray, others: np.ndarray | None = None) -> np.ndarray:
        return self.scores(Histories.of_items(reviews, items), others)


@dataclass(frozen=True, eq=False)
class ItemScores(Additive):
    """The same scores for everyone."""

    score: np.ndarray
    likeness = Scorer.likeness

    def add_to(self, tally: Tally) -> None:
        tally.add_for_everyone(self.score.astype(np.float32))


class Embedded(Scorer):
    """A score that is the dot product of a user's vector and an item's. Items are as alike as their cosine."""

    item: np.ndarray

    @abstractmethod
    def user_vectors(self, histories: Histories) -> np.ndarray: ...

    def vectors(self, histories: Histories) -> tuple[np.ndarray, np.ndarray]:
        return self.user_vectors(histories), self.item

    def rank(
        self, reviews: Reviews, users: np.ndarray, k: int, barred: np.ndarray, seen: Reviews | None = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        if len(users) < _LEAST_USERS or not suits_kernel(len(users) * len(self.item), k):
            yield from super().rank(reviews, users, k, barred, seen)
            return
        from egcf.ranking.products import Catalogue

        catalogue = Catalogue(self.item, barred)
        for first in range(0, len(users), _VECTORS_A_BLOCK):
            histories = Histories.of(reviews, users[first : first + _VECTORS_A_BLOCK])
            yield catalogue.top_k(self.user_vectors(histories), k, *_had(histories, seen))

    def likeness(self, reviews: Reviews, items: np.ndarray, others: np.ndarray | None = None) -> np.ndarray:
        columns = slice(None) if others is None else others
        # Nothing was learned about an item without reviews.
        scale = self._inverse_length * (reviews.item_degree > 0)
        return (self.item[items] * scale[items, None]) @ self.item[columns].T * scale[columns]

    @cached_property
    def _inverse_length(self) -> np.ndarray:
        return 1 / np.maximum(np.sqrt(np.vecdot(self.item, self.item)), 1e-12)


@dataclass(frozen=True, eq=False)
class Vectors(Embedded):
    """`s_ui = user_u · item_i`."""

    user: np.ndarray
    item: np.ndarray

    def scores(self, histories: Histories) -> np.ndarray:
        return self.user_vectors(histories) @ self.item.T

    def user_vectors(self, histories: Histories) -> np.ndarray:
        return self.user[histories.users]

    def keeping(self, users: np.ndarray, rows: np.ndarray) -> Self:
        return replace(self, user=self.user[users])


@dataclass(frozen=True, eq=False)
class ItemToItem(Additive):
    """`s_u = x_u matrix`. A review's weight in `x_u` is `decay` to the number of later ones."""

    matrix: np.ndarray | csr_array
    decay: float = 1.0

    def add_to(self, tally: Tally) -> None:
        later = Timeline.of(tally.histories.owner, tally.histories.time).later
        tally.add_through(tally.rows(self.decay**later), self.matrix)


@dataclass(frozen=True, eq=False)
class Filters(Additive):
    """`s_u = Σ r_u left right` over `pairs` of matrices, whose items × items products are never formed.

    A sparse pair goes through the users: it is items × users, and users × items.
    """

    pairs: list[tuple[np.ndarray, np.ndarray] | tuple[csr_array, csr_array]]

    def add_to(self, tally: Tally) -> None:
        r = tally.rows(np.ones(len(tally.histories.item)), few=False)
        for left, right in self.pairs:
            tally.add_through(r @ left, right)

    def keeping(self, users: np.ndarray, rows: np.ndarray) -> Self:
        pairs: Any = [(a, b) if isinstance(a, np.ndarray) else (a[:, users], b[users]) for a, b in self.pairs]
        return replace(self, pairs=pairs)


def _had(histories: Histories, seen: Reviews | None) -> tuple[np.ndarray, np.ndarray]:
    known = [histories] if seen is None else [histories, Histories.of(seen, histories.users)]
    return np.concatenate([each.owner for each in known]), np.concatenate([each.item for each in known])


def blocks(rows: np.ndarray, items: int) -> Iterator[np.ndarray]:
    """Pieces of `rows` whose scores for so many items fit in memory."""
    size = max(_SCORES_A_BLOCK // items, 64)
    return (rows[first : first + size] for first in range(0, len(rows), size))


def dense(matrix: np.ndarray | csr_array) -> np.ndarray:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
