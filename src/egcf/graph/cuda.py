"""The functions of `reference` on Triton kernels. They take float32 tensors."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from egcf.graph import fused, launches
from egcf.graph.device import constants, on_device
from egcf.graph.graph import Gate, Graph


def plain_hops(graph: Graph, e: Tensor, weights: Sequence[float]) -> Tensor:
    return fused.PlainHops.apply(_Triton(e.device), graph, e, weights)


def gated_hops(graph: Graph, x: Tensor, p: Tensor, weights: Sequence[float], gate: Gate) -> Tensor:
    return fused.GatedHops.apply(_Triton(x.device), graph, x, p, weights, gate)


def gated_layers(graph: Graph, x: Tensor, p: Tensor, hops: int, gate: Gate) -> Tensor:
    """Without gradients."""
    return fused.gated_layers(_Triton(x.device), graph, x, p, hops, gate)


def pair_scores(z: Tensor, left: Tensor, right: Tensor) -> Tensor:
    return fused.PairScores.apply(_Triton(z.device), z, left, right)


class _Triton(fused.Backend):
    kernels, library = launches, torch

    def __init__(self, device: torch.device) -> None:
        self.device = device

    def array(self, tensor: Tensor) -> Tensor:
        return tensor.detach().contiguous()

    def empty(self, *shape: int) -> Tensor:
        return torch.empty(shape, dtype=torch.float32, device=self.device)

    def constants(self, values: Sequence[float]) -> Tensor:
        return constants(tuple(values), self.device)

    def rows(self, table: Tensor) -> Tensor:
        return table

    def layout(self, graph: Graph) -> tuple[Graph, tuple[Any, ...]]:
        there = on_device(graph, self.device)
        return there, (launches.pieces_of(graph, self.device), there.neighbour)

    def pair_gradient(self, z: Tensor, left: Tensor, right: Tensor, d_out: Tensor) -> Tensor:
        d_z = torch.zeros_like(z)
        launches.dot_pairs_backward(z, left, right, d_out, d_z)
        return d_z
