"""Which of a sheet's or a CSV's first rows is the header."""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import zip_longest

from egcf.reviews.cells import check_width
from egcf.reviews.columns import Wanted, plain
from egcf.reviews.values import NUMBER

FIRST_ROWS = 50


@dataclass(frozen=True)
class Header:
    """`merit` counts the names that were recognised, and `end` the rows that are not data."""

    names: list[str]
    merit: float
    end: int
    notes: list[str]


def header_of(rows: list[list[str]], wanted: Wanted) -> Header:
    """The first row with the most known names. A library's sniffer would take a title above it for the header."""
    filled = {n: [cell.strip() for cell in row] for n, row in enumerate(rows) if any(map(str.strip, row))}
    if not filled:
        return Header([], -1, len(rows), [])
    first, at = min(filled), max(filled, key=lambda n: sum(map(wanted.knows, filled[n])))
    check_width(filled[at])
    merit = sum(map(wanted.knows, filled[at]))
    if merit < 2 and "user" in wanted.keys and (implied := _implied(filled)):
        return implied
    if wanted.bare and not _heads_a_list(filled[at], at == first, wanted):
        column = next(n for n, cell in enumerate(filled[first]) if cell)
        return Header([wanted.bare * (n == column) for n in range(len(filled[first]))], 0, 0, [])
    notes = [f"The header is on line {at + 1}; the lines above it were skipped."] * (at > first)
    return Header(filled[at], merit, at + 1, notes)


def _heads_a_list(row: list[str], is_first: bool, wanted: Wanted) -> bool:
    """Further down a list, a word such as "book" is an id like the others."""
    names = list(filter(None, row))
    return wanted.fits(names) and (is_first or len(names) > 1 or plain(names[0])[1:].endswith("id"))


def _implied(filled: dict[int, list[str]]) -> Header | None:
    """`user, item, rating, time, text`, if the rows have that form and the first, below any title, is one of them."""
    numbers = [n for n, row in filled.items() if sum(map(bool, row)) > 1 and not row[0].startswith("# ")]
    if numbers and filled[numbers[0]] == ["0", "1", "2", "3"]:  # How pandas heads columns that have no names.
        numbers = numbers[1:]
    rows = [filled[n] for n in numbers]
    kinds = ["".join(map(_kind, column)).replace(" ", "") for column in zip_longest(*rows, fillvalue="")]
    usual = "".join(max(column, key=column.count, default=" ") for column in kinds).rstrip()
    layout = re.fullmatch(r"..(?P<rating>[r ]?)(?P<time>[t ]?)(?P<text>w?)", usual)
    if not layout or usual[2:] == "w":
        return None
    is_data = set(map(_kind, rows[0])) & {"r", "t"} if usual[2:] else all(re.search(r"\d", id) for id in rows[0][:2])
    if not is_data:
        return None
    names = ["user", "item", *(name for name, kind in layout.groupdict().items() if kind)]
    note = f"It has no header, so its columns were taken as {', '.join(names)}, from line {numbers[0] + 1} on."
    return Header(names, 1.5, numbers[0], [note])


def _kind(cell: str) -> str:
    """A rating, a time, words or nothing."""
    if re.fullmatch(NUMBER, cell, re.IGNORECASE):
        return "r" if float(cell.replace(",", ".")) <= 10_000 else "t"
    return "t" if re.match(r"\d+\W\d+\W\d", cell) else "w" if cell else " "
