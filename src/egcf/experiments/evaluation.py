"""One model, trained and scored under one protocol."""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from egcf.errors import DataError, SettingError
from egcf.models.base import Model
from egcf.ranking.metrics import list_metrics, user_metrics
from egcf.recommender.held_out import HeldOut
from egcf.recommender.recommender import Recommender
from egcf.reviews.reviews import Reviews
from egcf.reviews.splits import Split
from egcf.timing import stopwatch, timed


@dataclass(frozen=True)
class Evaluation:
    """`users` were scored, and `per_user` has their values in the order of `user_ids`.

    `test_rows` counts the test rows, with those that could not be scored by reason. `new_items` is the accuracy
    on items known only from the item file, for a model that can score them.
    """

    model: str
    users: int
    metrics: dict[str, float]
    seconds: dict[str, float]
    test_rows: dict[str, int]
    new_items: dict[str, float] | None
    settings: dict[str, Any]
    user_ids: list[str] = field(repr=False)
    per_user: dict[str, np.ndarray] = field(repr=False)
    text_check: dict[str, Any] | None = None

    def to_dict(self) -> dict[str, Any]:
        return {part.name: getattr(self, part.name) for part in fields(self) if part.repr}


def evaluate(
    model: Model[Any],
    split: Split,
    k: int = 10,
    *,
    items: Any = None,
    min_rating: float | None = None,
    mask_validation: bool = False,
) -> Evaluation:
    """Fits on the training rows, chooses on the validation rows and ranks every training item for each test user.

    With `min_rating`, only test rows rated at least so high count as hits. `mask_validation` keeps a user's
    validation items out of their list, as their training items always are.
    """
    if k < 1:
        raise SettingError(f"k must be at least 1, not {k}.")
    test = split.test if min_rating is None else split.test.take(split.test.rating >= min_rating)
    if not len(test):
        raise DataError(f"No test row is rated {min_rating} or more. Lower --min-rating.")
    if not len(HeldOut.of(split.train.trimmed(), test).rows):
        raise DataError("No test row has both a user and an item that the training rows have. Do the ids match?")
    with stopwatch() as seconds:
        with timed("fit"):
            fitted = model.fit(split.train, items, validation=split.validation)
        with timed("evaluate"):
            train, held_out = fitted.reviews, HeldOut.of(fitted.reviews, test)
            seen = split.validation if mask_validation else None
            lists = held_out.lists(fitted.scorer, k, seen and seen.indexed_by(train.users, train.items))
            per_user = {f"{name}@{k}": v for name, v in user_metrics(lists, k, held_out.rows, train).items()}
            metrics = {name: float(values.mean()) for name, values in per_user.items()}
            metrics |= {f"{name}@{k}": value for name, value in list_metrics(lists, train).items()}
    return Evaluation(
        model.name,
        len(lists),
        metrics,
        {
            "encode": seconds["encode"],
            "train": seconds["fit"] - seconds["encode"],
            "evaluate": seconds["evaluate"],
        },
        {
            "all": len(split.test),
            "low_rating": len(split.test) - len(test),
            **_count_rows(fitted, test, held_out),
        },
        _new_items(fitted, test, k),
        fitted.settings,
        list(train.users.ids.take(held_out.users)),
        per_user,
    )


def _count_rows(fitted: Recommender, test: Reviews, held_out: HeldOut) -> dict[str, int]:
    new_user = int(np.count_nonzero(fitted.reviews.users.find(test.users.ids)[test.user] < 0))
    return {
        "new_user": new_user,
        "new_item": len(test) - new_user - len(held_out.rows),
        "also_in_training": held_out.rows.matrix().multiply(fitted.reviews.matrix()).nnz,
    }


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
