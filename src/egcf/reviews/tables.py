"""Files, folders, data frames and queries in, `Cells` out. A file's content decides its format, not its name."""

from __future__ import annotations

import io
import os
import re
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from egcf.databases import Query, check_not_address
from egcf.errors import DataError
from egcf.reviews.cells import BATCH_ROWS, Cells, about, batch_of, check_width, spelled
from egcf.reviews.columns import Wanted
from egcf.reviews.delimited import read_delimited
from egcf.reviews.records import read_records
from egcf.reviews.streams import ALWAYS_ALLOWED, FORMATS, MAX_CELL, TOO_LONG, check_expansion, head, lines, opened
from egcf.reviews.workbooks import read_workbook

_DATA_FILE = re.compile(r"\.(csv|tsv|json|jsonl|ndjson|parquet|xls[xmb]?|ods|inter|gz|bz2|zst|zip)$", re.IGNORECASE)
_ROWS_A_PIECE = 1_000_000


@dataclass(frozen=True)
class Piece:
    """A file, or some of a Parquet file's row `groups`. `columns` are those that the names of its folders give it."""

    name: str
    path: Path
    groups: range | None = None
    columns: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def stamp(self) -> str:
        """Changes whenever the file does."""
        with about(f"{self.name}: "), opened(self.path):
            return f"{self!r} {self.path.stat().st_size} {self.path.stat().st_mtime_ns}"

    def split(self) -> list[Piece]:
        """Into pieces that can be read apart, from any folder."""
        from pyarrow.parquet import read_metadata

        whole = replace(self, path=self.path.absolute())
        with suppress(OSError, pa.ArrowException):  # Another format, or a fault that reading will name.
            file = read_metadata(self.path)
            ends = np.cumsum([0] + [file.row_group(n).num_rows for n in range(file.num_row_groups)])
            cuts = [*np.unique(ends[:-1] // _ROWS_A_PIECE, return_index=True)[1].tolist(), file.num_row_groups]
            return [replace(whole, groups=range(*pair)) for pair in pairwise(cuts)] or [whole]
        return [whole]


def name_of(source: Any) -> str:
    if isinstance(source, list | tuple):
        return ", ".join(map(name_of, source))
    if isinstance(source, str | os.PathLike):
        return "standard input" if str(source) == "-" else str(source)
    return source.name if isinstance(source, Query | Piece) else f"the {type(source).__name__}"


def pieces_of(source: Any) -> Iterator[Any]:
    """A `Piece` for each file in `source`, which may be a list or a folder. Tables and queries stay as they are."""
    if isinstance(source, list | tuple):
        if not source:
            raise DataError("The list of files is empty. Name at least one.")
        for each in source:
            yield from pieces_of(each)
    elif isinstance(source, str | os.PathLike):
        check_not_address(source)
        path = Path(os.path.expanduser(source))  # noqa: PTH111 (Path.expanduser raises on "~name.csv")
        is_folder = os.path.isdir(path) and str(source) != ""  # noqa: PTH112 (Path.is_dir raises on a long name)
        yield from _files_in(path) if is_folder else [Piece(name_of(source), path)]
    else:
        yield source


def load(source: Any, wanted: Wanted) -> Iterator[Cells]:
    """One `Cells` for each file, sheet or table in `source`."""
    for piece in pieces_of(source):
        name, is_file = name_of(piece), isinstance(piece, Piece)
        with about(f"{name}: "):
            found = _read_file(piece, wanted) if is_file else [Cells.numbered(_read_table(piece, wanted))]
            for cells in found:
                cells.table, cells.name = _checked(cells.table), ", ".join(filter(None, [name, cells.name]))
                for column, value in piece.columns.items() if is_file else ():
                    if column not in cells.table.column_names:
                        cell = pa.scalar(value, pa.large_string())
                        cells.table = cells.table.append_column(column, pa.repeat(cell, len(cells.table)))
        if is_file and found:
            found[0].notes += piece.notes
        yield from found


def _checked(table: pa.Table) -> pa.Table:
    """One `string` array holds only 2 GiB, and Arrow cannot select rows of a `string_view`."""
    check_width(table.column_names)
    small = pa.string(), pa.string_view()
    columns = [cells.cast(pa.large_string()) if cells.type in small else cells for cells in table.columns]
    for name, cells in zip(table.column_names, columns, strict=True):
        if cells.type == pa.large_string() and (pc.max(pc.binary_length(cells)).as_py() or 0) > MAX_CELL:
            raise DataError(f"a cell in column {name!r} {TOO_LONG}")
    return pa.table(columns, table.column_names)


def _files_in(folder: Path) -> Iterator[Piece]:
    files = [path.relative_to(folder) for path in sorted(folder.rglob("*")) if path.is_file()]
    files = [path for path in files if not any(part.startswith((".", "_", "~$")) for part in path.parts)]
    others = [str(path) for path in files if not _DATA_FILE.search(path.name)]
    if len(others) == len(files):
        raise DataError(f"{folder}: this folder has no data file; {FORMATS}. Name the files themselves.")
    notes = [f"Not read, for their endings: {', '.join(others[:5])}{', …' * (len(others) > 5)}."] * bool(others)
    for path in (path for path in files if _DATA_FILE.search(path.name)):
        # Spark and the like move a column into the names of folders: `rating=5/part-0.parquet`.
        named = (part.split("=", 1) for part in path.parts[:-1] if "=" in part)
        columns = {name: unquote(value).replace("__HIVE_DEFAULT_PARTITION__", "") for name, value in named}
        yield Piece(str(folder / path), folder / path, None, columns, notes)
        notes = []


def _read_file(piece: Piece, wanted: Wanted) -> list[Cells]:
    with opened(piece.path) as file:
        start = head(file)
        if start.startswith(b"PAR1"):
            return [_read_parquet(file, piece.groups, wanted)]
        if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            return read_workbook(file.read(), wanted)
        if start.startswith(b"SQLite format 3"):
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


def _read_parquet(file: IO[bytes], groups: range | None, wanted: Wanted) -> Cells:
    from pyarrow.parquet import ParquetFile

    packed, whole = file.seek(0, io.SEEK_END), ParquetFile(file)
    sizes = [whole.metadata.row_group(n) for n in range(whole.num_row_groups)]
    names, groups = whole.schema_arrow.names, groups or range(len(sizes))
    before, rows = (sum(sizes[n].num_rows for n in some) for some in (range(groups.start), groups))
    kept = [name for name in names if wanted.keeps(name)]
    stored = sum(group.total_byte_size for group in sizes)
    check_expansion(max(stored, 8 * rows), packed)
    # A long text that is stored once can stand for gigabytes, so a small file is measured before it is spelled out.
    coded = [each.name for each in whole.schema if each.path in kept and stored < ALWAYS_ALLOWED // 8]
    batches, unpacked = [], 0
    for batch in ParquetFile(file, read_dictionary=coded, buffer_size=1 << 20, pre_buffer=False).iter_batches(
        8 * BATCH_ROWS, groups, columns=kept
    ):
        unpacked += sum(map(_spelled_size, batch.columns))
        check_expansion(unpacked, packed)
        columns = [cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells for cells in batch]
        batches.append(_checked(pa.table(columns, batch.schema.names)))
    table = pa.concat_tables(batches) if batches and kept else pa.table([pa.nulls(rows)] * len(kept), kept)
    columns = iter(table.columns)
    table = pa.table([next(columns) if name in kept else pa.nulls(rows) for name in names], names)
    return Cells(table, np.arange(before + 1, before + rows + 1))


def _spelled_size(cells: pa.Array) -> int:
    if pa.types.is_dictionary(cells.type):
        return pc.sum(pc.binary_length(cells.dictionary).take(cells.indices)).as_py() or 0
    return cells.nbytes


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
