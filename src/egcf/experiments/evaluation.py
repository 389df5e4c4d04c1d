"""One model, trained and scored under one protocol."""

from __future__ import annotations

import time
from dataclasses import dataclass, field, fields, replace
from functools import partial
from typing import Any

import numpy as np

from egcf.errors import DataError, SettingError
from egcf.experiments.groups import by_group
from egcf.experiments.smoothing import likeness_by_hop
from egcf.models.base import Model
from egcf.ranking.metrics import list_metrics, user_metrics
from egcf.recommender.held_out import HeldOut
from egcf.recommender.recommender import Recommender
from egcf.reviews.reviews import Reviews
from egcf.reviews.splits import Split
from egcf.timing import stopwatch, timed
from egcf.training.curve import Point, watching


@dataclass(frozen=True)
class Evaluation:
    """`users` were scored, and `per_user` has their values in the order of `user_ids`.

    `test_rows` counts the test rows, with those that could not be scored by reason. `new_items` is the accuracy
    on items known only from the item file, for a model that can score them. `curve` has each check on the
    validation rows, and `likeness` how alike a graph model's item vectors are after each hop. `passed_over`
    counts what the protocol ruled out of another tool's lists.
    """

    model: str
    users: int
    metrics: dict[str, float]
    test_rows: dict[str, int]
    groups: dict[str, list[dict[str, Any]]]
    user_ids: list[str] = field(repr=False)
    per_user: dict[str, np.ndarray] = field(repr=False)
    seconds: dict[str, float] = field(default_factory=dict)
    new_items: dict[str, float] | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    curve: list[Point] = field(default_factory=list, repr=False)
    likeness: list[dict[str, Any]] = field(default_factory=list, repr=False)
    text_check: dict[str, Any] | None = None
    passed_over: dict[str, int] | None = None

    def to_dict(self) -> dict[str, Any]:
        return {part.name: getattr(self, part.name) for part in fields(self) if part.repr}


@dataclass(frozen=True)
class Protocol:
    """What lists are judged against. It refuses a split on which none could be."""

    split: Split
    k: int = 10
    min_rating: float | None = None
    mask_validation: bool = False

    def __post_init__(self) -> None:
        if self.k < 1:
            raise SettingError(f"k must be at least 1, not {self.k}.")
        if not len(self.test):
            raise DataError(f"No test row is rated {self.min_rating} or more. Lower --min-rating.")
        if not len(HeldOut.of(self.split.train.trimmed(), self.test).rows):
            raise DataError("No test row has both a user and an item that the training rows have. Do the ids match?")

    @property
    def test(self) -> Reviews:
        test = self.split.test
        return test if self.min_rating is None else test.take(test.rating >= self.min_rating)

    def seen(self, train: Reviews) -> Reviews | None:
        """The rows that are masked beside the training rows."""
        seen = self.split.validation if self.mask_validation else None
        return seen and seen.indexed_by(train.users, train.items)

    def judge(self, name: str, held_out: HeldOut, lists: np.ndarray) -> Evaluation:
        """Scores one list for each of `held_out.users`."""
        train, test, k = held_out.train, self.test, self.k
        per_user = {f"{metric}@{k}": v for metric, v in user_metrics(lists, k, held_out.rows, train).items()}
        metrics = {metric: float(values.mean()) for metric, values in per_user.items()}
        metrics |= {f"{metric}@{k}": value for metric, value in list_metrics(lists, train).items()}
        new_user = int(np.count_nonzero(train.users.find(test.users.ids)[test.user] < 0))
        counts = {
            "all": len(self.split.test),
            "low_rating": len(self.split.test) - len(test),
            "new_user": new_user,
            "new_item": len(test) - new_user - len(held_out.rows),
            "also_in_training": held_out.rows.matrix().multiply(train.matrix()).nnz,
        }
        groups, ids = by_group(held_out, lists, per_user[f"ndcg@{k}"]), list(train.users.ids.take(held_out.users))
        return Evaluation(name, len(lists), metrics, counts, groups, ids, per_user)

    def evaluate(self, model: Model[Any], items: Any = None, cluster: Any = None) -> Evaluation:
        start, curve = time.perf_counter(), list[Point]()
        with stopwatch() as seconds, watching(lambda at: curve.append(at | {"seconds": time.perf_counter() - start})):
            with timed("fit"):
                fit = partial(cluster.fit, model) if cluster else model.fit
                fitted = fit(self.split.train, items, validation=self.split.validation)
            with timed("evaluate"):
                held_out = HeldOut.of(fitted.reviews, self.test)
                lists = held_out.lists(fitted.scorer, self.k, self.seen(fitted.reviews))
                result = self.judge(model.name, held_out, lists)
        encode = seconds["encode"]
        return replace(
            result,
            seconds={"encode": encode, "train": seconds["fit"] - encode, "evaluate": seconds["evaluate"]},
            new_items=_new_items(fitted, self.test, self.k),
            settings=fitted.settings,
            curve=curve,
            likeness=likeness_by_hop(fitted),
        )


def evaluate(
    model: Model[Any],
    split: Split,
    k: int = 10,
    *,
    items: Any = None,
    min_rating: float | None = None,
    mask_validation: bool = False,
    cluster: Any = None,
) -> Evaluation:
    """Fits on the training rows, chooses on the validation rows and ranks every training item for each test user.

    With `min_rating`, only test rows rated at least so high count as hits. `mask_validation` keeps a user's
    validation items out of their list, as their training items always are. A `Cluster` does the fitting on its workers.
    """
    return Protocol(split, k, min_rating, mask_validation).evaluate(model, items, cluster)


def _new_items(fitted: Recommender, test: Reviews, k: int) -> dict[str, float] | None:
    """Recall among the items without training rows alone, and among all items, each beside chance."""
    train = fitted.reviews
    rows, new = test.indexed_by(train.users, train.items), train.item_degree == 0
    held_out = HeldOut(train, rows.take(new[rows.item]))
    if not len(held_out.rows):
        return None
    found: dict[str, float] = {"rows": len(held_out.rows), "items": int(new.sum())}
    for among, allowed in (("new", new), ("all", np.ones_like(new))):
        lists = held_out.lists(fitted.scorer, k, allowed=allowed)
        found[f"recall_among_{among}"] = float(user_metrics(lists, k, held_out.rows, train)["recall"].mean())
        found[f"chance_among_{among}"] = min(k / int(allowed.sum()), 1.0)
    return found
