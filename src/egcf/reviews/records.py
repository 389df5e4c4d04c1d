"""JSON: a record a line, an array of records, or either inside a wrapper such as `{"reviews": [...]}`."""

from __future__ import annotations

import json
import re
from array import array
from collections.abc import Iterator
from contextlib import closing
from itertools import chain, islice
from typing import IO, Any

import numpy as np
import pyarrow as pa

from egcf.errors import DataError
from egcf.reviews.cells import BATCH_ROWS, TOO_DEEP, Cells, are_few, check_width, spelled
from egcf.reviews.columns import Wanted
from egcf.reviews.streams import lines

_DECODER = json.JSONDecoder(strict=False)  # Exports leave tabs in strings.
_ANY_LENGTH = 1 << 62  # A whole array may stand on one line.
_SPACE = re.compile(r"[\s,]*")
_BROKEN = "not a JSON record"


def read_records(file: IO[bytes], wanted: Wanted) -> Cells:
    notes: list[str] = []
    batches, numbers, broken = [], array("q"), []
    names: dict[str, None] = {}
    try:
        with closing(lines(file, notes, _ANY_LENGTH)) as text:
            found = _numbered(text, wanted)
            while batch := list(islice(found, BATCH_ROWS)):
                records = [record for _, record in batch if type(record) is dict]
                numbers.extend([number for number, record in batch if type(record) is dict])
                broken += [number for number, record in batch if type(record) is not dict]
                columns = _columns(records, wanted)
                names |= dict.fromkeys(columns)
                check_width(list(names))
                batches.append(pa.table(columns))
    except RecursionError:
        raise DataError(TOO_DEEP) from None
    if not are_few(len(broken), len(numbers) + len(broken)):
        raise DataError(f"record {broken[0]:,} is {_BROKEN} ({len(broken):,} such in all). Export it again.")
    table = pa.concat_tables(batches, promote_options="default") if names else pa.table({})
    return Cells(table, np.array(numbers)[: len(table)], {_BROKEN: broken}, notes)


def _numbered(text: Iterator[str], wanted: Wanted) -> Iterator[tuple[int, Any]]:
    """Each record with its line or, where records are not lines, with its place among them."""
    start = []
    for line in text:
        start.append(line)
        if line.strip():
            break
    first = _decoded(start[-1]) if start[-1].lstrip().startswith("{") else None
    if first is None or _unwrapped(first, wanted) != [first]:
        values = _values("".join(chain(start, text)))
        yield from enumerate((record for value in values for record in _unwrapped(value, wanted)), 1)
        return
    record = first
    for number, line in enumerate(chain(start, text), 1):
        if not line.isspace():
            yield number, (record := _decoded(line))
    if record is None:
        raise DataError("its last line is not a whole JSON record, so the file is cut short. Export it again.")


def _decoded(line: str) -> Any:
    try:
        value, end = _DECODER.raw_decode(line := line.strip(", \t\n"))
    except json.JSONDecodeError:
        return None
    return value if end == len(line) else None


def _values(text: str) -> Iterator[Any]:
    at = 0
    try:
        while (space := _SPACE.match(text, at)) and space.end() < len(text):
            value, at = _DECODER.raw_decode(text, space.end())
            yield value
    except json.JSONDecodeError as error:
        raise DataError(
            f"its JSON is malformed or cut short at line {error.lineno:,}, column {error.colno:,} ({error.msg}). "
            "Mend that, or export it again."
        ) from None


def _unwrapped(value: Any, wanted: Wanted) -> list[Any]:
    """The records that one JSON value holds. A record holds itself."""
    if isinstance(value, list):
        is_list = wanted.bare and all(isinstance(part, str | int) for part in value)
        return [{wanted.bare: part} for part in value] if is_list else value
    if not isinstance(value, dict):
        return [value]
    if wanted.fits(list(value)):
        columns = [list(part.values()) if isinstance(part, dict) else part for part in value.values()]
        by_column = all(isinstance(part, list) and len(part) == len(columns[0]) for part in columns)
        if by_column and len({tuple(part) for part in value.values() if isinstance(part, dict)}) < 2:  # As pandas does.
            return [dict(zip(value, row, strict=True)) for row in zip(*columns, strict=True)]
    if wanted.fits(list(_columns([value], wanted))):
        return [value]
    tables = dict(_tables(value))
    fitting = [key for key, records in tables.items() if wanted.fits(list(_columns(records[:100], wanted)))]
    if len(fitting) > 1:
        raise DataError(f"{' and '.join(map(repr, fitting))} could each hold the rows. Save one of them alone.")
    return tables[fitting[0]] if fitting else max(tables.values(), key=len, default=[value])


def _tables(value: dict[str, Any], path: str = "") -> Iterator[tuple[str, list[Any]]]:
    for key, part in value.items():
        if isinstance(part, dict):
            yield from _tables(part, f"{path}{key}.")
        elif isinstance(part, list) and part and all(isinstance(record, dict) for record in part):
            yield path + key, part


def _columns(records: list[dict[str, Any]], wanted: Wanted) -> dict[str, pa.Array]:
    """The records' keys, and those of inner records that make a known name, such as `reviewer.email`."""
    names = list(dict.fromkeys(chain.from_iterable(records)))
    check_width(names)
    columns = {}
    for name in names:
        cells = [record.get(name) for record in records]
        columns[name] = spelled(cells) if wanted.keeps(name) else pa.nulls(len(cells))
        if dict in set(map(type, cells)):
            inner = [cell if isinstance(cell, dict) else {} for cell in cells]
            for key in dict.fromkeys(chain.from_iterable(inner)):
                if wanted.knows(f"{name}.{key}"):
                    columns[f"{name}.{key}"] = spelled([cell.get(key) for cell in inner])
    return columns
