"""Messages with a learned weight for each direction of an edge and each head, as attention and routing need.

`Links` is plain PyTorch. `FusedLinks` must equal it, and runs on the Numba kernels below.
"""

from typing import Any

import numpy as np
import torch
from numba import prange
from scipy.sparse import block_array, eye_array
from torch import Tensor

from egcf.reviews.reviews import Reviews
from egcf.simd import empty, kernel, load, rows, store, total, zero_row

Array = np.ndarray


class Links:
    """Link `k` carries a message from node `source[k]` to node `target[k]`; `target` ascends.

    Nodes are the users followed by the items. `count` is each node's number of incoming links.
    """

    def __init__(self, reviews: Reviews, device: str, self_loops: bool = False) -> None:
        matrix = block_array([[None, reviews.matrix()], [reviews.matrix().T, None]], format="csr")
        matrix = (matrix + eye_array(matrix.shape[0]) if self_loops else matrix).sorted_indices()
        self.source = torch.as_tensor(matrix.indices, device=device).long()
        self.count = torch.as_tensor(np.diff(matrix.indptr), device=device).long()
        self.target = torch.repeat_interleave(self.count)

    def spread(self, weight: Tensor, x: Tensor) -> Tensor:
        """Each node's `Σ weight·x_source`, for `weight` of links × heads and `x` of nodes × heads × width."""
        return torch.zeros_like(x).index_add(0, self.target, weight[..., None] * x.index_select(0, self.source))

    @torch.no_grad()
    def dots(self, a: Tensor, b: Tensor) -> Tensor:
        """`a_target · b_source`: links × heads, without gradients."""
        return (a.index_select(0, self.target) * b.index_select(0, self.source)).sum(2)


class FusedLinks(Links):
    def __init__(self, reviews: Reviews, device: str, self_loops: bool = False) -> None:
        super().__init__(reviews, device, self_loops)
        self.start = np.append(0, np.cumsum(self.count.numpy()))
        self.reverse = torch.argsort(self.source, stable=True)

    def spread(self, weight: Tensor, x: Tensor) -> Tensor:
        return _Spread.apply(self, weight, x)

    def dots(self, a: Tensor, b: Tensor) -> Tensor:
        out = empty(len(self.source), a.shape[1])
        _dots(self.target.numpy(), self.source.numpy(), _table(a), _table(b), out)
        return torch.from_numpy(out)


class _Spread(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, links: FusedLinks, weight: Tensor, x: Tensor) -> Tensor:
        ctx.links, out = links, empty(*x.shape)
        ctx.save_for_backward(weight, x)
        _spread(links.start, links.source.numpy(), weight.detach().contiguous().numpy(), _table(x), rows(out))
        return torch.from_numpy(out)

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> Any:
        links, (weight, x) = ctx.links, ctx.saved_tensors
        d_weight = links.dots(d_out, x) if ctx.needs_input_grad[1] else None
        return None, d_weight, links.spread(weight.index_select(0, links.reverse), d_out)


def _table(x: Tensor) -> Array:
    return rows(x.detach().contiguous().numpy())


@kernel
def _spread(start: Array, source: Array, weight: Array, x: Array, out: Array) -> None:
    heads, flat, flat_out = x.shape[1], x.reshape(-1), out.reshape(-1)
    for node in prange(len(out)):
        for head in range(heads):
            row = zero_row(flat)
            for link in range(start[node], start[node + 1]):
                row += weight[link, head] * load(flat, source[link] * heads + head)
            store(flat_out, np.int64(node) * heads + head, row)


@kernel
def _dots(target: Array, source: Array, a: Array, b: Array, out: Array) -> None:
    heads, left, right = a.shape[1], a.reshape(-1), b.reshape(-1)
    for link in prange(len(out)):
        for head in range(heads):
            out[link, head] = total(load(left, target[link] * heads + head) * load(right, source[link] * heads + head))


def softmax_by(logits: Tensor, owner: Tensor, owners: int) -> Tensor:
    """A softmax over the rows of each `owner`, which ascends."""
    lengths = torch.bincount(owner, minlength=owners)
    top = torch.segment_reduce(logits.detach(), "max", lengths=lengths, unsafe=True)
    raised = (logits - top.index_select(0, owner)).exp()
    return raised / torch.segment_reduce(raised, "sum", lengths=lengths, unsafe=True).index_select(0, owner)
