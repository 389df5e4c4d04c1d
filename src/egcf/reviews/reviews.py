"""The one type that every reader produces and every model learns from."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from egcf.errors import DataError
from egcf.reviews.strings import Strings, Vocabulary
from egcf.team import ALONE, Team

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_RATING_LEVELS = 5


@dataclass(frozen=True)
class Source:
    """How one file or table was understood.

    `set_aside` counts the rows left out, by reason, and `unreadable` the ratings and times left out of rows that
    were kept. `lines` says where both are: lines of a text file, rows of a sheet, or else places among the records.
    """

    name: str
    rows: int
    columns: dict[str, str | list[str] | None]
    set_aside: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    unreadable: dict[str, int] = field(default_factory=dict)
    lines: dict[str, np.ndarray] = field(default_factory=dict, repr=False, compare=False)


def summed(counts: Iterable[dict[str, int]]) -> dict[str, int]:
    """Several sources' counts of what was set aside, or of what was unreadable."""
    return dict(sum(map(Counter, counts), Counter()))


@dataclass(frozen=True, eq=False, repr=False)
class Reviews:
    """One row for each user–item pair, sorted by user and then item, so input order never matters.

    `user` and `item` are int32 indexes into `users` and `items`. `rating` (float32) and `time` (float64,
    Unix seconds) are NaN where missing, and `text` is empty. `vectors` (rows × width, float32) are review
    vectors, zero where missing: they came with the data, or the pretrained model `vectors_by` has made them.

    In a `team` of several, these are one member's users. `items`, `item_degree`, `total`, `rating_levels`,
    `time_ranks` and `age` then go by the rows of all.
    """

    users: Vocabulary
    items: Vocabulary
    user: np.ndarray
    item: np.ndarray
    rating: np.ndarray
    time: np.ndarray
    text: Strings
    vectors: np.ndarray | None = None
    sources: tuple[Source, ...] = ()
    vectors_by: str | None = field(default=None, metadata={"stored": False})
    team: Team = field(default=ALONE, metadata={"stored": False})

    def __len__(self) -> int:
        return len(self.user)

    def __repr__(self) -> str:
        return f"<Reviews: {len(self):,} rows, {len(self.users):,} users, {len(self.items):,} items>"

    def take(self, rows: np.ndarray) -> Reviews:
        """Some rows (a mask, or ascending indexes), with the same vocabularies."""
        return replace(
            self,
            user=self.user[rows],
            item=self.item[rows],
            rating=self.rating[rows],
            time=self.time[rows],
            text=self.text.take(rows),
            vectors=None if self.vectors is None else self.vectors[rows],
        )

    def trimmed(self) -> Reviews:
        """The same rows, with vocabularies that hold only their own users and items."""
        users = Vocabulary(self.users.ids.take(self.user_degree > 0))
        return self.indexed_by(users, Vocabulary(self.items.ids.take(self.item_degree > 0)))

    def indexed_by(self, users: Vocabulary, items: Vocabulary) -> Reviews:
        """The rows whose user and item are in these vocabularies, as indexes into them."""
        user, item = users.find(self.users.ids)[self.user], items.find(self.items.ids)[self.item]
        return replace(self, users=users, items=items, user=user, item=item).take((user >= 0) & (item >= 0))

    @cached_property
    def user_degree(self) -> np.ndarray:
        return np.bincount(self.user, minlength=len(self.users))

    @cached_property
    def item_degree(self) -> np.ndarray:
        return self.team.sum(np.bincount(self.item, minlength=len(self.items)))

    @property
    def total(self) -> int:
        return int(self.item_degree.sum())

    @cached_property
    def rating_levels(self) -> np.ndarray:
        """Evenly spaced from the lowest rating to the highest: as many as there are distinct ones, up to five."""
        seen = np.unique(self.rating[~np.isnan(self.rating)])
        seen = np.unique(self.team.stacked(np.append(seen[:_RATING_LEVELS], seen[-1:])))
        return np.linspace(seen[0], seen[-1], min(len(seen), _RATING_LEVELS)) if len(seen) else seen

    def time_ranks(self, ties: bool) -> np.ndarray:
        """For each row, how many rows are older, with or without its `ties`. Rows without a time are the oldest."""
        time = np.nan_to_num(self.time, nan=-np.inf)
        order, ranks = time.argsort(), np.empty(len(time), np.int64)
        time = time[order]
        ranks[order] = sum(theirs.searchsorted(time, "right" if ties else "left") for theirs in self.team.each(time))
        return ranks

    @cached_property
    def age(self) -> np.ndarray:
        """For each row, the share of all rows that came later. Counted in rows, not days, it suits a busy shop and a
        quiet one, and one wild date does no harm.
        """
        return (1 - self.time_ranks(ties=True) / self.total).astype(np.float32)

    @cached_property
    def user_start(self) -> np.ndarray:
        """User `u` has the rows from `user_start[u]` up to `user_start[u + 1]`."""
        return np.append(0, np.cumsum(self.user_degree))

    def matrix(self, weight: np.ndarray | None = None) -> csr_array:
        """The users × items matrix of one weight a row; binary by default."""
        from scipy.sparse import csr_array

        values = np.ones(len(self), np.float32) if weight is None else weight
        shape = len(self.users), len(self.items)
        return csr_array((values, self.item, self.user_start.astype(np.int32)), shape=shape)


@dataclass(frozen=True, eq=False)
class Items:
    """The item file. `fields` holds its other columns as text; `title` and `text` follow the order of `ids`.

    `text` is the title and description joined. Both are empty where the file has none.
    """

    ids: Vocabulary
    title: Strings
    text: Strings
    fields: dict[str, Strings]

    def check_matches(self, known: Vocabulary) -> None:
        if (self.ids.find(known.ids) < 0).all():
            raise DataError(
                f"The item file shares no id with the reviews: it has ids like {self.ids.ids[0]!r}, and they have "
                f"ids like {known.ids[0]!r}. Name the column that both have with --item-col."
            )

    def indexed_by(self, ids: Vocabulary) -> Items:
        """One row for each of these ids, empty where the file has none."""
        rows = self.ids.find(ids.ids)

        def pick(column: Strings) -> Strings:
            return Strings(column.data, np.append(column.starts, 0)[rows], np.append(column.ends, 0)[rows])

        return Items(ids, pick(self.title), pick(self.text), {name: pick(c) for name, c in self.fields.items()})
