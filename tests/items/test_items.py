import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array

from egcf.items.neighbours import dense_strongest, strongest
from egcf.items.profiles import Profiles
from egcf.items.ridge import dense_local_ridges, local_ridges, ridge
from egcf.items.sequences import sequences
from egcf.text.encoders import NoText
from egcf.text.lexicon import Lexicon
from egcf.text.said import Said


@st.composite
def binary_matrices(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    return (rng.random((draw(st.integers(1, 60)), draw(st.integers(1, 40)))) < draw(st.floats(0, 0.5))).astype("f4")


@settings(max_examples=40)
@given(binary_matrices(), st.integers(1, 50), st.sampled_from([0, 10]))
def test_the_neighbour_kernel_equals_the_dense_reference(rows, count, shrink):
    norm, sparse = np.sqrt(rows.sum(axis=0, dtype=float) + 1), csr_array(rows)
    found = strongest(sparse.T, sparse, norm, count, shrink).matrix().toarray()
    np.testing.assert_array_equal(found, dense_strongest(rows.T @ rows, norm, count, shrink))


@settings(max_examples=40)
@given(binary_matrices(), st.integers(1, 50))
def test_the_ridge_kernel_equals_the_dense_reference(rows, count):
    gram = rows.T @ rows
    diagonal = np.diag(gram) + 10
    np.fill_diagonal(gram, 0)
    found = local_ridges(csr_array(gram), diagonal, count)
    np.testing.assert_allclose(found.matrix().toarray(), dense_local_ridges(gram, diagonal, found.column), atol=1e-5)


def test_a_block_that_pruning_left_indefinite_still_gives_small_weights():
    gram = np.array([[0, 9, 9, 9], [9, 0, 9, 9], [9, 9, 0, 0], [9, 9, 0, 0]], np.float32)
    assert np.abs(local_ridges(csr_array(gram), np.full(4, 9.5, np.float32)).value).max() < 2


def test_each_column_of_the_closed_form_is_a_ridge_regression_on_the_other_items():
    rows = (np.random.default_rng(0).random((50, 8)) < 0.4).astype(float)
    weights, others = ridge(rows.T @ rows, 3), rows[:, 1:]
    assert not np.diag(weights).any()
    expected = np.linalg.solve(others.T @ others + 3 * np.eye(7), others.T @ rows[:, 0])
    np.testing.assert_allclose(weights[1:, 0], expected, atol=1e-6)


def test_sequences_by_hand(reviews_of):
    rows = [("u", "a", 0), ("u", "b", 1), ("u", "c", 2), ("v", "d", 5), ("v", "e", 5)]
    together, following = sequences(reviews_of([(u, i, 1_600_000_000 + t) for u, i, t in rows], "timestamp"))
    assert 6 * following.toarray()[:3, :3] == pytest.approx(np.array([[0, 0.6, 0.36], [0, 0, 0.6], [0, 0, 0]]))
    assert 6 * together.toarray()[3:, 3:] == pytest.approx(np.array([[0, 0.5**0.5], [0.5**0.5, 0]]))
    assert (following.nnz, together.nnz) == (3, 2)


def test_both_forms_of_likeness_find_items_of_the_same_category(shop, shop_items):
    profiles = Profiles.of(Said.of(shop, *Lexicon.fit(shop.text), *NoText.fit("none", shop, 0, 0)), None)
    category = np.array(list(shop_items.indexed_by(shop.items).fields["category"]))
    for likeness in (profiles.dense(), profiles.sparse(10)[0].toarray()):
        np.fill_diagonal(likeness, 0)
        assert np.mean(category[likeness.argmax(axis=1)] == category) > 0.9
