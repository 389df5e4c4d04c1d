"""Numba kernels behind `cpu`. Together they must equal `reference.gated_hops` and `reference.pair_scores`.

Every output row is written by one thread, in a fixed order, so results do not depend on the thread count.
`shares[t]` up to `shares[t + 1]` are the nodes of one thread. Tables come as `simd.rows` views.
"""

import numpy as np
from numba import prange

from egcf.graph.graph import MIN_NORM
from egcf.simd import kernel, load, store, total, zero_row

Array = np.ndarray
_ONE, _FLOOR = np.float32(1), np.float32(MIN_NORM)
_OPEN = np.float32(0.999 / MIN_NORM)


@kernel
def spread(
    shares: Array,
    start: Array,
    neighbour: Array,
    weight: Array,
    x: Array,
    scale: float,
    base: Array,
    out: Array,
) -> None:
    """`out = scale·base + Â x`."""
    for share in prange(len(shares) - 1):
        for node in range(shares[share], shares[share + 1]):
            row = scale * load(base, node)
            for slot in range(start[node], start[node + 1]):
                row += weight[slot] * load(x, neighbour[slot])
            store(out, node, row)


@kernel
def gate_cosines(user: Array, item: Array, p: Array, x: Array, cosine: Array, inverse_norm: Array) -> None:
    """`cos(x_u ⊙ p, x_i ⊙ p)` for each edge, and 1/norm at its user end and its item end (edges × 2)."""
    for edge in prange(len(user)):
        a, b = load(p, edge) * load(x, user[edge]), load(p, edge) * load(x, item[edge])
        at_user = _ONE / max(np.sqrt(total(a * a)), _FLOOR)
        at_item = _ONE / max(np.sqrt(total(b * b)), _FLOOR)
        cosine[edge] = total(a * b) * at_user * at_item
        inverse_norm[edge, 0], inverse_norm[edge, 1] = at_user, at_item


@kernel
def gated_spread(
    shares: Array,
    start: Array,
    neighbour: Array,
    edge: Array,
    gated: Array,
    loop: Array,
    x: Array,
    scale: float,
    base: Array,
    out: Array,
) -> None:
    """`out_v = scale·base_v + loop_v x_v + Σ gated x_neighbour`, with one `gated` weight an edge."""
    for share in prange(len(shares) - 1):
        for node in range(shares[share], shares[share + 1]):
            row = scale * load(base, node) + loop[node] * load(x, node)
            for slot in range(start[node], start[node + 1]):
                row += gated[edge[slot]] * load(x, neighbour[slot])
            store(out, node, row)


@kernel
def gate_backward(
    user: Array,
    item: Array,
    slope: Array,
    cosine: Array,
    inverse_norm: Array,
    c: Array,
    d_c: Array,
    pull: Array,
) -> None:
    """From the gradient `d_c` of a hop's output, each edge's three factors of the cosine's gradient.

    With `a = x_u ⊙ p` and `b = x_i ⊙ p`: `d_a = pull₂ b − pull₀ a` and `d_b = pull₂ a − pull₁ b`.
    `slope` is the derivative of the edge's gated weight by its cosine.
    """
    for edge in prange(len(user)):
        d_cosine = slope[edge]
        if d_cosine != 0:
            u, i = user[edge], item[edge]
            d_cosine *= total(load(d_c, u) * load(c, i) + load(d_c, i) * load(c, u))
        for end in range(2):
            inverse = inverse_norm[edge, end]  # A norm held at its floor is a constant.
            pull[edge, end] = d_cosine * cosine[edge] * inverse * inverse if inverse < _OPEN else 0
        pull[edge, 2] = d_cosine * inverse_norm[edge, 0] * inverse_norm[edge, 1]


@kernel
def pull_nodes(
    shares: Array, start: Array, neighbour: Array, edge: Array, pull: Array, p: Array, x: Array, d_x: Array
) -> None:
    """Adds the gradient that reaches `x` through the gates."""
    for share in prange(len(shares) - 1):
        for node in range(shares[share], shares[share + 1]):
            row = load(d_x, node)
            for slot in range(start[node], start[node + 1]):
                k, other = edge[slot], neighbour[slot]
                if pull[k, 2] != 0:
                    own = pull[k, 0] if node < other else pull[k, 1]
                    row += load(p, k) * load(p, k) * (pull[k, 2] * load(x, other) - own * load(x, node))
            store(d_x, node, row)


@kernel
def pull_edges(user: Array, item: Array, pull: Array, p: Array, x: Array, d_p: Array) -> None:
    """The gradient of `p`, from all hops at once: `pull` is hops × edges × 3 and `x` is hops × nodes."""
    for edge in prange(len(user)):
        row = zero_row(p)
        for hop in range(len(pull)):
            cross = pull[hop, edge, 2]
            if cross != 0:
                a, b = load(x[hop], user[edge]), load(x[hop], item[edge])
                row += a * (2 * cross * b - pull[hop, edge, 0] * a) - pull[hop, edge, 1] * b * b
        store(d_p, edge, row * load(p, edge))


@kernel
def weighted_sum(weights: Array, layers: Array, out: Array) -> None:
    for node in prange(len(out)):
        row = zero_row(out)
        for layer in range(len(weights)):
            row += weights[layer] * load(layers[layer], node)
        store(out, node, row)


@kernel
def dot_pairs(z: Array, left: Array, right: Array, out: Array) -> None:
    for pair in prange(len(left)):
        row = zero_row(z)
        for branch in range(len(z)):
            row += load(z[branch], left[pair]) * load(z[branch], right[pair])
        out[pair] = total(row)


@kernel
def dot_pairs_backward(shares: Array, z: Array, left: Array, right: Array, d_out: Array, d_z: Array) -> None:
    """Each thread reads all the pairs and writes only to its own nodes, so no sum needs a lock."""
    for share in prange(len(shares) - 1):
        first, last = shares[share], shares[share + 1]
        for branch in range(len(z)):
            table, d_table = z[branch], d_z[branch]
            for node in range(first, last):
                store(d_table, node, zero_row(table))
            for pair in range(len(left)):
                a, b = left[pair], right[pair]
                if first <= a < last:
                    store(d_table, a, load(d_table, a) + d_out[pair] * load(table, b))
                if first <= b < last:
                    store(d_table, b, load(d_table, b) + d_out[pair] * load(table, a))
