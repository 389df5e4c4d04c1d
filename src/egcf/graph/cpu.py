"""The functions of `reference` on fused Numba kernels, each with a hand-written backward."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

from egcf.graph import kernels
from egcf.graph.graph import Gate, Graph
from egcf.simd import empty, rows


def plain_hops(graph: Graph, e: Tensor, weights: Sequence[float]) -> Tensor:
    return _PlainHops.apply(graph, e, weights)


def gated_hops(graph: Graph, x: Tensor, p: Tensor, weights: Sequence[float], gate: Gate) -> Tensor:
    return _GatedHops.apply(graph, x, p, weights, gate)


def gated_layers(graph: Graph, x: Tensor, p: Tensor, hops: int, gate: Gate) -> Tensor:
    """Without gradients."""
    return torch.cat([x.detach()[None], torch.from_numpy(_GatedPass(graph, _array(x), _array(p), hops, gate).later)])


def pair_scores(z: Tensor, left: Tensor, right: Tensor) -> Tensor:
    return _PairScores.apply(z, left, right)


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().contiguous().numpy()


def _shares(cost: np.ndarray) -> np.ndarray:
    """Cuts the nodes into one run for each thread, given their running cost."""
    return np.searchsorted(cost, np.linspace(0, cost[-1], numba.get_num_threads() + 1))


def _slots(graph: Graph) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return _shares(graph.start + 2 * np.arange(graph.nodes + 1)), graph.start, graph.neighbour


def _polynomial(graph: Graph, x: np.ndarray, weights: Sequence[float]) -> Tensor:
    """`Σ_l weights[l] Âˡ x` by Horner's rule, which keeps no layers."""
    slots, out, spare = _slots(graph), empty(*x.shape), empty(*x.shape)
    torch.mul(torch.from_numpy(x), weights[-1], out=torch.from_numpy(out))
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
    """One forward pass through both branches, holding what its backward pass needs. `later` is layers 1 to L."""

    def __init__(self, graph: Graph, x: np.ndarray, p: np.ndarray, hops: int, gate: Gate) -> None:
        self.graph, self.p, self.branch, self.slots = graph, rows(p), gate.branch, _slots(graph)
        self.loop = graph.inverse_degree * np.float32(gate.self_loops)
        self.later = empty(hops, *x.shape)
        self.layers = [rows(x), *rows(self.later)]
        self.cosine, self.gated, self.slope = empty(3, hops, graph.edges)
        self.inverse_norm = empty(hops, graph.edges, 2)
        n = graph.weight[: graph.edges]
        for hop, (below, above) in enumerate(pairwise(self.layers)):
            cosine = self.cosine[hop]
            kernels.gate_cosines(graph.user, graph.item, self.p, below[gate.branch], cosine, self.inverse_norm[hop])
            self.gated[hop], self.slope[hop] = (n * part for part in gate.open(cosine))
            kernels.spread_both(*self._matrices(hop), below, above)

    def _matrices(self, hop: int) -> tuple[np.ndarray, ...]:
        return *self.slots, self.graph.edge, self.graph.weight, self.gated[hop], self.loop

    def final(self, weights: Sequence[float]) -> np.ndarray:
        """The weighted sum of the layers. It takes the place of the last, which the backward pass does not need."""
        later = rows(self.later).reshape(len(self.later), -1)
        kernels.weighted_sum(np.array(weights, np.float32), self.layers[0].ravel(), later, later[-1])
        return self.later[-1]

    def backward(self, d_final: np.ndarray, weights: Sequence[float]) -> tuple[np.ndarray, np.ndarray]:
        graph, hops, ends = self.graph, len(self.later), (self.graph.user, self.graph.item)
        pull, d_p = empty(hops, graph.edges, 3), empty(graph.edges, d_final.shape[-1])
        # The last layer's gradient is a multiple of `d_final`, and is never written out.
        gains, d_above = np.array([1] * (hops - 1) + [weights[-1]], np.float32), rows(d_final)
        buffers = empty(*d_final.shape), empty(*d_final.shape)
        for hop in reversed(range(hops)):
            saved, below = (self.slope[hop], self.cosine[hop], self.inverse_norm[hop]), self.layers[hop]
            kernels.gate_backward(*ends, *saved, below[1], d_above[1], pull[hop])
            gates = pull[hop], self.p, below[self.branch], self.branch
            gradients = gains[hop], d_above, weights[hop], rows(d_final), rows(buffers[hop % 2])
            kernels.spread_both_backward(*self._matrices(hop), *gates, *gradients)
            d_above = gradients[-1]
        read = self.layers[0][self.branch], rows(self.later)[:, self.branch]
        kernels.pull_edges(*ends, gains, pull, self.p, *read, rows(d_p))
        return buffers[0], d_p


class _GatedHops(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, graph: Graph, x: Tensor, p: Tensor, weights: Sequence[float], gate: Gate) -> Tensor:
        ctx.weights, ctx.done = weights, _GatedPass(graph, _array(x), _array(p), len(weights) - 1, gate)
        return torch.from_numpy(ctx.done.final(weights))

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> Any:
        d_x, d_p = ctx.done.backward(_array(d_out), ctx.weights)
        del ctx.done
        return None, torch.from_numpy(d_x), torch.from_numpy(d_p), None, None


class _PairScores(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, z: Tensor, left: Tensor, right: Tensor) -> Tensor:
        ctx.save_for_backward(z, left, right)
        out = empty(len(left))
        kernels.dot_pairs(rows(_array(z)), _array(left), _array(right), out)
        return torch.from_numpy(out)

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> Any:
        z, left, right = map(_array, ctx.saved_tensors)
        uses = np.bincount(left, minlength=z.shape[1]) + np.bincount(right, minlength=z.shape[1])
        d_z, shares = empty(*z.shape), _shares(np.append(0, np.cumsum(uses + 1)))
        kernels.dot_pairs_backward(shares, rows(z), left, right, _array(d_out), rows(d_z))
        return torch.from_numpy(d_z), None, None
