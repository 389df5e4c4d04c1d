import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import egcf
from egcf.errors import DataError
from egcf.reviews.fingerprint import fingerprint


def pairs(reviews):
    return set(zip(reviews.users.ids.take(reviews.user), reviews.items.ids.take(reviews.item), strict=True))


@given(st.sets(st.tuples(*[st.sampled_from("abcdef")] * 2), min_size=1), st.integers(1, 3))
def test_the_core_is_what_removing_one_row_at_a_time_leaves(reviews_of, rows, core):
    left = set(rows)
    while thin := [row for row in left if min(sum(row[n] == other[n] for other in left) for n in (0, 1)) < core]:
        left.remove(thin[0])
    if left:
        assert pairs(egcf.prepare(reviews_of(rows), core=core)) == left
    else:
        with pytest.raises(DataError, match="Lower --core"):
            egcf.prepare(reviews_of(rows), core=core)


def test_empty_reviews_go_before_items_are_counted(reviews_of):
    reviews = reviews_of([(1, "x", ""), (2, "x", ""), (3, "x", "ok"), (1, "y", "ok"), (2, "y", "ok")], "text")
    assert list(egcf.prepare(reviews, top_items=1).items) == ["x"]
    assert pairs(egcf.prepare(reviews, with_text=True, top_items=1)) == {("1", "y"), ("2", "y")}
    assert egcf.statistics(reviews) == pytest.approx(
        {"users": 3, "items": 2, "interactions": 5, "density": 5 / 6, "reviews_a_user": 5 / 3}
    )


def test_a_fingerprint_follows_the_contents_and_not_their_order(shop, shop_tables):
    table = shop_tables[0]
    assert fingerprint(egcf.read_reviews(table.take(np.arange(len(table))[::-1]))) == fingerprint(shop)
    others = [egcf.read_reviews(table, **{f"{role}_col": ""}) for role in ("text", "rating", "time")]
    assert len({fingerprint(each) for each in [shop, egcf.read_reviews(table[1:]), *others]}) == 5
