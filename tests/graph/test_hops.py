import itertools
import os
import weakref
from importlib.util import find_spec

import numba
import numpy as np
import pytest
import torch

from egcf.graph import cpu, reference
from egcf.graph.device import on_device
from egcf.graph.graph import Gate, Graph, hop_weights
from egcf.reviews.reviews import Reviews
from egcf.reviews.strings import Strings, Vocabulary
from egcf.training import projection

if find_spec("triton"):
    from egcf.graph import cuda, launches
else:
    cuda = launches = None

needs_triton = pytest.mark.skipif(cuda is None, reason="needs Triton")
INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"
GATES = [
    Gate(*values)
    for values in itertools.product(["cosine", "clamp", "sigmoid"], ["plain", "correcting"], [0, 0.4, 1], [False, True])
]


def graph_of(linked):
    user, item = np.nonzero(linked)
    users, items = (Vocabulary.of(map(str, range(count))) for count in linked.shape)
    blank = np.full(len(user), np.nan)
    return Graph.of(Reviews(users, items, user, item, blank, blank, Strings.blank(len(user))))


def case_of(seed, hub=1500):
    """A graph with isolated nodes and one huge hub, and vectors of which some are zero."""
    rng = np.random.default_rng(seed)
    linked = rng.random((rng.choice([3, 40, hub]), rng.integers(3, 21))) < rng.uniform(0, 0.3)
    linked[:, 0] = True
    linked[-1], linked[:, -1] = False, False
    graph, width = graph_of(linked.T if rng.integers(2) else linked), rng.choice([5, 64])
    x, p, d = (rng.normal(size=(*shape, width)) for shape in [(2, graph.nodes), (graph.edges,), (2, graph.nodes)])
    x[:, rng.random(graph.nodes) < 0.15], p[rng.random(graph.edges) < 0.15] = 0, 0
    return graph, x, p, d, hop_weights(int(rng.integers(1, 5)), rng.choice(["mean", "harmonic"]))


def cases(hops, count, first=0):
    """Triton's interpreter is slow, so it gets fewer and smaller ones."""
    if hops is cuda and INTERPRETED:
        return [case_of(first + n, hub=150) for n in range(count // 8)]
    return [case_of(first + n) for n in range(count)]


@pytest.fixture(params=[cpu, pytest.param(cuda, marks=needs_triton)], ids=["numba", "triton"])
def hops(request, monkeypatch):
    if request.param is cuda and INTERPRETED:  # It takes as long over a small block as over a large one.
        monkeypatch.setattr(launches, "TILE", 2**16)
        monkeypatch.setattr(launches, "STEP", 32)
    return request.param


def device_of(hops):
    return "cuda" if hops is cuda and not INTERPRETED else "cpu"


def run(call, hops, dtype, d, *arrays):
    inputs = [torch.tensor(array, dtype=dtype, device=device_of(hops), requires_grad=True) for array in arrays]
    out = call(hops, *inputs)
    out.backward(out.new_tensor(d))
    return [tensor.detach().cpu().double().numpy() for tensor in (out, *(each.grad for each in inputs))]


def assert_same(call, hops, d, *arrays):
    """Row by row, since the gradient at a zero vector is some 1e8 times the others.

    Where such terms cancel, float32 itself falls short, which the reference's own rounding error measures.
    """
    runs = (hops, torch.float32), (reference, torch.float32), (reference, torch.float64)
    for fused, rounded, exact in zip(*(run(call, *how, d, *arrays) for how in runs), strict=True):
        size, rounding, error = (np.abs(x).max(axis=-1) for x in (exact, rounded - exact, fused - exact))
        assert (error <= 2e-4 * (0.1 + size) + 10 * rounding).all()


def gated(graph, weights, gate):
    return lambda hops, x, p: hops.gated_hops(graph, x, p, weights, gate)


def plain(graph, weights):
    return lambda hops, e: hops.plain_hops(graph, e, weights)


def pairs(*ends):
    return lambda hops, z: hops.pair_scores(z, *(torch.tensor(end, device=z.device).long() for end in ends))


@pytest.mark.parametrize("gate", GATES, ids=lambda gate: "-".join(map(str, vars(gate).values())))
def test_gated_kernels_equal_the_reference_in_values_and_gradients(hops, gate):
    for graph, x, p, d, weights in cases(hops, 8, first=8 * GATES.index(gate)):
        # A gate that reads the gated branch gains 1e8 a hop at zero vectors, and four hops can overflow float32.
        assert_same(gated(graph, weights[:4] if gate.branch else weights, gate), hops, d, x, p)


def test_plain_kernels_equal_the_reference(hops):
    for graph, x, _, d, weights in cases(hops, 40):
        assert_same(plain(graph, weights), hops, d[0], x[0])


def test_pair_scores_equal_the_reference(hops):
    for graph, x, p, _, _ in cases(hops, 40):
        assert_same(pairs(graph.user, graph.item), hops, p[:, 0], x)


def test_the_layers_equal_the_reference(hops):
    graph, *arrays, _, _ = case_of(1, hub=150)
    fused, exact = (
        each.gated_layers(graph, *(torch.tensor(a).float().to(device_of(each)) for a in arrays), 2, Gate())
        for each in (hops, reference)
    )
    np.testing.assert_allclose(fused.cpu(), exact, atol=1e-4)


@needs_triton
def test_triton_kernels_share_a_hub_among_programs_of_their_real_size():
    rng = np.random.default_rng(0)
    graph = graph_of(np.column_stack([np.ones(launches.PIECE + 5), rng.random(launches.PIECE + 5) < 0.2]))
    x, p, d = (rng.normal(size=(*shape, 12)) for shape in [(2, graph.nodes), (graph.edges,), (2, graph.nodes)])
    assert_same(gated(graph, (1, 0.5), Gate(self_loops=True)), cuda, d, x, p)
    assert_same(plain(graph, (1, 0.5)), cuda, d[0], x[0])


def test_the_thread_count_changes_no_bit():
    for graph, x, p, d, weights in cases(cpu, 5):
        results = []
        for threads in (1, numba.config.NUMBA_NUM_THREADS):
            numba.set_num_threads(threads)
            results.append(run(gated(graph, weights, Gate()), cpu, torch.float32, d, x, p))
        assert all(map(np.array_equal, *results))


def test_a_graph_is_copied_to_a_device_once_and_is_not_kept_alive():
    graph, device = case_of(0)[0], torch.device("meta")
    first = on_device(graph, device)
    assert first.neighbour.device == device
    assert on_device(graph, device) is first
    copy = weakref.ref(first)
    del graph, first
    assert copy() is None


@pytest.mark.parametrize("hops", [cpu, reference, pytest.param(cuda, marks=needs_triton)])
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
    x, p = (torch.tensor(values, device=device_of(hops)) for values in ([e, c], p))
    out = hops.gated_hops(graph, x, p, (1, 0.5), Gate("clamp")).cpu()
    np.testing.assert_allclose(out, expected, rtol=1e-6)

    # The authors' gate reads c: cos((1, 0), (0, 4)) = 0 and cos((1, 0), (4, 4)) = 1/√2. The user has degree 2.
    first, second = 0.5, 1 / (1 + np.exp(-(0.5**0.5)))
    out = hops.gated_hops(graph, x, p, (1, 0.5), Gate("sigmoid", "correcting", 1, True)).cpu()
    user = [1 + 0.25 + 4 * second * half_n, (2 * first + 4 * second) * half_n]
    np.testing.assert_allclose(out[1], [user, [first * half_n, 3], [6 + second * half_n, 6]], rtol=1e-6)


@pytest.mark.parametrize("slope", [0.01, 1.0])
def test_narrow_edge_vectors_give_the_values_and_gradients_of_wide_ones(slope, monkeypatch):
    monkeypatch.setattr(projection, "_ROWS_A_BLOCK", 100)
    rng = np.random.default_rng(0)
    graph = graph_of(rng.random((60, 40)) < 0.2)
    r = torch.tensor(rng.normal(size=(graph.edges, 7)), dtype=torch.float16)
    d, *arrays = (rng.normal(size=shape) for shape in [(2, 100, 24), (2, 100, 24), (7, 24), (1, 24)])

    def through(project):
        return lambda hops, x, *line: hops.gated_hops(
            graph, x, project(r, *line, slope), (1, 0.5, 0.3), Gate("sigmoid")
        )

    narrow = run(through(projection.NarrowProjection.apply), cpu, torch.float32, d, *arrays)
    for ours, wide in zip(narrow, run(through(projection.project), reference, torch.float32, d, *arrays), strict=True):
        assert 0 < np.linalg.norm(ours - wide) < 0.01 * np.linalg.norm(wide)
