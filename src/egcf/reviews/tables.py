"""Files, folders, data frames and queries in, `Cells` out. A file's content decides its format, not its name."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import pyarrow as pa

from egcf.databases import Query
from egcf.errors import DataError
from egcf.files import SQLITE_START
from egcf.reviews.cells import BATCH_ROWS, Cells, about, batch_of, checked, spelled
from egcf.reviews.columns import Wanted
from egcf.reviews.delimited import read_delimited
from egcf.reviews.parquet import read_parquet
from egcf.reviews.pieces import Piece, name_of, pieces_of
from egcf.reviews.records import read_records
from egcf.reviews.streams import head, lines, opened
from egcf.reviews.workbooks import read_workbook


def load(source: Any, wanted: Wanted) -> Iterator[Cells]:
    """One `Cells` for each file, sheet or table in `source`."""
    for piece in pieces_of(source):
        name, is_file = name_of(piece), isinstance(piece, Piece)
        with about(f"{name}: "):
            found = _read_file(piece, wanted) if is_file else [Cells.numbered(_read_table(piece, wanted))]
            for cells in found:
                cells.table, cells.name = checked(cells.table), ", ".join(filter(None, [name, cells.name]))
                for column, value in piece.columns.items() if is_file else ():
                    if column not in cells.table.column_names:
                        cell = pa.scalar(value, pa.large_string())
                        cells.table = cells.table.append_column(column, pa.repeat(cell, len(cells.table)))
        if is_file and found:
            found[0].notes += piece.notes
        yield from found


def _read_file(piece: Piece, wanted: Wanted) -> list[Cells]:
    with opened(piece.path) as file:
        start = head(file)
        if start.startswith(b"PAR1"):
            return [read_parquet(file, piece.groups, wanted)]
        if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            return read_workbook(file.read(), wanted)
        if start.startswith(SQLITE_START):
            raise DataError("this is a database. Give a query in its place, and --database sqlite:///FILE.")
        with closing(lines(io.BytesIO(head(file, 1 << 16)), [])) as text:
            opening = next((line.strip() for line in text if not re.match(r"\s*(```|// |$)", line)), "")
        if not opening and wanted.bare:
            return []
        if not opening:
            raise DataError("the file is empty. Export it again.")
        # A CSV may begin with `[user]` or `{8F3A-…}`.
        is_json = re.match(r'\{\s*("|\}|$)|\[\s*([{\["\]]|$)|\[[\d\s,]+\]?$', opening)
        return [(read_records if is_json else read_delimited)(file, wanted)]


def _read_table(source: Any, wanted: Wanted) -> pa.Table:
    if isinstance(source, Query):
        return pa.concat_tables([batch_of(cells, names, wanted.keeps) for names, cells in source.batches(BATCH_ROWS)])
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        if any(name is not None and name not in source.columns for name in source.index.names):
            source = source.reset_index(allow_duplicates=True)
        return pa.table([_from_pandas(cells) for _, cells in source.items()], list(map(str, source.columns)))
    if hasattr(source, "write_parquet") and hasattr(source, "to_arrow"):  # Polars: avoids its string views.
        return source.to_arrow()
    if hasattr(source, "__arrow_c_stream__"):
        return pa.table(source)
    raise DataError("this is not a table. Give a path, a query, or a pandas, Polars or Arrow table.")


def _from_pandas(cells: Any) -> pa.Array:
    try:
        return pa.array(cells, from_pandas=True)
    except (pa.ArrowException, OverflowError, UnicodeError):  # Mixed types, or whole numbers beyond 64 bits.
        return spelled([None if missing else cell for cell, missing in zip(cells, cells.isna(), strict=True)])
