"""The functions of `reference` on Numba kernels."""

from collections.abc import Sequence

import numba
import numpy as np
import torch
from torch import Tensor

from egcf.graph import fused, kernels
from egcf.graph.device import once_a_graph
from egcf.graph.graph import Gate, Graph
from egcf.simd import empty, rows

_RUNS_A_THREAD = 16


def plain_hops(graph: Graph, e: Tensor, weights: Sequence[float]) -> Tensor:
    return fused.PlainHops.apply(_Numba(), graph, e, weights)


def gated_hops(graph: Graph, x: Tensor, p: Tensor, weights: Sequence[float], gate: Gate) -> Tensor:
    """`p` may be of bfloat16."""
    return fused.GatedHops.apply(_Numba(), graph, x, p, weights, gate)


def gated_layers(graph: Graph, x: Tensor, p: Tensor, hops: int, gate: Gate) -> Tensor:
    """Without gradients."""
    return fused.gated_layers(_Numba(), graph, x, p, hops, gate)


def pair_scores(z: Tensor, left: Tensor, right: Tensor) -> Tensor:
    return fused.PairScores.apply(_Numba(), z, left, right)


def _array(tensor: Tensor) -> np.ndarray:
    tensor = tensor.detach().contiguous()
    return (tensor.view(torch.int16) if tensor.dtype == torch.bfloat16 else tensor).numpy()


def _runs(cost: np.ndarray, count: int) -> np.ndarray:
    """Cuts the nodes into so many runs of equal cost: a start and an end for each."""
    running = np.append(0, np.cumsum(cost))
    cuts = np.searchsorted(running, np.arange(count + 1) * running[-1] // count)
    return np.column_stack([cuts[:-1], cuts[1:]])


@once_a_graph
def _shares(graph: Graph, threads: int) -> np.ndarray:
    """Runs of nodes, dealt out in turn, since a user's slot and an item's slot do not take the same time.

    Numba gives each thread an equal stretch of this list.
    """
    runs = _runs(np.diff(graph.start) + 2, threads * _RUNS_A_THREAD)
    return np.concatenate([runs[thread::threads] for thread in range(threads)])


class _Numba(fused.Backend):
    kernels, library = kernels, np
    array, empty, rows = staticmethod(_array), staticmethod(empty), staticmethod(rows)

    def constants(self, values: Sequence[float]) -> np.ndarray:
        return np.array(values, np.float32)

    def layout(self, graph: Graph) -> tuple[Graph, tuple[np.ndarray, ...]]:
        return graph, (_shares(graph, numba.get_num_threads()), graph.start, graph.neighbour)

    def pair_gradient(self, z: np.ndarray, left: np.ndarray, right: np.ndarray, d_out: np.ndarray) -> np.ndarray:
        uses = np.bincount(left, minlength=z.shape[1]) + np.bincount(right, minlength=z.shape[1])
        d_z, shares = empty(*z.shape), _runs(uses + 1, numba.get_num_threads())
        kernels.dot_pairs_backward(shares, rows(z), left, right, d_out, rows(d_z))
        return d_z
