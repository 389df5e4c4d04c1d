"""The way in for every file, table and query: reviews, items, lists of ids and plain tables."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa

from egcf.errors import DataError
from egcf.reviews import values
from egcf.reviews.catalogue import items_and_sources
from egcf.reviews.cells import Cells, about
from egcf.reviews.columns import Columns, Wanted, plain
from egcf.reviews.gathering import gathered, unmerged
from egcf.reviews.orders import with_orders
from egcf.reviews.pieces import name_of
from egcf.reviews.reviews import Items, Reviews
from egcf.reviews.rows import Rows, source_of, usable_rows, warn_of
from egcf.reviews.strings import Vocabulary
from egcf.reviews.tables import load

_VISITOR = "the visitor"
_OF_ORDERS: dict[str, Any] = {"vector": ""}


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
    """Reads a file, a folder, a `Query`, a pandas, Polars or Arrow table, or a list of these, as user–item edges.

    Columns are recognised by name unless a `*_col` option names one; `""` leaves an optional role unused.
    `interactions` are further sources, of orders or clicks, which join as edges without text.
    """
    given = {"user": user_col, "item": item_col, "rating": rating_col, "time": time_col, "vector": vector_col}
    if not isinstance(source, Reviews):
        source = _read(source, given, text_col)
    elif text_col is not None or any(name is not None for name in given.values()):
        raise DataError("These reviews are already read. Give the column options with the file instead.")
    return with_orders(source, [read_orders(each) for each in listed(interactions)])


def listed(sources: Any) -> Sequence[Any]:
    """None, one source or several."""
    return sources or () if isinstance(sources, list | tuple | None) else [sources]


def read_history(source: Any, *, text_col: str | Sequence[str] | None = None, **columns: str | None) -> Reviews:
    """As `read_reviews`; but rows with no user column, or bare item ids, are one visitor's, whose id is empty."""
    reviews = _read(source, _roles(columns), text_col, "item_id")
    return replace(reviews, users=Vocabulary.of([""])) if list(reviews.users) == [_VISITOR] else reviews


def read_unmerged(source: Any, columns: dict[str, Any] | None) -> Reviews | None:
    """One piece of a larger input, which may have no usable row. One of orders has no `columns` options."""
    given = _OF_ORDERS | {"text": []} if columns is None else _roles(columns)
    parts = _usable(source, given, given.pop("text", None))
    return (
        replace(unmerged(parts), sources=tuple(part.source() for part in parts))
        if any(len(p.keep) for p in parts)
        else None
    )


def _roles(columns: dict[str, Any]) -> dict[str, Any]:
    return {name.removesuffix("_col"): given for name, given in columns.items()}


def _with_visitor(cells: Cells) -> None:
    names = list(filter(None, cells.table.column_names))
    if not Wanted(("user",)).fits(names):
        if len(names) > 1:
            logging.getLogger("egcf").warning(f"{cells.name} names no user, so all its rows count as one person's.")
        cells.table = cells.table.append_column("user_id", pa.repeat(_VISITOR, len(cells.table)))


def _usable(source: Any, given: dict[str, Any], text: str | Sequence[str] | None, bare: str = "") -> list[Rows]:
    parts, text = [], [text] if isinstance(text, str) else text
    for cells in load(source, Wanted(("user", "item"), given, text or (), bare=bare)):
        with about(f"{cells.name}: "):
            if cells.table.num_columns:
                if bare and not given.get("user"):
                    _with_visitor(cells)
                parts.append(usable_rows(cells, given, text))
    return parts


def _read(source: Any, given: dict[str, Any], text: str | Sequence[str] | None, bare: str = "") -> Reviews:
    parts = _usable(source, given, text, bare)
    if not any(len(part.keep) for part in parts):
        raise DataError(f"{name_of(source)}: it holds no rows{', only a header' * bool(parts)}. Export it again.")
    if not any(part.keep.any() for part in parts):
        raise DataError(
            f"{name_of(source)}: no row has both a user in {parts[0].roles['user']!r} and an item in "
            f"{parts[0].roles['item']!r}. Fill them in, or choose other columns with --user-col and --item-col."
        )
    reviews = gathered(parts)
    warn_of(name_of(source), reviews.sources)
    return reviews


def read_orders(source: Any) -> Reviews:
    try:
        return source if isinstance(source, Reviews) else _read(source, _OF_ORDERS, [])
    except DataError as error:
        aside = " Column options do not reach --interactions files, so rename this file's column instead."
        raise DataError(f"{error}{aside * ('-col' in str(error))}") from None


def read_items(source: Any, *, item_col: str | None = None) -> Items:
    """Reads the item file. `item_col` is used if the file has it; the last row of a repeated id counts."""
    return source if isinstance(source, Items) else items_and_sources(source, item_col)[0]


def read_ids(source: Any, role: str = "item") -> list[str]:
    """One id a line, or the column of a table that holds the `role`'s ids ("item" or "user")."""
    key, ids = f"{role} id", []
    for cells in load(source, Wanted((key,), bare=f"{role}_id")):
        with about(f"{cells.name}: "):
            for reason, lines in cells.broken.items():
                if lines:  # Leaving one out would fail to deny an item, or to erase a user.
                    raise DataError(f"line {lines[0]:,} cannot be read ({reason}). Mend it.")
            if names := cells.table.column_names:
                ids += cells.parsed(Columns(names).require(key) if names[1:] else names[0], values.ids).to_pylist()
    return list(filter(None, ids))


def read_table(source: Any, numbers: Sequence[str] = ()) -> pa.Table:
    """Any source as `user_id` and `item_id` (text), and those of the `numbers` columns that it has (float64)."""
    tables, sources = [], []
    for cells in load(source, Wanted(("user", "item"), more=numbers)):
        with about(f"{cells.name}: "):
            columns = Columns(cells.table.column_names)
            found = {f"{role}_id": cells.parsed(columns.require(role), values.ids) for role in ("user", "item")}
            for name in numbers:
                if plain(name) in map(plain, columns.free):
                    found[name] = cells.parsed(columns.named(name, name), values.numbers)
        blank = values.among(found["user_id"], [""]) | values.among(found["item_id"], [""])
        tables.append(pa.table(found).filter(~blank))
        sources.append(source_of(cells, {}, {"no user or no item": cells.lines[blank]}, {}))
    warn_of(name_of(source), sources)
    return pa.concat_tables(tables, promote_options="default")
