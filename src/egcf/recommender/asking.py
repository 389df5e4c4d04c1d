"""Who a request is about: ids as callers give them, and users with the reviews that came along."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any
from unicodedata import normalize

import numpy as np

from egcf.errors import DataError, EgcfError, SettingError
from egcf.recommender.histories import Histories
from egcf.reviews.reviews import Reviews
from egcf.reviews.strings import Strings, Vocabulary

Ids = str | int | Iterable[str | int]
# The user of rows that name none. No file can have this id.
VISITOR = ""
_KEYS = dict.fromkeys(("user_id", "item_id", "text", "rating", "timestamp"))


class UnknownId(EgcfError):
    """The model does not know a user or an item that the answer depends on."""


def as_ids(values: Ids) -> list[str]:
    """The distinct ids of one value or many. A number gives its plain digits, as it does in a numeric column."""
    many = isinstance(values, Iterable) and not isinstance(values, str)
    return list(dict.fromkeys(map(_as_id, values if many else [values])))  # type: ignore[arg-type]


def _as_id(value: Any) -> str:
    return str(int(value)) if isinstance(value, float | np.floating) and value.is_integer() else str(value)


def known_items(reviews: Reviews, ids: list[str]) -> np.ndarray:
    index = reviews.items.find(ids)
    if (index < 0).any():
        name = ids[index.argmin()]
        raise UnknownId(f"The model does not know the item {name!r}. Its ids look like {reviews.items.ids[0]!r}.")
    return index


def unknown_note(items: list[str], place: str) -> str:
    count, shown = f"{len(items):,} item{'s' * (len(items) > 1)}", ", ".join(map(repr, items[:5]))
    return f"Skipped {count} {place} that the model does not know: {shown}{', …' if len(items) > 5 else '.'}"


def history_of(rows: Iterable[Any]) -> Reviews:
    """Reviews from plain rows, with none of the guessing of `read_reviews` and in a small part of its time.

    A row is a dict with `item_id` and any of `user_id`, `text`, `rating` and `timestamp` (Unix seconds or a
    datetime), a tuple of all five (user, item, text, rating, timestamp), or a bare item id.
    """
    try:
        users, items, texts, ratings, times = list(zip(*map(_cells, rows), strict=True)) or [()] * 5
        numbers = np.array(
            [ratings, [unix_seconds(time) if isinstance(time, datetime) else time for time in times]], float
        )
        (users, user), (items, item), text = _indexed(users), _indexed(items), Strings.of(t or "" for t in texts)
    except (TypeError, ValueError, AttributeError, OverflowError) as error:
        raise DataError(
            f"Each row needs an item_id, and may have a user_id, a text, a numeric rating and a timestamp in Unix "
            f"seconds ({error}). For other names or spellings, give a table or a file instead."
        ) from None
    numbers[~(np.abs(numbers) < 1e30)] = np.nan
    reviews = Reviews(users, items, user, item, numbers[0].astype(np.float32), numbers[1], text)
    pair = user.astype(np.int64) * len(items) + item
    if len(set(pair.tolist())) == len(pair):
        return reviews.take(pair.argsort())
    from egcf.reviews.edges import merged

    return merged(reviews)


def _cells(row: Any) -> tuple[Any, ...]:
    if isinstance(row, tuple | list):
        return tuple(row)
    if isinstance(row, Mapping):
        if row.get("item_id") is None or not row.keys() <= _KEYS.keys():
            raise ValueError(f"one has the keys {', '.join(row)}")
        return tuple(map(row.get, _KEYS))
    return None, row, None, None, None


def unix_seconds(time: datetime) -> float:
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp()


def _indexed(values: Iterable[Any]) -> tuple[Any, np.ndarray]:
    ids = [normalize("NFC", v) if isinstance(v, str) else VISITOR if v is None else _as_id(v) for v in values]
    vocabulary = Vocabulary.of(ids)
    return vocabulary, vocabulary.find(ids)


def as_reviews(source: Any, history: bool = True) -> Reviews:
    """From plain rows, or from anything that `read_reviews` takes. A `history` need not name its user."""
    if isinstance(source, Reviews):
        return source
    plain = isinstance(source, list | tuple | set) or len(getattr(source, "shape", ())) == 1
    if plain and not isinstance(next(iter(source), None), os.PathLike):
        return history_of(source)
    from egcf.reviews.reading import read_history, read_reviews

    return read_history(source) if history else read_reviews(source)


@dataclass(frozen=True, eq=False)
class Audience:
    """Users by id, with their `index` in the `stored` reviews and their `place` in the `fresh` ones; -1 for none."""

    stored: Reviews
    ids: Strings
    index: np.ndarray
    fresh: Reviews | None = None
    place: np.ndarray | None = None

    @classmethod
    def of(cls, stored: Reviews, users: Ids | slice | None, history: Any = None) -> Audience:
        """Without `users`: those of the history or else, all. A history that names no user is the one user's."""
        if isinstance(users, slice):
            return cls(stored, stored.users.ids.take(users), np.arange(*users.indices(len(stored.users))))
        if history is None:
            if users is None:
                return cls.of(stored, slice(None))
            names = as_ids(users)
            return cls(stored, Strings.of(names), stored.users.find(names))
        fresh = as_reviews(history)
        writers = list(fresh.users)
        names = (writers or [VISITOR]) if users is None else as_ids(users)
        if writers != [VISITOR] or VISITOR in names:
            place = fresh.users.find(names)
        elif len(names) == 1:
            place = np.zeros(1, int)
        else:
            raise SettingError("The history names no user, so it can belong to only one. Give each row a user_id.")
        item = stored.items.find(fresh.items.ids)[fresh.item]
        fresh = replace(fresh, items=stored.items, item=item)
        fresh = fresh if (item >= 0).all() else fresh.take(item >= 0)
        return cls(stored, Strings.of(names), stored.users.find(names), fresh, place)

    def has_reviews(self, block: slice = slice(None)) -> np.ndarray:
        if self.fresh is None or self.place is None:
            return self.index[block] >= 0
        place, start = self.place[block], self.fresh.user_start
        return (self.index[block] >= 0) | (start[place + 1] > start[place])

    def histories(self, members: np.ndarray) -> Histories:
        """A known user's fresh row without a time counts as their latest."""
        histories = Histories.of(self.stored, self.index[members])
        if self.fresh is None or self.place is None:
            return histories
        new = Histories.of(self.fresh, self.place[members])
        if len(histories.rows) and (undated := np.isnan(new.time)).any():
            latest = np.full(len(members), np.nan)
            np.fmax.at(latest, histories.owner, histories.time)
            new.time[undated] = latest[new.owner[undated]] + 1
        return histories.joined(new) if len(new.rows) else histories
