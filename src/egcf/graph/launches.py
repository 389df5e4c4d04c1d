"""Launches each Triton kernel, from the arguments of its namesake in `kernels`."""

from typing import Any, NamedTuple

import numpy as np
import torch
import triton
from torch import Tensor

from egcf.graph import triton_kernels as kernels
from egcf.graph.device import once_a_graph
from egcf.graph.graph import Graph

# The floats that a program holds of one table at a time: eight for each of its 128 threads.
TILE = 1024
# The most slots that one program sums for a node, and how many of them it loads at a time.
PIECE, STEP = 64, 4


class Pieces(NamedTuple):
    """Every node's slots, cut so that a hub keeps no program busy for long.

    `table` has a row a piece: its node, first slot, number of slots, place among the node's pieces and their number.
    The longest come first, so a program's pieces are about as long as each other. `hubs` have several pieces.
    """

    table: Tensor
    hubs: Tensor


@once_a_graph
def pieces_of(graph: Graph, device: torch.device) -> Pieces:
    count = np.maximum(-(-np.diff(graph.start) // PIECE), 1)
    node = np.repeat(np.arange(graph.nodes), count)
    place = np.arange(len(node)) - (np.cumsum(count) - count)[node]
    first = graph.start[node] + PIECE * place
    length = np.minimum(graph.start[node + 1] - first, PIECE)
    table = np.column_stack([node, first, length, place, count[node]])[np.argsort(-length, kind="stable")]
    return Pieces(*(torch.as_tensor(part, device=device) for part in (table, np.flatnonzero(count > 1))))


def _launch(kernel: Any, count: int, table: Tensor, *arguments: Any, **constants: Any) -> None:
    """Shares `count` rows of work among programs. `table` gives the width and the device."""
    width = table.shape[-1]
    lanes = triton.next_power_of_2(width)
    rows = max(TILE // (lanes * constants.get("STEP", 1)), 1)
    with torch.cuda.device_of(table):
        kernel[(triton.cdiv(count, rows),)](*arguments, count, WIDTH=width, LANES=lanes, ROWS=rows, **constants)


def _launch_pieces(kernel: Any, pieces: Pieces, out: Tensor, *arguments: Any, **constants: Any) -> None:
    out.index_fill_(-2, pieces.hubs, 0)  # A hub's pieces add to its row.
    _launch(kernel, len(pieces.table), out, pieces.table, *arguments, STEP=STEP, **constants)


def spread(pieces: Pieces, *arguments: Any) -> None:
    _launch_pieces(kernels.spread, pieces, arguments[-1], *arguments)


def gate_cosines(user: Tensor, item: Tensor, p: Tensor, *arguments: Tensor) -> None:
    _launch(kernels.gate_cosines, len(user), p, user, item, p, *arguments)


def spread_both(pieces: Pieces, *arguments: Tensor) -> None:
    *matrices, x, out = arguments
    _launch_pieces(kernels.spread_both, pieces, out, *matrices, *x, *out)


def gate_backward(user: Tensor, *arguments: Tensor) -> None:
    _launch(kernels.gate_backward, len(user), arguments[-2], user, *arguments)


def spread_both_backward(pieces: Pieces, *arguments: Any) -> None:
    *leading, branch, gain, d_above, scale, d_final, out = arguments
    gradients = gain, *d_above, scale, *d_final, *out
    _launch_pieces(kernels.spread_both_backward, pieces, out, *leading, *gradients, BRANCH=branch)


def pull_edges(user: Tensor, *arguments: Tensor) -> None:
    *_, later, d_p = arguments
    _launch(kernels.pull_edges, len(user), d_p, user, *arguments, later.stride(0), HOPS=len(later))


def weighted_sum(weights: Tensor, first: Tensor, later: Tensor, out: Tensor) -> None:
    _launch(kernels.weighted_sum, len(out), out[:, None], weights, first, later, out, LAYERS=len(later))


def dot_pairs(z: Tensor, left: Tensor, *arguments: Tensor) -> None:
    _launch(kernels.dot_pairs, len(left), z, z, left, *arguments, z.shape[1], BRANCHES=len(z))


def dot_pairs_backward(z: Tensor, left: Tensor, *arguments: Tensor) -> None:
    """Adds to `d_z`."""
    _launch(kernels.dot_pairs_backward, len(left), z, z, left, *arguments, z.shape[1], BRANCHES=len(z))
