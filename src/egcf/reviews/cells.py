"""What every format is read into: named columns of uninterpreted cells, and the line of each row."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from egcf.errors import DataError
from egcf.reviews.streams import MAX_CELL, MAX_COLUMNS, MAX_NESTING, TOO_LONG

T = TypeVar("T")
BATCH_ROWS = 2048  # Few enough to stay in the processor's cache.
TOO_DEEP = f"it is nested more than {MAX_NESTING} levels deep, which is the limit. Export flat records."


@dataclass
class Cells:
    """A column that nobody asked for holds nulls. `broken` has the lines that are no rows, by reason."""

    table: pa.Table
    lines: np.ndarray
    broken: dict[str, list[int]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    name: str = ""

    @classmethod
    def numbered(cls, table: pa.Table) -> Cells:
        return cls(table, np.arange(1, len(table) + 1))

    def column(self, name: str) -> pa.ChunkedArray:
        """Of columns that share a name, the first."""
        return self.table.column(self.table.column_names.index(name))

    def parsed(self, name: str, parse: Callable[[pa.Array], T], rows: np.ndarray | None = None) -> T:
        pa.default_memory_pool().release_unused()  # Arrow would keep each earlier step's scratch memory.
        cells = self.column(name).combine_chunks()
        with about(f"in column {name!r}, "):
            return parse(cells if rows is None or rows.all() else cells.filter(rows))


@contextmanager
def about(prefix: str) -> Iterator[None]:
    """Says which file or column an error is about."""
    try:
        yield
    except DataError as error:
        raise DataError(f"{prefix}{error}") from None
    except (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError, UnicodeError) as error:
        raise DataError(f"{prefix}the values cannot be read ({error}). Export them as text.") from None


def are_few(faults: int, rows: int) -> bool:
    """A few bad rows are slips, and are set aside. Many mean that the file has been misunderstood."""
    return faults == 0 or (faults <= max(1, rows / 20) and faults < rows)


def check_width(names: Sequence[str]) -> None:
    if len(names) > MAX_COLUMNS:
        raise DataError(f"it has over {MAX_COLUMNS:,} columns, which is the limit. Keep one review a row.")


def checked(table: pa.Table) -> pa.Table:
    """One `string` array holds only 2 GiB, and Arrow cannot select rows of a `string_view`."""
    check_width(table.column_names)
    small = pa.string(), pa.string_view()
    columns = [cells.cast(pa.large_string()) if cells.type in small else cells for cells in table.columns]
    for name, cells in zip(table.column_names, columns, strict=True):
        if cells.type == pa.large_string() and (pc.max(pc.binary_length(cells)).as_py() or 0) > MAX_CELL:
            raise DataError(f"a cell in column {name!r} {TOO_LONG}")
    return pa.table(columns, table.column_names)


def batch_of(cells: list[Any], names: list[str], keeps: Callable[[str], bool]) -> pa.Table:
    """`cells` runs row by row in one list, since a list for each row would keep the garbage collector busy."""
    columns = [cells[n :: len(names)] for n in range(len(names))]
    pairs = zip(names, columns, strict=True)
    return pa.table([spelled(column) if keeps(name) else pa.nulls(len(column)) for name, column in pairs], names)


def spelled(cells: list[Any]) -> pa.Array:
    """Python values as text, so that a column may mix numbers and words, and whole numbers may have any length."""
    with suppress(pa.ArrowException, UnicodeError):
        return pa.array(cells, pa.large_string())
    cells = list(map(str if set(map(type, cells)) == {int} else _spelled, cells))
    # A JSON export that cuts a text can leave half an emoji.
    return pa.array([cell and cell.encode(errors="replace") for cell in cells], pa.large_string())


def _spelled(cell: Any) -> str | None:
    if isinstance(cell, float):
        # From 2**53 on, a float has lost digits, and the exponent says so.
        return None if cell != cell else f"{cell:.16e}" if abs(cell) >= 2**53 else str(cell).removesuffix(".0")
    if isinstance(cell, list | dict):
        _check_depth(cell, MAX_NESTING)
        return json.dumps(cell, ensure_ascii=False, default=str)
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    return None if cell is None else str(cell)


def _check_depth(cell: list[Any] | dict[str, Any], levels: int) -> None:
    if not levels:
        raise DataError(TOO_DEEP)
    for part in cell.values() if isinstance(cell, dict) else cell:
        if isinstance(part, list | dict):
            _check_depth(part, levels - 1)
