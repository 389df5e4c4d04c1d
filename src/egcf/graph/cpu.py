"""The functions of `reference` on fused Numba kernels, each with a hand-written backward."""

from collections.abc import Sequence
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

from egcf.graph import kernels
from egcf.graph.graph import Gate, Graph
from egcf.simd import rows


def plain_hops(graph: Graph, e: Tensor, weights: Sequence[float]) -> Tensor:
    return _PlainHops.apply(graph, e, weights)


def gated_hops(graph: Graph, x: Tensor, p: Tensor, weights: Sequence[float], gate: Gate) -> Tensor:
    return _GatedHops.apply(graph, x, p, weights, gate)


def gated_layers(graph: Graph, x: Tensor, p: Tensor, hops: int, gate: Gate) -> Tensor:
    """Without gradients."""
    return torch.from_numpy(_GatedPass(graph, _array(x), _array(p), hops, gate).layers).transpose(0, 1)


def pair_scores(z: Tensor, left: Tensor, right: Tensor) -> Tensor:
    return _PairScores.apply(z, left, right)


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().contiguous().numpy()


def _empty(*shape: int) -> np.ndarray:
    # PyTorch aligns to cache lines, where NumPy would leave half of all vector loads straddling two.
    return torch.empty(shape, dtype=torch.float32).numpy()


def _shares(cost: np.ndarray) -> np.ndarray:
    """Cuts the nodes into one run for each thread, given their running cost."""
    return np.searchsorted(cost, np.linspace(0, cost[-1], numba.get_num_threads() + 1))


def _slots(graph: Graph) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return _shares(graph.start + 2 * np.arange(graph.nodes + 1)), graph.start, graph.neighbour


def _polynomial(graph: Graph, x: np.ndarray, weights: Sequence[float]) -> Tensor:
    """`Σ_l weights[l] Âˡ x` by Horner's rule, which keeps no layers."""
    slots, out, spare = _slots(graph), _empty(*x.shape), _empty(*x.shape)
    kernels.weighted_sum(np.array(weights[-1:], np.float32), rows(x[None]), rows(out))
    for weight in reversed(weights[:-1]):
        kernels.spread(*slots, graph.weight, rows(out), weight, rows(x), rows(spare))
        out, spare = spare, out
    return torch.from_numpy(out)


class _PlainHops(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, graph: Graph, e: Tensor, weights: Sequence[float]) -> Tensor:
        ctx.graph, ctx.weights = graph, weights
        return _polynomial(graph, _array(e), weights)

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> Any:
        return None, _polynomial(ctx.graph, _array(d_out), ctx.weights), None  # Â is symmetric.


class _GatedPass:
    """One forward pass through both branches, holding what its backward pass needs."""

    def __init__(self, graph: Graph, x: np.ndarray, p: np.ndarray, hops: int, gate: Gate) -> None:
        self.graph, self.p, self.gate, self.slots = graph, rows(p), gate, _slots(graph)
        self.loop = graph.inverse_degree * np.float32(gate.self_loops)
        self.layers = _empty(2, hops + 1, *x.shape[1:])
        self.cosine, self.gated, self.slope = _empty(3, hops, graph.edges)
        self.inverse_norm = _empty(hops, graph.edges, 2)
        torch.from_numpy(self.layers)[:, 0] = torch.from_numpy(x)
        layers, n = rows(self.layers), graph.weight[: graph.edges]
        for hop in range(hops):
            read, cosine = layers[gate.branch, hop], self.cosine[hop]
            kernels.gate_cosines(graph.user, graph.item, self.p, read, cosine, self.inverse_norm[hop])
            self.gated[hop], self.slope[hop] = (n * part for part in gate.open(cosine))
            self._spread(hop, layers[:, hop], 0.0, layers[:, hop], layers[:, hop + 1])

    def _spread(self, hop: int, x: np.ndarray, scale: float, base: np.ndarray, out: np.ndarray) -> None:
        """Both branches' matrices are symmetric, so this carries values forward and gradients back."""
        graph, gated = self.graph, self.gated[hop]
        kernels.spread(*self.slots, graph.weight, x[0], scale, base[0], out[0])
        kernels.gated_spread(*self.slots, graph.edge, gated, self.loop, x[1], scale, base[1], out[1])

    def backward(self, d_out: np.ndarray, weights: Sequence[float]) -> tuple[np.ndarray, np.ndarray]:
        graph, hops, layers, branch = self.graph, len(self.gated), rows(self.layers), self.gate.branch
        d_x, d_below = _empty(*d_out.shape), _empty(*d_out.shape)
        pull, d_p = _empty(hops, graph.edges, 3), _empty(graph.edges, d_out.shape[-1])
        torch.mul(torch.from_numpy(d_out), weights[-1], out=torch.from_numpy(d_x))
        for hop in reversed(range(hops)):
            saved = self.slope[hop], self.cosine[hop], self.inverse_norm[hop]
            kernels.gate_backward(graph.user, graph.item, *saved, layers[1, hop], rows(d_x[1]), pull[hop])
            self._spread(hop, rows(d_x), weights[hop], rows(d_out), rows(d_below))
            read, d_read = layers[branch, hop], rows(d_below[branch])
            kernels.pull_nodes(*self.slots, graph.edge, pull[hop], self.p, read, d_read)
            d_x, d_below = d_below, d_x
        kernels.pull_edges(graph.user, graph.item, pull, self.p, layers[branch], rows(d_p))
        return d_x, d_p


class _GatedHops(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, graph: Graph, x: Tensor, p: Tensor, weights: Sequence[float], gate: Gate) -> Tensor:
        ctx.weights, ctx.done = weights, _GatedPass(graph, _array(x), _array(p), len(weights) - 1, gate)
        out = _empty(*x.shape)
        for layers, branch in zip(rows(ctx.done.layers), rows(out), strict=True):
            kernels.weighted_sum(np.array(weights, np.float32), layers, branch)
        return torch.from_numpy(out)

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> Any:
        d_x, d_p = ctx.done.backward(_array(d_out), ctx.weights)
        del ctx.done  # The next pass reuses this memory while it is still in the cache.
        return None, torch.from_numpy(d_x), torch.from_numpy(d_p), None, None


class _PairScores(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, z: Tensor, left: Tensor, right: Tensor) -> Tensor:
        ctx.save_for_backward(z, left, right)
        out = _empty(len(left))
        kernels.dot_pairs(rows(_array(z)), _array(left), _array(right), out)
        return torch.from_numpy(out)

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> Any:
        z, left, right = map(_array, ctx.saved_tensors)
        uses = np.bincount(left, minlength=z.shape[1]) + np.bincount(right, minlength=z.shape[1])
        d_z, shares = _empty(*z.shape), _shares(np.append(0, np.cumsum(uses + 1)))
        kernels.dot_pairs_backward(shares, rows(z), left, right, _array(d_out), rows(d_z))
        return torch.from_numpy(d_z), None, None
