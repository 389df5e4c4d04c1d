"""`p = LeakyReLU(r W + b)` for graphs so large that their edges' vectors are most of the memory."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import leaky_relu

# A block in float32 stays in the cache between the product and the narrowing.
_ROWS_A_BLOCK = 4_096


def project(r: Tensor, W: Tensor, b: Tensor, slope: float) -> Tensor:
    linear = torch.addmm(b, r.float(), W)
    return linear if slope == 1 else leaky_relu(linear, slope, inplace=True)


class NarrowProjection(torch.autograd.Function):
    """Must equal `project`, rounded to bfloat16. Neither `p` nor its gradient is ever whole in float32."""

    @staticmethod
    def forward(ctx: Any, r: Tensor, W: Tensor, b: Tensor, slope: float) -> Tensor:
        p = torch.empty(len(r), W.shape[1], dtype=torch.bfloat16)
        for rows, out in zip(r.split(_ROWS_A_BLOCK), p.split(_ROWS_A_BLOCK), strict=True):
            out.copy_(project(rows, W, b, slope))
        ctx.slope = slope
        ctx.save_for_backward(r, p)
        return p

    @staticmethod
    def backward(ctx: Any, d_p: Tensor) -> Any:
        r, p = ctx.saved_tensors
        d_W, d_b = torch.zeros(r.shape[1], p.shape[1]), torch.zeros(1, p.shape[1])
        for rows, out, d_out in zip(*(each.split(_ROWS_A_BLOCK) for each in (r, p, d_p)), strict=True):
            d_linear = torch.ops.aten.leaky_relu_backward(d_out.float(), out.float(), ctx.slope, True)
            d_W.addmm_(rows.float().T, d_linear)
            d_b += d_linear.sum(0)
        return None, d_W, d_b, None
