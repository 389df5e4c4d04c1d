import numpy as np
import pytest

import egcf
from egcf.errors import DataError
from egcf.reviews.splits import hold_out
from egcf.reviews.timeline import Timeline


def pairs(reviews):
    return {(reviews.users.ids[u], reviews.items.ids[i]) for u, i in zip(reviews.user, reviews.item, strict=True)}


def test_leave_one_out_takes_the_last_two_and_always_leaves_a_training_row(reviews_of):
    rows = [("a", "x", 3), ("a", "y", 1), ("a", "z", 2), ("a", "w", 0), ("b", "x", 1), ("b", "y", 2), ("c", "z", 9)]
    parts = egcf.split(reviews_of([(u, i, 1_600_000_000 + t) for u, i, t in rows], "timestamp"))
    assert pairs(parts.test) == {("a", "x"), ("b", "y")}
    assert pairs(parts.validation) == {("a", "z")}
    assert pairs(parts.train) == {("a", "y"), ("a", "w"), ("b", "x"), ("c", "z")}


def test_equal_times_are_ordered_by_the_seed_and_not_by_item(reviews_of):
    reviews = reviews_of([(u, i, 1_600_000_000) for u in range(400) for i in range(4)], "timestamp")
    test = egcf.split(reviews, seed=0).test
    assert len(test.items) == 4
    assert test.item_degree.min() > 70
    assert pairs(test) == pairs(egcf.split(reviews, seed=0).test) != pairs(egcf.split(reviews, seed=1).test)


@pytest.mark.parametrize("method", ["last", "time", "random"])
def test_every_row_is_in_exactly_one_part(shop, method):
    parts = egcf.split(shop, method)
    assert len(parts.train) + len(parts.validation) + len(parts.test) == len(shop)
    assert pairs(parts.train) | pairs(parts.validation) | pairs(parts.test) == pairs(shop)
    if method != "last":
        assert len(parts.train) / len(shop) == pytest.approx(0.8, abs=0.02)
        assert len(parts.test) / len(shop) == pytest.approx(0.1, abs=0.02)


def test_the_time_cut_never_trains_on_the_future(shop):
    parts = egcf.split(shop, "time")
    assert parts.train.time.max() < parts.validation.time.min()
    assert parts.validation.time.max() < parts.test.time.min()


def test_splits_that_cannot_be_made_say_why(reviews_of):
    reviews = reviews_of([(u, "x") for u in range(9)])
    with pytest.raises(DataError, match="needs times"):
        egcf.split(reviews, "time")
    with pytest.raises(DataError, match="two reviews"):
        egcf.split(reviews)


def test_users_with_two_rows_serve_for_validation_among_many_with_one(reviews_of):
    rows = [(f"once{n}", n % 7) for n in range(500)] + [(f"twice{n}", (n + m) % 7) for n in range(40) for m in (0, 1)]
    train, validation, _ = hold_out(reviews_of(rows), 0)
    assert (len(train), len(validation)) == (540, 40)
    assert hold_out(reviews_of(rows[:520]), 0) is None


def test_the_latest_rows_are_held_out_where_there_are_enough(reviews_of):
    reviews = reviews_of([(n // 10, n % 11, 1_600_000_000 + n) for n in range(7_000)], "timestamp")
    assert "last row" in hold_out(reviews, 0)[2]  # The latest rows are all by users who are new.
    reviews = reviews_of([(n % 700, n % 11, 1_600_000_000 + n) for n in range(7_000)], "timestamp")
    train, validation, description = hold_out(reviews, 0)
    assert "latest" in description
    assert train.time.max() < validation.time.min()


def test_rows_with_one_time_have_one_place_in_the_timeline():
    line = Timeline.of(np.array([0, 0, 0, 0, 1, 1]), np.array([2, 0, 2, 5, np.nan, np.nan]) * 86_400)
    assert line.later.tolist() == [1, 3, 1, 0, 0, 0]
    assert line.days.tolist() == [3, 5, 3, 0, 0, 0]
    assert line.basket.tolist() == [1, 0, 1, 2, 3, 3]
