"""Held-out rows, set against the rows that a model learned from."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from egcf.ranking.metrics import user_metrics
from egcf.recommender.scorers import Scorer
from egcf.reviews.reviews import Reviews

_MAX_VALIDATION_USERS = 10_000


@dataclass(frozen=True, eq=False)
class HeldOut:
    """`rows` share the vocabularies of `train`, and hold only users and items that have training rows."""

    train: Reviews
    rows: Reviews

    @classmethod
    def of(cls, train: Reviews, reviews: Reviews) -> HeldOut:
        rows = reviews.indexed_by(train.users, train.items)
        return cls(train, rows.take(train.item_degree[rows.item] > 0))

    def sample(self, seed: int, users: int = _MAX_VALIDATION_USERS) -> HeldOut:
        """The rows of at most so many users, which bounds the cost of each check."""
        chosen = np.random.default_rng(seed).permutation(self.users)[:users]
        return HeldOut(self.train, self.rows.take(np.isin(self.rows.user, chosen)))

    @property
    def users(self) -> np.ndarray:
        return np.flatnonzero(self.rows.user_degree)

    def lists(self, scorer: Scorer, k: int, seen: Reviews | None = None) -> np.ndarray:
        """Each user's best `k` of the items that have training rows."""
        barred = np.flatnonzero(self.train.item_degree == 0)
        return np.concatenate([best for best, _ in scorer.rank(self.train, self.users, k, barred, seen)])

    def accuracy(self, scorer: Scorer) -> dict[str, float]:
        """Recall and nDCG at 10, by which settings are chosen."""
        values = user_metrics(self.lists(scorer, 10), 10, self.rows, self.train)
        return {name: float(values[name].mean()) for name in ("recall", "ndcg")}
