"""The item file: ids, titles, descriptions and other fields."""

from __future__ import annotations

import json
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from egcf.errors import DataError
from egcf.reviews import values
from egcf.reviews.cells import Cells, about
from egcf.reviews.columns import Columns, Wanted, plain
from egcf.reviews.edges import indexed
from egcf.reviews.pieces import name_of
from egcf.reviews.reviews import Items, Source
from egcf.reviews.rows import source_of, warn_of
from egcf.reviews.strings import Strings
from egcf.reviews.tables import load


def items_and_sources(source: Any, item_col: str | None = None) -> tuple[Items, list[Source]]:
    """The items, and how each file was understood."""
    files = list(load(source, Wanted(("item id",), {"item id": item_col}, everything=True)))
    read = [_item_cells(cells, item_col) for cells in files]
    table = pa.concat_tables([table for table, _ in read], promote_options="default")
    ids = values.texts(table["id"].combine_chunks())
    totals = values.among(ids, ["total", "totals", "grand total"]) & (np.arange(len(ids)) == len(ids) - 1)
    named = ~values.among(ids, [""]) & ~totals
    if not named.any():
        raise DataError(f"{name_of(source)}: no row has an id in {read[0][1]['item']!r}. See --item-col.")
    vocabulary, index = indexed(ids.filter(named))
    last = np.zeros(len(vocabulary), np.int64)
    np.maximum.at(last, index, np.flatnonzero(named))
    repeated = named & ~np.isin(np.arange(len(ids)), last)
    sources, start = [], 0
    for cells, (_, roles) in zip(files, read, strict=True):
        own = slice(start, start := start + len(cells.lines))
        aside = {"no item": cells.lines[~named[own]], "repeated item": cells.lines[repeated[own]]}
        sources.append(source_of(cells, roles, aside, {}))
    warn_of(name_of(source), sources)
    _, title, description, *fields = (each.take(last).fill_null("").combine_chunks() for each in table.columns)
    text = Strings.from_arrow(values.joined([title, description]))
    others = dict(
        zip(
            (name.removeprefix("field ") for name in table.column_names[3:]),
            map(Strings.from_arrow, fields),
            strict=True,
        )
    )
    return Items(vocabulary, Strings.from_arrow(title), text, others), sources


def _item_cells(cells: Cells, item_col: str | None) -> tuple[pa.Table, dict[str, str | None]]:
    """The id, title and description, and then the other columns."""
    with about(f"{cells.name}: "):
        columns = Columns(cells.table.column_names)
        present = item_col and plain(item_col) in map(plain, columns.names)
        key = columns.named(item_col, "item") if item_col and present else columns.require("item id")
        roles = {"item": key, "title": columns.guess("item title"), "description": columns.guess("description")}
        found, blank = {"id": cells.parsed(key, values.ids)}, pa.nulls(len(cells.lines), pa.large_string())
        for role in "title", "description":
            found[role] = cells.parsed(name, _field) if (name := roles[role]) else blank
        found |= {f"field {name}": cells.parsed(name, _field) for name in columns.free if name}
    return pa.table(found), roles


def _field(cells: pa.Array) -> pa.Array:
    """A JSON list of words gives `a, b`, as a Parquet list does."""

    def listed(cell: str) -> str:
        with suppress(ValueError, RecursionError):
            return values.in_words(json.loads(cell))
        return cell

    spelled = values.texts(cells)
    return values.rewritten(spelled, pc.match_substring_regex(spelled, r'(?s)^\[\s*(["\[].*)?\]$'), listed)
