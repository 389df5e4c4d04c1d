"""Held-out rows, set against the rows that a model learned from."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from egcf.ranking.metrics import user_metrics
from egcf.recommender.scorers import Scorer
from egcf.reviews.reviews import Reviews

_MIN_USERS, _MAX_USERS, _MAX_SCORES = 2_000, 10_000, 200_000_000


@dataclass(frozen=True, eq=False)
class HeldOut:
    """`rows` share the vocabularies of `train`; `of` keeps those whose user and item have training rows."""

    train: Reviews
    rows: Reviews

    @classmethod
    def of(cls, train: Reviews, reviews: Reviews) -> HeldOut:
        rows = reviews.indexed_by(train.users, train.items)
        return cls(train, rows.take(train.item_degree[rows.item] > 0))

    def sample(self, seed: int) -> HeldOut:
        """The rows of few enough users that each check stays cheap: fewer, the larger the catalogue."""
        users = min(max(_MAX_SCORES // len(self.train.items), _MIN_USERS), _MAX_USERS)
        chosen = np.random.default_rng(seed).permutation(self.users)[: self.train.team.share(users, len(self.users))]
        return HeldOut(self.train, self.rows.take(np.isin(self.rows.user, chosen)))

    @property
    def users(self) -> np.ndarray:
        return np.flatnonzero(self.rows.user_degree)

    @property
    def user_count(self) -> int:
        """Of the whole team."""
        return self.train.team.sum(len(self.users))

    def lists(
        self, scorer: Scorer, k: int, seen: Reviews | None = None, allowed: np.ndarray | None = None
    ) -> np.ndarray:
        """Each user's best `k` of the `allowed` items; by default, those that have training rows."""
        barred = np.flatnonzero(self.train.item_degree == 0 if allowed is None else ~allowed)
        blocks = [best for best, _ in scorer.rank(self.train, self.users, k, barred, seen)]
        return np.concatenate(blocks) if blocks else np.zeros((0, min(k, len(self.train.items))), np.int64)

    def accuracy(self, scorer: Scorer, k: int = 10) -> dict[str, float]:
        """Recall and nDCG, by which settings are chosen."""
        return self.accuracy_of(self.lists(scorer, k), k)

    def accuracy_of(self, lists: np.ndarray, k: int = 10) -> dict[str, float]:
        values = user_metrics(lists[:, :k], k, self.rows, self.train)
        recall, ndcg, users = self.train.team.sum([values["recall"].sum(), values["ndcg"].sum(), len(lists)])
        return {"recall": float(recall / users), "ndcg": float(ndcg / users)}
