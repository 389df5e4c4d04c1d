"""The usable rows of one file, sheet or table, and an account of the others."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from egcf.errors import DataError
from egcf.reviews import values
from egcf.reviews.cells import Cells, are_few
from egcf.reviews.columns import Columns, plain
from egcf.reviews.edges import indexed
from egcf.reviews.reviews import Source
from egcf.reviews.strings import Vocabulary
from egcf.reviews.times import NO_TIME, times

PLACEHOLDER_USERS = [
    *("anonymous", "anonymous user", "anonymous customer", "anon", "guest", "unknown", "n/a", "#n/a", "-", "\\n"),
    *("a customer", "amazon customer", "kindle customer", "verified buyer", "[deleted]"),
]
_DOUBTFUL_USERS = ["0", "-1", "na", "nan", "null", "none", "undefined"]  # Real users have these ids too.
_EXAMPLES = {"rating": "4.5", "time": "2025-03-02 or 2025-03-02 10:12:00"}


@dataclass
class Rows:
    """`keep` marks the usable ones among `cells`; the other arrays hold only those."""

    cells: Cells
    roles: dict[str, Any]
    users: Vocabulary
    items: Vocabulary
    user: np.ndarray
    item: np.ndarray
    keep: np.ndarray
    rating: np.ndarray
    time: np.ndarray
    vectors: np.ndarray | None
    aside: dict[str, np.ndarray]
    unreadable: dict[str, np.ndarray] = field(default_factory=dict)

    def source(self, repeated: np.ndarray | slice = slice(0)) -> Source:
        """`repeated` are the usable rows that gave way to a later one of their pair."""
        shown = {role: self.roles.get(role) for role in ("user", "item", "text", "rating", "time")}
        shown |= {"vector": self.roles["vector"]} if self.vectors is not None else {}
        aside = self.aside | {"repeated user–item pair": self.cells.lines[self.keep][repeated]}
        return source_of(self.cells, shown, aside, self.unreadable)


def source_of(
    cells: Cells, columns: dict[str, Any], aside: dict[str, np.ndarray], unreadable: dict[str, np.ndarray]
) -> Source:
    found = {reason: np.array(lines) for reason, lines in (cells.broken | aside).items() if len(lines)}
    unreadable = {role: lines for role, lines in unreadable.items() if len(lines)}
    return Source(
        cells.name,
        len(cells.lines) + sum(map(len, cells.broken.values())),
        columns,
        {reason: len(lines) for reason, lines in found.items()},
        cells.notes,
        {role: len(lines) for role, lines in unreadable.items()},
        found | {f"unreadable {role} (row kept)": lines for role, lines in unreadable.items()},
    )


def warn_of(name: str, sources: Sequence[Source]) -> None:
    """A repeated pair is left out of this, since it joins its other rows."""
    counts = Counter[str]()
    for source in sources:
        counts.update({reason: count for reason, count in source.set_aside.items() if "pair" not in reason})
        counts.update({f"unreadable {role} (row kept)": count for role, count in source.unreadable.items()})
    if counts:
        listed = "; ".join(f"{reason}, {count:,}" for reason, count in counts.items())
        logging.getLogger("egcf").warning(
            "Set aside in %s: %s. `egcf inspect --set-aside FILE` lists the lines.", name, listed
        )


def usable_rows(cells: Cells, given: dict[str, str | None], text: Sequence[str] | None) -> Rows:
    columns = Columns(cells.table.column_names)
    roles: dict[str, Any] = {role: columns.named(name, role) for role, name in given.items() if name}
    roles["text"] = [columns.named(name, "text") for name in text or () if name]
    roles |= {role: columns.require(role) for role in ("user", "item") if role not in roles}
    roles |= {role: columns.guess(role) for role in ("rating", "time", "vector") if given.get(role) is None}
    (users, user), (items, item) = (cells.parsed(roles[role], _indexed_ids) for role in ("user", "item"))
    user_ids, item_ids = users.ids.to_arrow(), items.ids.to_arrow()
    reasons = {
        "no user": values.among(user_ids, [""])[user],
        "placeholder user": _placeholders(user_ids, user, item)[user],
        "no item": values.among(item_ids, [""])[item],
        "repeated header": values.among(user_ids, [roles["user"].lower()])[user]
        & values.among(item_ids, [roles["item"].lower()])[item],
    }
    keep, aside = np.ones(len(user), bool), {}
    for reason, found in reasons.items():
        aside[reason] = cells.lines[keep & found]
        keep &= ~found
    for role, ids in ("user", user_ids), ("item", item_ids):
        if twins := len(ids) - pc.count_distinct(pc.utf8_lower(ids)).as_py():
            cells.notes.append(
                f"{role.title()} ids that differ from another only in letter case stay apart: {twins:,}."
            )
    if text is None:
        roles["text"] = _text_columns(cells, columns, item, keep)
    rating, no_rating = _measured(cells, roles, "rating", keep, values.ratings, values.MISSING)
    time, no_time = _measured(cells, roles, "time", keep, times, NO_TIME)
    vectors = cells.parsed(roles["vector"], values.vectors, keep) if roles.get("vector") and keep.any() else None
    vectors = vectors if vectors is not None and vectors.size else None
    kept = user[keep], item[keep], keep, rating.astype(np.float32), time, vectors
    return Rows(cells, roles, users, items, *kept, aside, {"rating": no_rating, "time": no_time})


def _indexed_ids(cells: pa.Array) -> tuple[Vocabulary, np.ndarray]:
    """Cleans each distinct id once."""
    if cells.type not in (pa.large_string(), pa.int32(), pa.int64()):
        return indexed(values.ids(cells))
    coded = cells.dictionary_encode("encode")
    vocabulary, index = indexed(values.ids(coded.dictionary))
    return vocabulary, index[coded.indices.to_numpy()]


def _placeholders(ids: pa.Array, user: np.ndarray, item: np.ndarray) -> np.ndarray:
    """A doubtful id stands for many people if it dwarfs every other user and keeps returning to the same items."""
    found, doubtful = values.among(ids, PLACEHOLDER_USERS), values.among(ids, _DOUBTFUL_USERS)
    rows = np.bincount(user, minlength=len(ids))
    busiest = rows[~(found | doubtful | values.among(ids, [""]))].max(initial=0)
    for index in np.flatnonzero(doubtful & (rows > 3 * busiest) & (busiest > 0)):
        found[index] = rows[index] - len(np.unique(item[user == index])) >= 3
    return found


def _measured(
    cells: Cells,
    roles: dict[str, Any],
    role: str,
    keep: np.ndarray,
    parse: Callable[[pa.Array], np.ndarray],
    missing: list[str],
) -> tuple[np.ndarray, np.ndarray]:
    """The kept rows' ratings or times, and the lines on which a value could not be read."""
    if not (name := roles.get(role)):
        return np.full(keep.sum(), np.nan), np.zeros(0, np.int64)
    numbers = cells.parsed(name, parse, keep)
    gaps = np.flatnonzero(keep)[np.isnan(numbers)]
    spelled = values.texts(cells.column(name).take(gaps).combine_chunks())
    bad = ~values.among(spelled, missing)
    lines = cells.lines[gaps[bad]]
    if not are_few(len(lines), len(numbers) - len(gaps) + len(lines)):
        raise DataError(
            f"in column {name!r}, {spelled[bad.argmax()].as_py()[:60]!r} on line {lines[0]:,} is not a {role} "
            f"({len(lines):,} such in all). Write it as {_EXAMPLES[role]}, or choose another column with --{role}-col."
        )
    return numbers, lines


def _text_columns(cells: Cells, columns: Columns, item: np.ndarray, keep: np.ndarray) -> list[str]:
    headline, body = columns.guess("headline"), columns.guess("text")
    if headline and plain(headline) == "title":
        pairs = pa.table({"item": item[keep], "title": cells.parsed(headline, values.texts, keep)})
        pairs = pairs.filter(pc.not_equal(pairs["title"], ""))
        items, titles = (pc.count_distinct(column).as_py() for column in pairs.columns)
        may_be = len(pairs) >= items + 3 and items / 2 < titles <= items
        if may_be and pairs.group_by(["item", "title"]).aggregate([]).num_rows == items:
            cells.notes.append(f"{headline!r} is the same in all of an item's rows, so it is not taken as review text.")
            headline = None
    return [name for name in (headline, body) if name]
