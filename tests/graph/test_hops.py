import itertools
from functools import partial

import numba
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from egcf.graph import cpu, reference
from egcf.graph.graph import Gate, Graph, hop_weights
from egcf.reviews.reviews import Reviews
from egcf.reviews.strings import Strings, Vocabulary

GATES = [
    Gate(*values)
    for values in itertools.product(["cosine", "clamp", "sigmoid"], ["plain", "correcting"], [0, 0.4, 1], [False, True])
]


def graph_of(linked):
    user, item = np.nonzero(linked)
    users, items = (Vocabulary.of(map(str, range(count))) for count in linked.shape)
    blank = np.full(len(user), np.nan)
    return Graph.of(Reviews(users, items, user, item, blank, blank, Strings.blank(len(user))))


@st.composite
def cases(draw):
    """A graph with isolated nodes and one huge hub, and vectors of which some are zero."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    linked = rng.random((draw(st.sampled_from([3, 40, 1500])), draw(st.integers(3, 20)))) < draw(st.floats(0, 0.3))
    linked[:, 0] = True
    linked[-1], linked[:, -1] = False, False
    graph = graph_of(linked.T if draw(st.booleans()) else linked)
    width = draw(st.sampled_from([5, 64]))
    x, p, d = (rng.normal(size=(*shape, width)) for shape in [(2, graph.nodes), (graph.edges,), (2, graph.nodes)])
    x[:, rng.random(graph.nodes) < 0.15], p[rng.random(graph.edges) < 0.15] = 0, 0
    return graph, x, p, d, hop_weights(draw(st.integers(1, 4)), draw(st.sampled_from(["mean", "harmonic"])))


def run(function, dtype, d, *arrays):
    inputs = [torch.tensor(array, dtype=dtype, requires_grad=True) for array in arrays]
    out = function(*inputs)
    out.backward(torch.tensor(d, dtype=dtype))
    return [tensor.detach().double().numpy() for tensor in (out, *(each.grad for each in inputs))]


def assert_same(call, d, *arrays):
    """Row by row, since the gradient at a zero vector is some 1e8 times the others.

    Where such terms cancel, float32 itself falls short, which the reference's own rounding error measures.
    """
    runs = (cpu, torch.float32), (reference, torch.float32), (reference, torch.float64)
    results = [run(partial(call, hops), dtype, d, *arrays) for hops, dtype in runs]
    for fused, rounded, exact in zip(*results, strict=True):
        size, rounding, error = (np.abs(x).max(axis=-1) for x in (exact, rounded - exact, fused - exact))
        assert (error <= 2e-4 * (0.1 + size) + 10 * rounding).all()


@pytest.mark.parametrize("gate", GATES, ids=lambda gate: "-".join(map(str, vars(gate).values())))
@settings(max_examples=8)
@given(cases())
def test_gated_kernels_equal_the_reference_in_values_and_gradients(gate, case):
    graph, x, p, d, weights = case
    assert_same(lambda hops, x, p: hops.gated_hops(graph, x, p, weights, gate), d, x, p)


@settings(max_examples=25)
@given(cases())
def test_plain_kernels_equal_the_reference(case):
    graph, x, _, d, weights = case
    assert_same(lambda hops, e: hops.plain_hops(graph, e, weights), d[0], x[0])


@settings(max_examples=25)
@given(cases())
def test_pair_scores_equal_the_reference(case):
    graph, x, p, _, _ = case
    ends = torch.tensor(graph.user).long(), torch.tensor(graph.item).long()
    assert_same(lambda hops, z: hops.pair_scores(z, *ends), p[:, 0], x)


@settings(max_examples=5)
@given(cases())
def test_the_thread_count_changes_no_bit(case):
    graph, x, p, d, weights = case
    results = []
    for threads in (1, numba.config.NUMBA_NUM_THREADS):
        numba.set_num_threads(threads)
        results.append(run(lambda x, p: cpu.gated_hops(graph, x, p, weights, Gate()), torch.float32, d, x, p))
    assert all(map(np.array_equal, *results))


@pytest.mark.parametrize("hops", [cpu, reference])
def test_one_hop_by_hand(hops):
    # One user with two items, so n = 1/√2 on both edges.
    graph = graph_of(np.array([[True, True]]))
    e = [[1.0, 1.0], [3.0, 2.0], [-1.0, 0.0]]
    c = [[1.0, 0.0], [0.0, 2.0], [4.0, 4.0]]
    p = [[1.0, 2.0], [1.0, 1.0]]
    # First edge: cos((1, 2), (3, 4)) = 11 / (5√5). Second: cos((1, 1), (−1, 0)) < 0, which clamps to 0.
    g, half_n = 11 / (5 * 5**0.5), 0.5 / 2**0.5
    expected = [
        [[1 + 2 * half_n, 1 + 2 * half_n], [3 + half_n, 2 + half_n], [-1 + half_n, half_n]],
        [[1, 2 * g * half_n], [g * half_n, 2], [4, 4]],
    ]
    out = hops.gated_hops(graph, torch.tensor([e, c]), torch.tensor(p), (1, 0.5), Gate("clamp"))
    np.testing.assert_allclose(out, expected, rtol=1e-6)

    # The authors' gate reads c: cos((1, 0), (0, 4)) = 0 and cos((1, 0), (4, 4)) = 1/√2. The user has degree 2.
    first, second = 0.5, 1 / (1 + np.exp(-(0.5**0.5)))
    out = hops.gated_hops(
        graph, torch.tensor([e, c]), torch.tensor(p), (1, 0.5), Gate("sigmoid", "correcting", 1, True)
    )
    user = [1 + 0.25 + 4 * second * half_n, (2 * first + 4 * second) * half_n]
    np.testing.assert_allclose(out[1], [user, [first * half_n, 3], [6 + second * half_n, 6]], rtol=1e-6)
