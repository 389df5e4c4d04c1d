"""`read_reviews` and `read_items`: the way in for every file and table."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from egcf.errors import DataError
from egcf.reviews import values
from egcf.reviews.columns import Columns, is_column, plain
from egcf.reviews.edges import indexed, merged, with_orders
from egcf.reviews.reviews import Items, Reviews, Source
from egcf.reviews.strings import Strings
from egcf.reviews.tables import load, name_of
from egcf.reviews.times import times

T = TypeVar("T")

# "NA" and "null" are not here: they are real user names.
PLACEHOLDER_USERS = [
    *("anonymous", "anonymous user", "anonymous customer", "anon", "guest", "unknown", "n/a", "-"),
    *("a customer", "amazon customer", "kindle customer", "verified buyer", "[deleted]"),
]


def read_reviews(
    source: Any,
    *,
    user_col: str | None = None,
    item_col: str | None = None,
    text_col: str | Sequence[str] | None = None,
    rating_col: str | None = None,
    time_col: str | None = None,
    vector_col: str | None = None,
    interactions: Any = (),
) -> Reviews:
    """Reads a path, or a pandas, Polars or Arrow table, into one edge for each user–item pair.

    Columns are recognised by name unless a `*_col` option names one; `""` leaves an optional role unused.
    `interactions` are further files or tables, of orders or clicks, which join as edges without text.
    """
    given = {"user": user_col, "item": item_col, "rating": rating_col, "time": time_col, "vector": vector_col}
    if not isinstance(source, Reviews):
        source = _read(source, given, [text_col] if isinstance(text_col, str) else text_col)
    elif text_col is not None or any(name is not None for name in given.values()):
        raise DataError("These reviews are already read. Give the column options with the file instead.")
    if isinstance(interactions, str | os.PathLike | Reviews) or hasattr(interactions, "columns"):
        interactions = [interactions]
    return with_orders(source, [_orders(each) for each in interactions or ()])


def read_items(source: Any, *, item_col: str | None = None) -> Items:
    """Reads the item file. `item_col` is used if the file has it; the last row of a repeated id counts."""
    if isinstance(source, Items):
        return source
    with _about(f"{name_of(source)}: "):
        table = _table(source, [item_col], [])
        columns = Columns(table.column_names)
        present = item_col and plain(item_col) in map(plain, columns.names)
        key = columns.named(item_col, "item") if item_col and present else columns.require("item id")
        title, description = columns.guess("item title"), columns.guess("description")
        ids = _parsed(table, key, values.ids)
        rows = np.flatnonzero(~values.among(ids, [""]))
        if not len(rows):
            raise DataError(f"no row has an id in {key!r}. Choose another column with --item-col.")
        vocabulary, index = indexed(ids.take(rows))
        last = np.zeros(len(vocabulary), np.int64)
        np.maximum.at(last, index, rows)
        # Of columns that share a name, the first is kept.
        names = [name for name in dict.fromkeys(columns.names) if name and name != key]
        cells = {name: _parsed(table, name, values.texts).take(last) for name in names}
    blank = pa.repeat(pa.scalar("", pa.large_string()), len(last))
    words = [cells[name] if name else blank for name in (title, description)]
    fields = {name: Strings.from_arrow(cells[name]) for name in names if name not in (title, description)}
    return Items(vocabulary, Strings.from_arrow(words[0]), Strings.from_arrow(values.joined(words)), fields)


def read_ids(source: Any, role: str = "item") -> list[str]:
    """One id a line, with or without a header that names the `role` ("item" or "user")."""
    from pathlib import Path

    from egcf.reviews.tables import _as_utf8

    with _about(f"{name_of(source)}: "):
        if not Path(source).is_file():
            raise DataError("there is no such file. Check the path.")
        lines = [line.strip().strip('"') for line in _as_utf8(Path(source).read_bytes(), []).decode().split("\n")]
    ids = [line for line in lines if line]
    return ids[1:] if ids and Columns(ids[:1]).guess("item id" if role == "item" else role) else ids


def read_table(source: Any, numbers: Sequence[str] = ()) -> pa.Table:
    """Any source as `user_id` and `item_id` (text), and those of the `numbers` columns that it has (float64)."""
    with _about(f"{name_of(source)}: "):
        table = _table(source, numbers, [])
        columns = Columns(table.column_names)
        found = {f"{role}_id": _parsed(table, columns.require(role), values.ids) for role in ("user", "item")}
        for name in numbers:
            if plain(name) in map(plain, columns.free):
                found[name] = _parsed(table, columns.named(name, name), values.floats)
    return pa.table(found)


@contextmanager
def _about(prefix: str) -> Iterator[None]:
    """Says which file or column an error is about."""
    try:
        yield
    except DataError as error:
        raise DataError(f"{prefix}{error}") from None
    except pa.ArrowException as error:
        raise DataError(f"{prefix}the values cannot be read ({error}). Export them as text.") from None


def _table(source: Any, given: Sequence[str | None], notes: list[str]) -> pa.Table:
    return load(source, partial(is_column, given=given), notes)


def _parsed(table: pa.Table, name: str, parse: Callable[[pa.Array], T]) -> T:
    cells = table.column(table.column_names.index(name))
    with _about(f"in column {name!r}, "):
        return parse(cells.combine_chunks())


def _orders(source: Any) -> Reviews:
    try:
        return source if isinstance(source, Reviews) else _read(source, {"vector": ""}, [])
    except DataError as error:
        aside = " Column options do not reach --interactions files, so rename this file's column instead."
        raise DataError(f"{error}{aside * ('-col' in str(error))}") from None


def _read(source: Any, given: dict[str, str | None], text: Sequence[str] | None) -> Reviews:
    notes: list[str] = []
    with _about(f"{name_of(source)}: "):
        table = _table(source, [*given.values(), *(text or ())], notes)
        columns = Columns(table.column_names)
        roles: dict[str, Any] = {role: columns.named(name, role) for role, name in given.items() if name}
        roles["text"] = [columns.named(name, "text") for name in text or () if name]
        roles |= {role: columns.require(role) for role in ("user", "item") if role not in roles}
        roles |= {role: columns.guess(role) for role in ("rating", "time", "vector") if given.get(role) is None}
        table, rows, set_aside = _usable(table, roles["user"], roles["item"])
        if text is None:
            roles["text"] = _text_columns(table, columns, roles["item"], notes)
        reviews = merged(_as_reviews(table, roles))
    set_aside["repeated user–item pair"] = len(table) - len(reviews)
    shown = {role: roles.get(role) for role in ("user", "item", "text", "rating", "time")}
    if reviews.vectors is not None:
        shown["vector"] = roles["vector"]
    counts = {reason: count for reason, count in set_aside.items() if count}
    return replace(reviews, sources=(Source(name_of(source), rows, shown, counts, notes),))


def _usable(table: pa.Table, user_col: str, item_col: str) -> tuple[pa.Table, int, dict[str, int]]:
    """The rows that have a user and an item, the number of data rows, and the others' count by reason."""
    user, item = _parsed(table, user_col, values.ids), _parsed(table, item_col, values.ids)
    no_user, no_item = values.among(user, [""]), values.among(item, [""])
    blank = no_user & no_item
    for name in table.column_names if blank.any() else ():
        blank &= values.among(_parsed(table, name, values.texts), [""])
    reasons = {
        "no user": no_user,
        "placeholder user": values.among(user, PLACEHOLDER_USERS),
        "no item": no_item,
        "repeated header": values.among(user, [user_col.lower()]) & values.among(item, [item_col.lower()]),
    }
    keep, set_aside = ~blank, {}
    rows = int(keep.sum())
    for reason, found in reasons.items():
        set_aside[reason] = int((keep & found).sum())
        keep &= ~found
    if not rows:
        raise DataError("it has a header but no rows. Export it again.")
    if not keep.any():
        raise DataError(
            f"no row has both a user in {user_col!r} and an item in {item_col!r}. "
            "Fill them in, or choose other columns with --user-col and --item-col."
        )
    return table if keep.all() else table.filter(keep), rows, set_aside


def _text_columns(table: pa.Table, columns: Columns, item_col: str, notes: list[str]) -> list[str]:
    headline, body = columns.guess("headline"), columns.guess("text")
    if headline and plain(headline) == "title":
        pairs = pa.table([_parsed(table, name, values.texts) for name in (item_col, headline)], ["item", "title"])
        pairs = pairs.filter(pc.not_equal(pairs["title"], ""))
        items, titles = (pc.count_distinct(column).as_py() for column in pairs.columns)
        one_an_item = pairs.group_by(["item", "title"]).aggregate([]).num_rows == items
        if one_an_item and len(pairs) >= items + 3 and titles > items / 2:
            notes.append(f"{headline!r} is the same in all of an item's rows, so it is not taken as review text.")
            headline = None
    return [name for name in (headline, body) if name]


def _as_reviews(table: pa.Table, roles: dict[str, Any]) -> Reviews:
    def read(role: str, parse: Callable[[pa.Array], np.ndarray], otherwise: Any) -> Any:
        return _parsed(table, roles[role], parse) if roles.get(role) else otherwise

    users, user = indexed(_parsed(table, roles["user"], values.texts))
    items, item = indexed(_parsed(table, roles["item"], values.texts))
    words = [_parsed(table, name, values.texts) for name in roles["text"]]
    vectors = read("vector", values.vectors, None)
    return Reviews(
        users,
        items,
        user,
        item,
        read("rating", values.ratings, np.full(len(table), np.nan, np.float32)),
        read("time", times, np.full(len(table), np.nan)),
        Strings.from_arrow(values.joined(words)) if words else Strings.blank(len(table)),
        vectors if vectors is not None and vectors.size else None,
    )
