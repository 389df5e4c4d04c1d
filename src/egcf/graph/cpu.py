"""The functions of `reference` on Numba kernels."""

from collections.abc import Sequence

import numba
import numpy as np
from torch import Tensor

from egcf.graph import fused, kernels
from egcf.graph.graph import Gate, Graph
from egcf.simd import empty, rows


def plain_hops(graph: Graph, e: Tensor, weights: Sequence[float]) -> Tensor:
    return fused.PlainHops.apply(_Numba(), graph, e, weights)


def gated_hops(graph: Graph, x: Tensor, p: Tensor, weights: Sequence[float], gate: Gate) -> Tensor:
    return fused.GatedHops.apply(_Numba(), graph, x, p, weights, gate)


def gated_layers(graph: Graph, x: Tensor, p: Tensor, hops: int, gate: Gate) -> Tensor:
    """Without gradients."""
    return fused.gated_layers(_Numba(), graph, x, p, hops, gate)


def pair_scores(z: Tensor, left: Tensor, right: Tensor) -> Tensor:
    return fused.PairScores.apply(_Numba(), z, left, right)


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().contiguous().numpy()


def _shares(cost: np.ndarray) -> np.ndarray:
    """Cuts the nodes into one run for each thread, given their running cost."""
    return np.searchsorted(cost, np.linspace(0, cost[-1], numba.get_num_threads() + 1))


def _slots(graph: Graph) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return _shares(graph.start + 2 * np.arange(graph.nodes + 1)), graph.start, graph.neighbour


class _Numba(fused.Backend):
    kernels, library = kernels, np
    array, empty, rows = staticmethod(_array), staticmethod(empty), staticmethod(rows)

    def constants(self, values: Sequence[float]) -> np.ndarray:
        return np.array(values, np.float32)

    def layout(self, graph: Graph) -> tuple[Graph, tuple[np.ndarray, ...]]:
        return graph, _slots(graph)

    def pair_gradient(self, z: np.ndarray, left: np.ndarray, right: np.ndarray, d_out: np.ndarray) -> np.ndarray:
        uses = np.bincount(left, minlength=z.shape[1]) + np.bincount(right, minlength=z.shape[1])
        d_z, shares = empty(*z.shape), _shares(np.append(0, np.cumsum(uses + 1)))
        kernels.dot_pairs_backward(shares, rows(z), left, right, d_out, rows(d_z))
        return d_z
