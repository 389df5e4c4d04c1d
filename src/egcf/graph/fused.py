"""The functions of `reference` as runs of fused kernels, each with a hand-written backward.

The order of the kernels and the buffers between them are the same on every device. A `Backend` supplies the kernels.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import pairwise
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from egcf.graph.graph import Array, Gate, Graph


class Backend(ABC):
    """`kernels` has the functions of `graph.kernels`, and `library` is that of its arrays: NumPy or PyTorch."""

    kernels: ModuleType
    library: ModuleType

    @abstractmethod
    def array(self, tensor: Tensor) -> Array:
        """Contiguous, and outside autograd."""

    @abstractmethod
    def empty(self, *shape: int) -> Array:
        """Of float32."""

    @abstractmethod
    def constants(self, values: Sequence[float]) -> Array:
        """A few numbers as float32."""

    @abstractmethod
    def rows(self, table: Array) -> Array:
        """A table as the kernels take it."""

    @abstractmethod
    def layout(self, graph: Graph) -> tuple[Graph, tuple[Any, ...]]:
        """The graph in this backend's arrays, and the leading arguments of the kernels that sum over slots."""

    @abstractmethod
    def pair_gradient(self, z: Array, left: Array, right: Array, d_out: Array) -> Array:
        """The gradient of `z` in `pair_scores`."""


def gated_layers(on: Backend, graph: Graph, x: Tensor, p: Tensor, hops: int, gate: Gate) -> Tensor:
    later = _GatedPass(on, graph, on.array(x), on.array(p), hops, gate).later
    return torch.cat([x.detach()[None], torch.as_tensor(later)])


def _whole(on: Backend, graph: Graph, part: Array) -> Array:
    """A table with its items' rows added up over the team."""
    if graph.team.size == 1:
        return part
    whole = on.empty(*part.shape)
    whole[:] = part
    graph.add_up_items(whole)
    return whole


def _polynomial(on: Backend, graph: Graph, x: Array, part: Array, weights: Sequence[float]) -> Tensor:
    """This member's part of `Σ_l weights[l] Âˡ x`, from its `part` of `x`, by Horner's rule, which keeps no layers."""
    (graph, slots), above, gain = on.layout(graph), x, float(weights[-1])
    buffers = on.empty(*x.shape), on.empty(*x.shape)
    for hop, weight in enumerate(reversed(weights[:-1])):
        if hop:
            graph.add_up_items(above)
        out = buffers[hop % 2]
        on.kernels.spread(*slots, graph.weight, gain, on.rows(above), float(weight), on.rows(part), on.rows(out))
        above, gain = out, 1.0
    return torch.as_tensor(above if len(weights) > 1 else gain * part)


class PlainHops(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, on: Backend, graph: Graph, e: Tensor, weights: Sequence[float]) -> Tensor:
        ctx.on, ctx.graph, ctx.weights = on, graph, weights
        part = torch.cat([e[: graph.users], 0 * e[graph.users :]]) if graph.team.rank else e
        graph.add_up_items(out := _polynomial(on, graph, on.array(e), on.array(part), weights))
        return out

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> Any:
        on, graph, part = ctx.on, ctx.graph, ctx.on.array(d_out)
        return None, None, _polynomial(on, graph, _whole(on, graph, part), part, ctx.weights), None  # Â is symmetric.


class _GatedPass:
    """One forward pass through both branches, holding what its backward pass needs. `later` is layers 1 to L."""

    def __init__(self, on: Backend, graph: Graph, x: Array, p: Array, hops: int, gate: Gate) -> None:
        graph, self.slots = on.layout(graph)
        self.on, self.graph, self.p, self.branch = on, graph, on.rows(p), gate.branch
        self.loop = graph.inverse_degree * float(gate.self_loops)
        self.later = on.empty(hops, *x.shape)
        self.layers = [on.rows(x), *on.rows(self.later)]
        self.cosine, self.gated, self.slope = on.empty(3, hops, graph.edges)
        self.inverse_norm = on.empty(hops, graph.edges, 2)
        n = graph.weight[: graph.edges]
        for hop, (below, above) in enumerate(pairwise(self.layers)):
            cosine = self.cosine[hop]
            on.kernels.gate_cosines(graph.user, graph.item, self.p, below[gate.branch], cosine, self.inverse_norm[hop])
            self.gated[hop], self.slope[hop] = (n * part for part in gate.open(cosine, on.library))
            on.kernels.spread_both(*self._matrices(hop), below, above)
            graph.add_up_items(self.later[hop])

    def _matrices(self, hop: int) -> tuple[Array, ...]:
        return *self.slots, self.graph.edge, self.graph.weight, self.gated[hop], self.loop

    def final(self, weights: Sequence[float]) -> Array:
        """The weighted sum of the layers. It takes the place of the last, which the backward pass does not need."""
        later = self.on.rows(self.later).reshape(len(self.later), -1)
        self.on.kernels.weighted_sum(self.on.constants(weights), self.layers[0].ravel(), later, later[-1])
        return self.later[-1]

    def backward(self, d_final: Array, weights: Sequence[float], d_p: Array) -> Array:
        """Fills `d_p`, and returns the gradient of `x`. It can run once."""
        graph, hops, ends = self.graph, len(self.later), (self.graph.user, self.graph.item)
        kernels, empty, rows = self.on.kernels, self.on.empty, self.on.rows
        # The last layer's gradient is a multiple of `d_final`, and is never written out.
        pull, gains = empty(hops, graph.edges, 3), (1.0,) * (hops - 1) + (float(weights[-1]),)
        d_above, spare = _whole(self.on, graph, d_final), None
        for hop in reversed(range(hops)):
            saved, below = (self.slope[hop], self.cosine[hop], self.inverse_norm[hop]), self.layers[hop]
            kernels.gate_backward(*ends, *saved, below[1], rows(d_above)[1], pull[hop])
            out = empty(*d_final.shape) if spare is None else spare
            gates = pull[hop], self.p, below[self.branch], self.branch
            gradients = gains[hop], rows(d_above), float(weights[hop]), rows(d_final), rows(out)
            kernels.spread_both_backward(*self._matrices(hop), *gates, *gradients)
            d_above, spare = out, None if d_above is d_final else d_above
            if hop:
                graph.add_up_items(out)
        del spare, gradients, saved, self.slope, self.cosine, self.gated, self.inverse_norm  # Makes room for `d_p`.
        read = self.layers[0][self.branch], rows(self.later)[:, self.branch]
        kernels.pull_edges(*ends, self.on.constants(gains), pull, self.p, *read, rows(d_p))
        return d_above


class GatedHops(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, on: Backend, graph: Graph, x: Tensor, p: Tensor, weights: Sequence[float], gate: Gate
    ) -> Tensor:
        ctx.weights, ctx.done = weights, _GatedPass(on, graph, on.array(x), on.array(p), len(weights) - 1, gate)
        ctx.save_for_backward(p)
        return torch.as_tensor(ctx.done.final(weights))

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> Any:
        on, d_p = ctx.done.on, torch.empty_like(*ctx.saved_tensors, memory_format=torch.contiguous_format)
        d_x = ctx.done.backward(on.array(d_out), ctx.weights, on.array(d_p))
        del ctx.done
        return None, None, torch.as_tensor(d_x), d_p, None, None


class PairScores(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, on: Backend, z: Tensor, left: Tensor, right: Tensor) -> Tensor:
        ctx.on, out = on, on.empty(len(left))
        ctx.save_for_backward(z, left, right)
        on.kernels.dot_pairs(on.rows(on.array(z)), on.array(left), on.array(right), out)
        return torch.as_tensor(out)

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> Any:
        d_z = ctx.on.pair_gradient(*map(ctx.on.array, (*ctx.saved_tensors, d_out)))
        return None, torch.as_tensor(d_z), None, None
