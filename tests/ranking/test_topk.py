import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import random_array

from egcf.errors import EgcfError
from egcf.ranking.fallback import popular_scores
from egcf.ranking.kernels import add_product, scan_top_k
from egcf.ranking.products import Catalogue
from egcf.ranking.topk import partitioned_top_k, top_k


def sorted_top_k(scores, k):
    best = np.argsort(-scores, axis=1, kind="stable")[:, :k]
    return np.where(np.take_along_axis(scores, best, axis=1) > -np.inf, best, -1)


def test_ties_go_to_the_lower_item_and_barred_items_never_pad():
    scores = np.array([[1, 3, -np.inf, 3, 0], [-np.inf, -np.inf, -5, -np.inf, -np.inf]], np.float32)
    assert top_k(scores, 9).tolist() == [[1, 3, 0, 4, -1], [2, -1, -1, -1, -1]]


@given(st.integers(0, 2**32), st.integers(1, 300), st.integers(1, 40), st.sampled_from([3, 1000]))
def test_the_kernel_and_partitioning_equal_sorting(seed, columns, k, levels):
    rng = np.random.default_rng(seed)
    scores = rng.integers(levels, size=(7, columns)).astype(np.float32)
    scores[rng.random(scores.shape) < rng.random()] = -np.inf
    best = np.empty((7, min(k, columns)), np.int64)
    assert scan_top_k(scores, best) == 0
    assert best.tolist() == sorted_top_k(scores, k).tolist()
    assert best.tolist() == partitioned_top_k(scores, min(k, columns)).tolist()


@given(st.integers(0, 2**32), st.sampled_from([1, 7, 200]), st.sampled_from([1, 17, 1500]), st.integers(1, 40))
def test_the_catalogue_equals_sorting_every_product(seed, users, items, k):
    # Whole numbers multiply exactly and tie often. Uneven lengths, and some of zero, let users leave the scan early.
    rng, width = np.random.default_rng(seed), 1 + seed % 9
    user, item = (
        (rng.integers(-2, 3, (count, width)) * rng.geometric(0.3, (count, 1))).astype(np.float32)
        for count in (users, items)
    )
    barred = np.flatnonzero(rng.random(items) < rng.choice([0, 0.3, 1]))
    owner, had = rng.permutation(np.argwhere(rng.random((users, items)) < rng.random())).T
    scores = user @ item.T
    scores[:, barred] = scores[owner, had] = -np.inf
    best, kept = Catalogue(item, barred).top_k(user, k, owner, had)
    assert best.tolist() == sorted_top_k(scores, k).tolist()
    assert kept.tolist() == (-np.sort(-scores)[:, :k]).tolist()


@pytest.mark.parametrize("side", [0, 1])
@pytest.mark.parametrize("value", [np.nan, np.inf, 1e30])
def test_vectors_of_a_diverged_model_are_refused(side, value):
    vectors, nothing = np.ones((2, 5, 3), np.float32), np.array([], int)
    vectors[side, 2, 1] = value
    with pytest.raises(EgcfError, match="not numbers"):
        Catalogue(vectors[0], nothing).top_k(vectors[1], 2, nothing, nothing)


def test_a_short_job_never_loads_numba():
    job = "import sys, numpy; from egcf.ranking.topk import top_k; top_k(numpy.eye(1000), 3); print(*sys.modules)"
    assert "numba" not in subprocess.check_output([sys.executable, "-c", job], text=True).split()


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


@pytest.mark.parametrize("layer", ["workqueue", "default"])
def test_ranking_works_from_two_threads_and_in_a_forked_child(layer):
    program = """
import os, numpy as np
from concurrent.futures import ThreadPoolExecutor
from egcf.ranking import kernels, topk
scores = np.random.default_rng(0).random((2000, 2000), np.float32)
kernels.scan_top_k(scores, best := np.empty((2000, 3), np.int64))
assert all((each == best).all() for each in ThreadPoolExecutor(2).map(topk.top_k, [scores] * 40, [3] * 40))
if not os.fork():
    os._exit(int((topk.top_k(scores, 3) != best).any()))
assert os.wait()[1] == 0
"""
    environment = os.environ | {"NUMBA_THREADING_LAYER": layer, "NUMBA_NUM_THREADS": "2"}
    subprocess.run([sys.executable, "-c", program], check=True, env=environment)


@pytest.mark.parametrize("scaled", [False, True])
def test_the_kernel_adds_what_scipy_multiplies(scaled):
    rng = np.random.default_rng(0)
    left, right = (
        random_array(shape, density=0.1, format="csr", dtype="f4", rng=rng) for shape in [(50, 30), (30, 40)]
    )
    scores, factor = rng.random((50, 40), np.float32), rng.random(40, np.float32) if scaled else None
    expected = scores + (left @ right).toarray() * (factor if scaled else 1)
    add_product((left.indptr, left.indices, left.data), right, factor, scores)
    np.testing.assert_allclose(scores, expected, rtol=1e-5)
