"""Excel and OpenDocument workbooks: every visible sheet that has the wanted columns."""

from __future__ import annotations

import io
import re
import zipfile
from functools import reduce
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from egcf.errors import DataError
from egcf.reviews import values
from egcf.reviews.cells import Cells
from egcf.reviews.columns import Wanted
from egcf.reviews.headers import FIRST_ROWS, Header, header_of
from egcf.reviews.streams import FORMATS, check_expansion

if TYPE_CHECKING:
    from fastexcel import ExcelReader

MAX_AREA = 50_000_000
_FILLED_CELL = re.compile(rb'\br="([A-Z]+)(\d+)"[^<>]*(?<!/)>')


def read_workbook(content: bytes, wanted: Wanted) -> list[Cells]:
    import fastexcel

    if content.startswith(b"PK"):
        _check_size(content)
    try:
        book = fastexcel.read_excel(content)
        sheets = [sheet for name in book.sheet_names if (sheet := _read_sheet(book, name, wanted))]
    except fastexcel.FastExcelError as error:
        cause = str(error).partition("\n")[0]
        raise DataError(f"it is not a workbook that opens ({cause}); {FORMATS}. Save it as CSV.") from None
    if not sheets:
        raise DataError("the workbook is empty. Export it again.")
    headed = [sheet for sheet, header in sheets if header.merit and wanted.fits(header.names)]
    if wanted.bare and not headed and len(sheets) > 1:  # Any column passes for a list of ids, a page of notes too.
        raise DataError(f"it has several sheets. Head the list's column {wanted.bare}, or save its sheet alone.")
    chosen = headed or [max(sheets, key=lambda found: found[1].merit)[0]]
    if others := [sheet.name for sheet, _ in sheets if not any(sheet is each for each in chosen)]:
        chosen[0].notes.append(f"Not read, for want of the right columns: {', '.join(others)}.")
    if len(sheets) == 1:
        chosen[0].name = ""
    return chosen


def _check_size(content: bytes) -> None:
    """The reader fills the rectangle around a sheet's cells, and would abort the program if that did not fit."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        check_expansion(sum(member.file_size for member in archive.infolist()), len(content))
        for name in archive.namelist():
            width = height = 0
            with archive.open(name) as member:
                while piece := member.read(1 << 22):
                    places = _FILLED_CELL.findall(piece)
                    for letters in {letters for letters, _ in places}:
                        width = max(width, reduce(lambda total, letter: total * 26 + letter - 64, letters[:9], 0))
                    height = max([height, *(int(row) for _, row in places)])
            if width * height > MAX_AREA:
                raise DataError(f"a sheet spans over {MAX_AREA:,} cells, which is the limit. Save its table as CSV.")


def _read_sheet(book: ExcelReader, name: str, wanted: Wanted) -> tuple[Cells, Header] | None:
    sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
    if sheet.visible != "visible" or not sheet.width:
        return None
    columns = [column.cast(pa.large_string()).fill_null("") for column in sheet.to_arrow().columns]
    if any(pc.any(pc.match_substring_regex(column, r"^\d{16,}$")).as_py() for column in columns):
        # A spreadsheet keeps 15 digits of a number, so longer ones are shown as rounded. Only numbers are booleans.
        numbers = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="boolean").to_arrow().columns
        columns = list(map(_with_rounding_shown, columns, numbers))
    header = header_of(list(map(list, zip(*(each[:FIRST_ROWS].to_pylist() for each in columns), strict=True))), wanted)
    if not header.names:
        return None
    filled = ~np.logical_and.reduce([values.among(values.texts(column), [""]) for column in columns])
    rows = header.end + np.flatnonzero(filled[header.end :])
    table = pa.table(columns[: len(header.names)], header.names).take(rows)
    return Cells(table, rows + 1, notes=header.notes, name=f"sheet {name!r}"), header


def _with_rounding_shown(cells: pa.Array, numbers: pa.Array) -> pa.Array:
    rounded = pc.and_(numbers.is_valid(), pc.match_substring_regex(cells, r"^\d{16,}$"))
    shown = [f"{float(cell):.14e}" for cell in cells.filter(rounded).to_pylist()]
    return pc.replace_with_mask(cells, rounded, pa.array(shown, cells.type))
