"""CSV and TSV, read in batches, with the line on which each row starts."""

from __future__ import annotations

import csv
import re
from array import array
from collections.abc import Iterable
from contextlib import closing
from itertools import islice
from typing import IO, Any

import numpy as np
import pyarrow as pa

from egcf.errors import DataError
from egcf.reviews.cells import BATCH_ROWS, Cells, are_few, batch_of
from egcf.reviews.columns import Wanted
from egcf.reviews.headers import FIRST_ROWS, Header, header_of
from egcf.reviews.streams import MAX_CELL, TOO_LONG, lines

_RAGGED = "more or fewer cells than the header"
_MEND = "Mend that row: a cell that holds the separator, a quote or a line break needs double quotes around it."


def read_delimited(file: IO[bytes], wanted: Wanted) -> Cells:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL))
    with closing(lines(file, [])) as text:
        start = [line[:100_000] for line in islice(text, FIRST_ROWS)]
    headers = {each: header_of([_split(line, each) for line in start], wanted) for each in ",\t;|"}
    separator = max(headers, key=lambda each: (headers[each].merit, -headers[each].end, len(headers[each].names)))
    header = headers[separator]
    if wanted.bare and sum(map(bool, header.names)) <= 1:
        return _read_list(file, header, wanted.bare)
    if not header.names:
        raise DataError(f"its first {FIRST_ROWS} lines are empty. Remove them.")
    # Standard quoting, backslash escapes, the plain TSV in which a quote is only a character, and typed spaces.
    quotings: list[dict[str, Any]] = [{}, {"escapechar": "\\"}, *[{"quoting": csv.QUOTE_NONE}] * (separator == "\t")]
    readings = [(quoting, False) for quoting in quotings] + [({}, True)]
    errors = []
    for quoting, spaced in readings:
        notes = list(header.notes)
        with closing(lines(file, notes)) as text:
            rows: Iterable[str] = islice(text, header.end, None)
            if spaced:
                rows = (re.sub(f'" +(?=[{separator}]|$)', '"', line) for line in rows)
            try:
                return _read_rows(rows, header, wanted, notes, delimiter=separator, **quoting)
            except csv.Error as error:
                errors.append(str(error))
    raise DataError(errors[0])


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _is_several_rows(row: list[str]) -> bool:
    """In a plain TSV, a review that opens with a quote and a later one that ends in one would pass for one cell."""
    parts = [line.split("\t") for line in "\t".join(row).split("\n")]
    return all(len(cells) == len(row) and all(map(str.strip, cells[:2])) for cells in parts)


def _read_list(file: IO[bytes], header: Header, name: str) -> Cells:
    """A line is an id, commas and all, less the quotes and empty cells that a spreadsheet adds."""
    notes: list[str] = []
    bare = [line.strip().strip(",;\t") for line in lines(file, notes)][header.end :]
    several = [line for line in bare if re.search("[,;\t]", re.sub('"[^"]*"', "", line))]
    if len(several) > sum(map(bool, bare)) / 2:
        raise DataError(f"{several[0][:60]!r} holds several cells. Give one id a line, or head its column {name}.")
    ids = [_split(line, "\0")[0] if line.startswith('"') else line for line in bare]
    return Cells(pa.table({name: pa.array(ids, pa.large_string())}), np.arange(len(ids)) + header.end + 1, {}, notes)


def _read_rows(text: Iterable[str], header: Header, wanted: Wanted, notes: list[str], **dialect: Any) -> Cells:
    reader = csv.reader(text, strict=True, skipinitialspace=True, **dialect)
    names, width = header.names, len(header.names)
    named = max(n for n, name in enumerate(names) if name) + 1
    batches, starts, ragged = [], array("q"), []
    cells: list[str] = []
    line = first = header.end + 1
    try:
        for row in reader:
            if first + reader.line_num > line + 1 and dialect["delimiter"] == "\t" and _is_several_rows(row):
                raise csv.Error
            if len(row) != width and len(row) >= named and not "".join(row[width:]).strip():
                row = (row + [""] * width)[:width]  # Spreadsheets are careless about empty cells at a row's end.
            if len(row) == width and (row[0].strip() or "".join(row).strip()):
                cells += row
                starts.append(line)
                if len(starts) % BATCH_ROWS == 0:
                    batches.append(batch_of(cells, names, wanted.keeps))
                    cells = []
            elif "".join(row).strip():
                ragged.append(line)
            line = first + reader.line_num
    except csv.Error as error:
        fault = TOO_LONG if "field limit" in str(error) else f"has an unclosed or stray quote. {_MEND}"
        raise csv.Error(f"the row on line {line:,} {fault}") from None
    if not are_few(len(ragged), len(starts) + len(ragged)):
        raise csv.Error(f"line {ragged[0]:,} has {_RAGGED} ({len(ragged):,} such in all). {_MEND}")
    table = pa.concat_tables([*batches, batch_of(cells, names, wanted.keeps)])
    return Cells(table, np.array(starts), {_RAGGED: ragged}, notes)
