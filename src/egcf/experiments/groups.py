"""Accuracy for the quiet and the busy users, and for the rare and the popular items."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from egcf.recommender.held_out import HeldOut

_GROUPS = 4


def by_group(held_out: HeldOut, lists: np.ndarray, ndcg: np.ndarray) -> dict[str, list[dict[str, Any]]]:
    """Mean nDCG of test users by their training rows, and the share of test rows found by their item's."""
    rows, train = held_out.rows, held_out.train
    found = (lists[np.searchsorted(held_out.users, rows.user)] == rows.item[:, None]).any(axis=1)
    return {
        "user_activity": list(_quarters(train.user_degree[held_out.users], ndcg)),
        "item_popularity": list(_quarters(train.item_degree[rows.item], found)),
    }


def _quarters(degree: np.ndarray, values: np.ndarray) -> Iterator[dict[str, Any]]:
    """Equal degrees stay together, so there may be fewer groups."""
    group = np.searchsorted(np.quantile(degree, np.arange(1, _GROUPS) / _GROUPS, method="lower"), degree)
    for chosen in (group == number for number in np.unique(group)):
        span = "–".join(map(str, sorted({degree[chosen].min(), degree[chosen].max()})))
        yield {"training_rows": span, "count": int(chosen.sum()), "value": float(values[chosen].mean())}
