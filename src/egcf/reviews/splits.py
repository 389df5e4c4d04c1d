"""Dividing reviews into the rows a model learns from and the rows it is judged on."""

from __future__ import annotations

import zlib
from dataclasses import dataclass
from typing import Literal

import numpy as np

from egcf.errors import DataError, SettingError
from egcf.reviews.reviews import Reviews

SplitMethod = Literal["last", "time", "random"]
PARTS = ("train", "validation", "test")
MIN_HELD_OUT_USERS = 30
_MIN_LATEST_USERS = 500


@dataclass(frozen=True)
class Split:
    """Without a validation part, a model holds out its own from `train` and then learns from all of `train`."""

    train: Reviews
    validation: Reviews | None
    test: Reviews


def split(reviews: Reviews, method: SplitMethod = "last", seed: int = 0) -> Split:
    """Training, validation and test rows.

    `last` tests on each user's last review and validates on the one before; a user always keeps one training
    row. `time` cuts all rows 80/10/10 by time, and `random` does so at random.
    """
    if method == "last":
        later = _later_rows(reviews, seed)
        held_out = later < reviews.user_degree[reviews.user] - 1
        part = np.where(held_out, np.maximum(2 - later, 0), 0)
    elif method == "time":
        if np.isnan(reviews.time).all():
            raise DataError("A split by time needs times. Name them with --time-col, or use --split random.")
        part = _time_parts(reviews, [0.8, 0.9])
    elif method == "random":
        part = np.digitize(_lot(reviews, seed), [0.8, 0.9])
    else:
        raise SettingError(f"Unknown split {method!r}; choose last, time or random.")
    train, validation, test = (reviews.take(part == number).trimmed() for number in range(3))
    if not len(test):
        raise DataError(f"The split {method!r} leaves nothing to test on: it needs {_NEEDS[method]}.")
    return Split(train, validation if len(validation) else None, test)


_NEEDS = {"last": "users with two reviews or more", "time": "more distinct times", "random": "more rows"}


def hold_out(reviews: Reviews, seed: int) -> tuple[Reviews, Reviews, str] | None:
    """Training rows, rows to validate on and a description of those; None if there are too few.

    The latest tenth of the rows is what a live shop has to predict, so it is used where enough of its users
    have earlier rows. Otherwise every user with two rows gives their last.
    """
    for rows, needed, description in (
        (lambda: _time_parts(reviews, [0.9]) == 1, _MIN_LATEST_USERS, "the latest tenth of the rows"),
        (lambda: last_rows(reviews, seed), MIN_HELD_OUT_USERS, "each returning user's last row"),
    ):
        held = rows()
        train, validation = reviews.take(~held).trimmed(), reviews.take(held)
        if reviews.team.sum(np.count_nonzero(validation.indexed_by(train.users, train.items).user_degree)) >= needed:
            return train, validation, description
    return None


def last_rows(reviews: Reviews, seed: int) -> np.ndarray:
    """A mask of the last row of each user who has two or more."""
    return (_later_rows(reviews, seed) == 0) & (reviews.user_degree[reviews.user] > 1)


def _time_parts(reviews: Reviews, shares: list[float]) -> np.ndarray:
    """Rows with one time stay together, and rows without a time count as the oldest."""
    return np.searchsorted(np.floor(np.multiply(shares, reviews.total - 1)), reviews.time_ranks(ties=False))


def _later_rows(reviews: Reviews, seed: int) -> np.ndarray:
    """How many of its user's rows come after each row."""
    order = np.lexsort((_lot(reviews, seed), np.nan_to_num(reviews.time, nan=-np.inf), reviews.user))
    later = np.empty(len(reviews), np.int64)
    later[order] = reviews.user_start[reviews.user + 1] - 1 - np.arange(len(reviews))
    return later


def _lot(reviews: Reviews, seed: int) -> np.ndarray:
    """A number in [0, 1) for each row that depends only on its two ids and the seed (SplitMix64)."""
    user, item = (
        np.array([zlib.crc32(name.encode()) for name in ids], np.uint64) for ids in (reviews.users, reviews.items)
    )
    bits = (user[reviews.user] << 32 | item[reviews.item]) + np.uint64((seed + 1) * 0x9E3779B97F4A7C15 % 2**64)
    bits = (bits ^ bits >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> 27) * np.uint64(0x94D049BB133111EB)
    return ((bits ^ bits >> 31) >> 11) / 2.0**53
