"""Dates and times as people write them in; Unix seconds out. A time without a zone is taken as UTC."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from egcf.errors import DataError
from egcf.reviews.values import MISSING, NUMBER, among, by_distinct, flags, floats, rewritten, texts

# MySQL and .NET have no empty date.
NO_TIME = [*MISSING, "0000-00-00", "0000-00-00 00:00:00", "0001-01-01", "0001-01-01 00:00:00", "0001-01-01t00:00:00"]
_EARLIEST, _LATEST = -2e9, 1e11  # The years 1906 and 5138.
_PARTS = (
    r"(?s)^(?P<day>.*?)(?:(?:t|[ ,]+(?:at )?)(?P<hour>\d\d?):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-6]\d(?:[.,]\d+)?))? ?(?:(?P<half>[ap])\.?m\.?)? ?(?P<zone>.*))?$"
)
_CLEAR_DAYS = ["%Y %m %d", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y", "%b %Y"]
_DAY_ORDERS = [["%d %m %Y", "%d %m %y"], ["%m %d %Y", "%m %d %y"]]
_ZONES = {"est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_ZONES |= {"bst": 1, "cet": 1, "cest": 2, "jst": 9}
_WAY_OUT = "Write dates as 2025-03-02 or 2025-03-02 10:12:00, or choose another column with --time-col."


def times(cells: pa.Array) -> np.ndarray:
    """Float64 seconds, NaN where missing or unreadable."""
    seconds = _seconds(cells)
    return np.where((seconds > _EARLIEST) & (seconds < _LATEST), seconds, np.nan)


def _seconds(cells: pa.Array) -> np.ndarray:
    if pa.types.is_timestamp(cells.type):
        return floats(cells.cast(pa.int64())) / {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}[cells.type.unit]
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
        return _from_numbers(floats(cells))
    with suppress(pa.ArrowInvalid):
        if cells.type == pa.large_string():
            return _from_numbers(floats(cells))
    cells = pc.utf8_lower(texts(cells))
    numeric = flags(pc.match_substring_regex(cells, f"^{NUMBER}$"))
    if not numeric.all():  # A spreadsheet may group a timestamp's digits.
        grouped = pc.match_substring_regex(cells, r"^\d{1,3}(\D\d{3}){2,}$")
        cells, numeric = rewritten(cells, grouped, partial(re.sub, r"\D", "")), numeric | flags(grouped)
    written = ~numeric & ~among(cells, NO_TIME)
    seconds = np.full(len(cells), np.nan)
    seconds[numeric] = _from_numbers(_decimals(cells.filter(numeric)))
    seconds[written] = _from_text(cells.filter(written))
    if np.isfinite(seconds[written]).sum() > numeric.sum():  # A stray "5" among dates is not a time in 1970.
        seconds[numeric & (seconds < 1e8)] = np.nan
    return seconds


def _decimals(cells: pa.Array) -> np.ndarray:
    return floats(pc.replace_substring(pc.if_else(pc.equal(cells, ""), "0", cells), ",", "."))


def _from_numbers(numbers: np.ndarray) -> np.ndarray:
    known = numbers[numbers > 0]
    low, high = (known.min(), known.max()) if len(known) else (0, 0)
    numbers_or_gaps = np.where(numbers > 0, numbers, np.nan)
    if low > 25_569 and high < 73_051:  # A spreadsheet's day numbers for 1970 to 2099.
        return np.round((numbers_or_gaps - 25_569) * 86_400)
    for scale, layout in (1, "%Y%m%d"), (10**6, "%Y%m%d%H%M%S"):
        if low >= 1970_01_01 * scale and high < 2100_00_00 * scale:
            with suppress(pa.ArrowInvalid):
                digits = pa.array(numbers_or_gaps, from_pandas=True).cast(pa.int64()).cast(pa.string())
                return times(pc.strptime(digits, layout, "s"))
    # 1e11 seconds is the year 5138, so a larger number counts milli-, micro- or nanoseconds.
    return numbers / 1000.0 ** np.digitize(np.abs(numbers), [1e11, 1e14, 1e17])


def _from_text(cells: pa.Array) -> np.ndarray:
    spaced = pc.replace_substring_regex(cells, r"[\s\p{Zs}]{2,}|[\x{a0}\x{202f}]", " ")
    day, hour, minute, second, half, zone = pc.extract_regex(spaced, _PARTS).flatten()
    hours = _decimals(hour)
    hours = np.where(among(half, [""]), hours, hours % 12 + 12 * among(half, ["p"]))
    clock = np.where(hours <= 24, hours, np.nan) * 3600 + _decimals(minute) * 60 + _decimals(second)
    return by_distinct(day, _days) + clock - by_distinct(zone, lambda zones: list(map(_offset, zones)))


def _offset(zone: str) -> float:
    if zone in _ZONES:
        return _ZONES[zone] * 3600
    match = re.fullmatch(r"(?:z|utc|gmt)? ?(?:([+-])(\d\d?):?(\d\d)?)?(?: utc| ?\(.*\)|\[.*\])?", zone)
    if not match:
        return np.nan
    return (-1 if match[1] == "-" else 1) * (int(match[2] or 0) * 3600 + int(match[3] or 0) * 60)


def _days(days: list[str]) -> list[float]:
    """One order of day and month must fit the whole column, and no other order may fit it too."""
    orders = _DAY_ORDERS + [["%y %m %d"]] * any(re.fullmatch(r"\d\d-\d\d-\d\d", day) for day in days)
    readings = np.array([[_day(day, _CLEAR_DAYS + order) for day in days] for order in orders])
    unfit = np.isnan(readings) & ~np.isnan(readings).all(axis=0)  # What no order can read says nothing about them.
    best = readings[(at := unfit.sum(axis=1).argmin())]
    if unfit[at].any():
        raise DataError(f"{days[unfit[at].argmax()]!r} orders day and month unlike other rows. {_WAY_OUT}")
    for reading in readings[~unfit.any(axis=1)]:
        if (differs := np.abs(reading - best) > 0).any():
            example = days[differs.argmax()]
            raise DataError(f"{example!r} is ambiguous: no row shows which is day and which month. {_WAY_OUT}")
    return best.tolist()


def _day(day: str, layouts: list[str]) -> float:
    bare = re.sub(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b", "", day[:60])
    words = " ".join(word if word.isdigit() else word[:3] for word in re.findall(r"\d+|[a-z]+", bare))
    for layout in layouts:
        with suppress(ValueError):
            return datetime.strptime(words, layout).replace(tzinfo=UTC).timestamp()
    return np.nan
