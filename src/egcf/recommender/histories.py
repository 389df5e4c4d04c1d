"""Users' reviews as a scorer reads them: those that the model stores, and fresh ones laid over them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from egcf.reviews.reviews import Reviews

_FEW_CELLS = 20_000


@dataclass(frozen=True, eq=False)
class Histories:
    """Some users and their reviews, in item order: user `n` has those from `start[n]` up to `start[n + 1]`.

    `users` index those of `reviews`, and are -1 for newcomers. A review's text is in row `rows[r]` of `reviews` or,
    where that is negative, in row `~rows[r]` of `fresh`. To be scored, a user needs at least one review.
    """

    reviews: Reviews
    users: np.ndarray
    start: np.ndarray
    rows: np.ndarray
    owner: np.ndarray
    item: np.ndarray
    rating: np.ndarray
    time: np.ndarray
    fresh: Reviews | None = None

    @classmethod
    def of(cls, reviews: Reviews, users: np.ndarray) -> Histories:
        first = reviews.user_start[users]
        start, owner, rows = spans(first, (reviews.user_start[users + 1] - first) * (users >= 0))
        return cls(reviews, users, start, rows, owner, reviews.item[rows], reviews.rating[rows], reviews.time[rows])

    @classmethod
    def of_items(cls, reviews: Reviews, items: np.ndarray) -> Histories:
        """For each item, a newcomer who has it and nothing else."""
        nobody, each, unknown = np.full(len(items), -1), np.arange(len(items) + 1), np.full(len(items), np.nan)
        return cls(reviews, nobody, each, nobody, each[:-1], items, unknown, unknown)

    def joined(self, new: Histories) -> Histories:
        """With the same users' `new` reviews, whose items are indexed as ours are.

        A second review of an item replaces what the first says, unless it is older. What it leaves blank is kept.
        """
        fresh = new.reviews
        if not len(self.rows):
            ours = self.reviews, self.users
            return Histories(*ours, new.start, ~new.rows, new.owner, new.item, new.rating, new.time, fresh)
        rows = np.concatenate([self.rows, ~new.rows])
        owner, item, rating, time = (
            np.concatenate([getattr(self, name), getattr(new, name)]) for name in ("owner", "item", "rating", "time")
        )
        pair = owner * len(self.reviews.items) + item
        order = pair.argsort(kind="stable")
        if len(again := np.flatnonzero(np.diff(pair[order]) == 0)):
            first, second = order[again], order[again + 1]
            wins, says = ~(time[second] < time[first]), fresh.text.filled
            says = says if fresh.vectors is None else says | fresh.vectors.any(axis=1)
            rewritten = says[~rows[second]] & (wins | ~self.reviews.text.take(rows[first]).filled)
            rerated = ~np.isnan(rating[second]) & (wins | np.isnan(rating[first]))
            rows[first[rewritten]], rating[first[rerated]] = rows[second[rewritten]], rating[second[rerated]]
            time[first] = np.fmax(time[first], time[second])
            order = np.delete(order, again + 1)
        columns = [column[order] for column in (rows, owner, item, rating, time)]
        start = columns[1].searchsorted(np.arange(len(self.users) + 1))
        return Histories(self.reviews, self.users, start, *columns, fresh=fresh)  # type: ignore[misc]

    @property
    def degree(self) -> np.ndarray:
        return self.start[1:] - self.start[:-1]

    def text(self, review: int) -> str:
        row = self.rows[review]
        return self.reviews.text[row] if row >= 0 or self.fresh is None else self.fresh.text[~row]

    def sum(self, values: np.ndarray) -> np.ndarray:
        """Adds up a row of values for each review into one for each user."""
        return self._owned @ values

    @cached_property
    def _owned(self) -> Any:
        """Users × reviews."""
        shape = len(self.users), len(self.owner)
        if shape[0] == 1 or shape[0] * shape[1] <= _FEW_CELLS:
            return (self.owner == np.arange(shape[0])[:, None]).astype(np.float32)
        from scipy.sparse import csr_array

        return csr_array((np.ones(shape[1], np.float32), np.arange(shape[1]), self.start), shape)


def spans(first: np.ndarray, length: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Ranges laid end to end: where each starts and the last ends, and each entry's range and value."""
    start = np.zeros(len(length) + 1, np.int64)
    length.cumsum(out=start[1:])
    owner = np.arange(len(length)).repeat(length)
    return start, owner, np.arange(len(owner)) + (first - start[:-1])[owner]
