"""The order of each user's rows in time."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Timeline:
    """A basket is one user's rows with one time; rows without a time are that user's oldest basket.

    For each row: its `basket`, numbered by user and then time, how many of its user's rows are `later`, and
    how many `days` before that user's last it came. Rows with the same time get the same values.
    """

    basket: np.ndarray
    basket_user: np.ndarray
    later: np.ndarray
    days: np.ndarray

    @classmethod
    def of(cls, user: np.ndarray, time: np.ndarray) -> Timeline:
        """`user` must ascend."""
        time = np.where(np.isnan(time), -1e18, time)
        order = np.lexsort((time, user))
        opens = np.append(True, (np.diff(user) != 0) | (np.diff(time[order]) != 0))[: len(user)]
        basket = np.empty(len(user), np.int64)
        basket[order] = np.cumsum(opens) - 1
        user_end = np.searchsorted(user, user, "right")
        later = user_end - np.cumsum(np.bincount(basket))[basket]
        return cls(basket, user[opens], later, (time[order[user_end - 1]] - time) / 86_400)
