import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from egcf.errors import EgcfError
from egcf.ranking.fallback import popular_scores
from egcf.ranking.kernels import scan_top_k
from egcf.ranking.topk import sorted_top_k, top_k


def test_ties_go_to_the_lower_item_and_barred_items_never_pad():
    scores = np.array([[1, 3, -np.inf, 3, 0], [-np.inf, -np.inf, -5, -np.inf, -np.inf]], np.float32)
    assert top_k(scores, 9).tolist() == [[1, 3, 0, 4, -1], [2, -1, -1, -1, -1]]


@given(st.integers(0, 2**32), st.integers(1, 300), st.integers(1, 40), st.sampled_from([3, 1000]))
def test_the_kernel_equals_sorting(seed, columns, k, levels):
    rng = np.random.default_rng(seed)
    scores = rng.integers(levels, size=(7, columns)).astype(np.float32)
    scores[rng.random(scores.shape) < rng.random()] = -np.inf
    best = np.empty((7, min(k, columns)), np.int64)
    assert scan_top_k(scores, best) == 0
    assert best.tolist() == sorted_top_k(scores, k).tolist()


@pytest.mark.parametrize("columns", [50, 400_000])
def test_nan_scores_are_refused(columns):
    scores = np.zeros((1, columns), np.float32)
    scores[0, 40] = np.nan
    with pytest.raises(EgcfError, match="not numbers"):
        top_k(scores, 3)


def test_the_fallback_prefers_what_is_both_recent_and_well_rated(reviews_of):
    kinds = [("old", 5, 0, 60), ("hated", 1, 10**7, 30), ("loved", 5, 10**7, 20)]
    rows = [(n, item, stars, 1_600_000_000 + t + n) for item, stars, t, count in kinds for n in range(count)]
    reviews = reviews_of(rows, "rating", "timestamp")
    assert reviews.items.ids[popular_scores(reviews).argmax()] == "loved"
