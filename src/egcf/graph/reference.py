"""The hops in plain PyTorch, written as the equations are. The kernels of `cpu` and `cuda` must equal these."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from egcf.graph.device import constants, on_device
from egcf.graph.graph import MIN_NORM, Gate, Graph


def plain_hops(graph: Graph, e: Tensor, weights: Sequence[float]) -> Tensor:
    """`Σ_l weights[l] Âˡ e`, for `e` of nodes × width."""
    final = weights[0] * e
    for weight in weights[1:]:
        e = _whole(graph, _spread(graph, e))
        final = final + weight * e
    return final


def gated_hops(graph: Graph, x: Tensor, p: Tensor, weights: Sequence[float], gate: Gate) -> Tensor:
    """Both branches of EGCF. `x` and the result are branches (e, c) × nodes × width; `p` is edges × width."""
    layers = gated_layers(graph, x, p, len(weights) - 1, gate)
    return torch.tensordot(constants(tuple(weights), x.device, x.dtype), layers, dims=1)


def gated_layers(graph: Graph, x: Tensor, p: Tensor, hops: int, gate: Gate) -> Tensor:
    """`(eˡ, cˡ)` for `l` from 0 to `hops`: layers × branches × nodes × width."""
    there = on_device(graph, x.device)
    user, item, inverse_degree = there.user, there.item, there.inverse_degree[:, None]
    e, c = x
    layers = [e, c]
    for _ in range(hops):
        read = e if gate.reads == "plain" else c
        g = _cosine(read.index_select(0, user) * p, read.index_select(0, item) * p)
        if gate.shape == "clamp":
            g = torch.relu(g)
        elif gate.shape == "sigmoid":
            g = torch.sigmoid(g)
        g = 1 - gate.strength + gate.strength * g
        own = inverse_degree * c if gate.self_loops else 0
        e, c = _whole(graph, _spread(graph, e)), _whole(graph, _spread(graph, c, g) + own)
        layers += [e, c]
    return torch.stack(layers).view(hops + 1, *x.shape)


def pair_scores(z: Tensor, left: Tensor, right: Tensor) -> Tensor:
    """`Σ_b z[b, left]·z[b, right]`, for `z` of branches × nodes × width and two lists of nodes."""
    return (z.index_select(1, left) * z.index_select(1, right)).sum((0, 2))


def _cosine(a: Tensor, b: Tensor) -> Tensor:
    return (a * b).sum(1) / (a.norm(dim=1).clamp(min=MIN_NORM) * b.norm(dim=1).clamp(min=MIN_NORM))


def _spread(graph: Graph, x: Tensor, g: Tensor | None = None) -> Tensor:
    """Each node's `Σ_neighbours n g x`, with one `g` an edge."""
    there = on_device(graph, x.device)
    user, item, n = there.user, there.item, there.weight[: graph.edges]
    weight = (n if g is None else n * g)[:, None]
    into_users = torch.zeros_like(x).index_add_(0, user, weight * x.index_select(0, item))
    return into_users.index_add_(0, item, weight * x.index_select(0, user))


def _whole(graph: Graph, x: Tensor) -> Tensor:
    return x if graph.team.size == 1 else _AllReduce.apply(graph, x)


class _AllReduce(torch.autograd.Function):
    """Adds up the members' parts of the items' rows, and of their gradients."""

    @staticmethod
    def forward(ctx: Any, graph: Graph, x: Tensor) -> Tensor:
        ctx.graph = graph
        graph.add_up_items(x := x.clone(memory_format=torch.contiguous_format))
        return x

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> Any:
        return None, _whole(ctx.graph, d_out)
