"""Properties that hold for any small data, however awkward: few users, repeats, equal or missing times."""

import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import egcf
from egcf.errors import DataError

USERS = st.sampled_from(["007", "7", "NA", "null", "é/😀", "98765432109876543210"])
ITEMS = st.sampled_from(["1024", "=1+1", 'a "b"', "x", "y", "z"])
TEXTS = st.sampled_from(["", "😀", "<b>good</b>\nvery good", "bad"])
ROWS = st.tuples(USERS, ITEMS, st.sampled_from([None, 1.0, 5.0]), st.sampled_from([None, 1, 2, 3]), TEXTS)
COLUMNS = "rating", "time", "text"


def pairs(reviews):
    return [(reviews.users.ids[u], reviews.items.ids[i]) for u, i in zip(reviews.user, reviews.item, strict=True)]


@pytest.mark.parametrize("method", ["last", "time", "random"])
@settings(max_examples=15)
@given(rows=st.lists(ROWS, min_size=15, max_size=40), seed=st.integers(0, 9))
def test_a_split_puts_each_pair_in_one_part_whatever_the_order_of_rows(reviews_of, method, rows, seed):
    if method == "time":  # It needs times, and enough different ones.
        rows = [(*row[:3], n + 1, row[4]) for n, row in enumerate(rows)]

    def parts(rows):
        found = egcf.split(reviews_of(rows, *COLUMNS), method, seed)
        return [pairs(part) for part in (found.train, found.validation, found.test) if part is not None]

    try:
        found = parts(rows)
    except DataError:
        assume(False)
    assert sorted(pair for part in found for pair in part) == sorted({row[:2] for row in rows})
    assert parts(rows[::-1]) == found


@settings(max_examples=25)
@given(rows=st.lists(ROWS, min_size=1, max_size=20), model=st.sampled_from(["MostPop", "EASE"]))
def test_a_saved_model_holds_its_reviews_and_gives_its_lists(reviews_of, tmp_path_factory, rows, model):
    reviews, path = reviews_of(rows, *COLUMNS), tmp_path_factory.getbasetemp() / "any.egcf"
    (fitted := getattr(egcf, model)().fit(reviews)).save(path)
    loaded = egcf.load(path)
    assert (pairs(loaded.reviews), list(loaded.reviews.text)) == (pairs(reviews), list(reviews.text))
    lists = loaded.recommend(k=9)
    pd.testing.assert_frame_equal(lists, fitted.recommend(k=9))
    assert len(lists) == len(reviews.users) * len(reviews.items) - len(reviews)
