import time
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from egcf.errors import DataError
from egcf.reviews.times import times
from egcf.reviews.values import ids, ratings

MOMENT = datetime(2025, 3, 14, 22, 12, tzinfo=UTC)
DAY = datetime(2025, 3, 14, tzinfo=UTC)


@pytest.fixture(autouse=True, scope="module")
def far_from_utc():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "NZST-12")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    "cell",
    [
        *(1741990320, 1741990320_000, "1741990320000000", "1741990320.0", "1,741,990,320", 20250314221200, 45730.925),
        *("2025-03-14T22:12:00Z", "2025-03-14 22:12:00 UTC", "2025-03-15T03:42:00.000+05:30"),
        *("2025-03-14 17:12:00 -0500", "14.03.2025 22:12", "3/14/25 10:12\u202fPM", "2025-03-14 18:12 EDT"),
        *("Fri, 14 Mar 2025 22:12:00 GMT", "March 14th, 2025 at 10:12 p.m."),
        *(MOMENT, MOMENT.replace(tzinfo=None), MOMENT.astimezone(timezone(timedelta(hours=9)))),
    ],
)
def test_spellings_of_one_moment(cell):
    np.testing.assert_array_equal(times(pa.array([cell, None])), [MOMENT.timestamp(), np.nan])


@pytest.mark.parametrize(
    "cell", ["2025-03-14", "2025/3/14", "20250314", "03 14, 2025", "14-Mar-25", "14/03/2025", DAY.date()]
)
def test_spellings_of_one_day(cell):
    assert times(pa.array([cell])).tolist() == [DAY.timestamp()]


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.datetimes(datetime(1971, 1, 1), datetime(2099, 1, 1)), st.integers(-720, 720))
def test_iso_times_agree_with_the_standard_library(moment, minutes):
    moment = moment.replace(tzinfo=timezone(timedelta(minutes=minutes)))
    assert times(pa.array([moment.isoformat()]))[0] == pytest.approx(moment.timestamp(), abs=1e-3)


def test_other_rows_settle_day_and_month():
    assert times(pa.array(["01/02/1970", "13/01/1970"])).tolist() == [31 * 86_400, 12 * 86_400]
    assert times(pa.array(["01/02/1970", "01/13/1970"])).tolist() == [86_400, 12 * 86_400]
    assert times(pa.array(["01/01/1970 12:30 am"])).tolist() == [1800]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/02/2024", "03/04/2024"], "'01/02/2024' is ambiguous"),
        (["24-03-14"], "ambiguous"),
        (["13/01/2024", "01/13/2024"], "unlike other rows"),
        (["01/02/2024", "soon", "03/04/2024"], "'01/02/2024' is ambiguous"),
    ],
)
def test_doubtful_times_are_refused(cells, message):
    with pytest.raises(DataError, match=f"{message}.*--time-col"):
        times(pa.array(cells))


@pytest.mark.parametrize("cell", ["1970-02-30", "1970-01-01 10:00 mars", "yesterday", "5", "1e30"])
def test_what_is_not_a_time_is_missing_and_leaves_the_day_order_alone(cell):
    found = times(pa.array(["01/02/1970", cell, "01/13/1970"]))
    np.testing.assert_array_equal(found, [86_400, np.nan, 12 * 86_400])


def test_mixed_spellings_order_to_the_second():
    cells = ["2025-03-14", "1741990319000", "2025-03-15T03:42:00+05:30", "1741990321", "2025-03-14 22:12:02 UTC"]
    assert (times(pa.array(cells)) - MOMENT.timestamp()).tolist() == [-79_920, -1, 0, 1, 2]


def test_ratings_keep_their_scale():
    cells = ["4,5", "4.0 out of 5 stars", "8/10", "3 Stars", "★★☆☆☆", "TRUE", "no", "-1", "", "N/A", None]
    np.testing.assert_array_equal(ratings(pa.array(cells)), [4.5, 4, 8, 3, 2, 1, 0, -1, *[np.nan] * 3])
    assert ratings(pa.array([True, False])).tolist() == [1, 0]
    np.testing.assert_array_equal(ratings(pa.array(["0", "1", "10", "3½", "４", "superb"])), [0, 1, 10, 3.5, 4, np.nan])


def test_numeric_ids_give_their_digits_or_are_refused():
    assert ids(pa.array([1024.0, None, np.nan])).to_pylist() == ["1024", "", ""]
    assert ids(pa.array([Decimal("1020.00")])).to_pylist() == ["1020"]
    assert ids(pa.array([2**64 - 1], pa.uint64())).to_pylist() == ["18446744073709551615"]
    with pytest.raises(DataError, match="lost digits"):
        ids(pa.array([76561198000000001.0]))
