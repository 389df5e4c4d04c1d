"""Numba kernels behind `cpu`. Together they must equal `reference.gated_hops` and `reference.pair_scores`.

Every output row is written by one thread, in a fixed order, so results do not depend on the thread count.
A row of `shares` is the start and end of a run of nodes. Tables come as `simd.rows` views.
"""

import numpy as np
from numba import prange

from egcf.graph.graph import MIN_NORM
from egcf.simd import kernel, load, prefetch, store, stream, total, zero_row

Array = np.ndarray
_ONE, _FLOOR = np.float32(1), np.float32(MIN_NORM)
_OPEN = np.float32(0.999 / MIN_NORM)
_AHEAD = 16  # Rows are fetched this many edges before they are needed.
_FAR = 64  # An edge's own numbers, which an item's slots meet out of order, are fetched sooner still.


@kernel
def spread(
    shares: Array,
    start: Array,
    neighbour: Array,
    weight: Array,
    gain: float,
    x: Array,
    scale: float,
    base: Array,
    out: Array,
) -> None:
    """`out = gain·Â x + scale·base`."""
    for share in prange(len(shares)):
        for node in range(shares[share, 0], shares[share, 1]):
            row = zero_row(x)
            for slot in range(start[node], start[node + 1]):
                prefetch(x, neighbour[min(slot + _AHEAD, len(neighbour) - 1)])
                row += weight[slot] * load(x, neighbour[slot])
            stream(out, node, gain * row + scale * load(base, node))


@kernel
def gate_cosines(user: Array, item: Array, p: Array, x: Array, cosine: Array, inverse_norm: Array) -> None:
    """`cos(x_u ⊙ p, x_i ⊙ p)` for each edge, and 1/norm at its user end and its item end (edges × 2)."""
    for edge in prange(len(user)):
        prefetch(x, item[min(edge + _AHEAD, len(item) - 1)])
        a, b = load(p, edge) * load(x, user[edge]), load(p, edge) * load(x, item[edge])
        at_user = _ONE / max(np.sqrt(total(a * a)), _FLOOR)
        at_item = _ONE / max(np.sqrt(total(b * b)), _FLOOR)
        cosine[edge] = total(a * b) * at_user * at_item
        inverse_norm[edge, 0], inverse_norm[edge, 1] = at_user, at_item


@kernel
def spread_both(
    shares: Array,
    start: Array,
    neighbour: Array,
    edge: Array,
    weight: Array,
    gated: Array,
    loop: Array,
    x: Array,
    out: Array,
) -> None:
    """One hop of both branches. The second has one `gated` weight an edge, and a `loop` weight a node."""
    e, c, out_e, out_c = x[0], x[1], out[0], out[1]
    for share in prange(len(shares)):
        for node in range(shares[share, 0], shares[share, 1]):
            plain, correcting = zero_row(e), zero_row(c)
            if loop[node] != 0:
                correcting = loop[node] * load(c, node)
            for slot in range(start[node], start[node + 1]):
                ahead = neighbour[min(slot + _AHEAD, len(neighbour) - 1)]
                prefetch(gated, edge[min(slot + _FAR, len(edge) - 1)])
                prefetch(e, ahead)
                prefetch(c, ahead)
                plain += weight[slot] * load(e, neighbour[slot])
                correcting += gated[edge[slot]] * load(c, neighbour[slot])
            stream(out_e, node, plain)
            stream(out_c, node, correcting)


@kernel
def gate_backward(
    user: Array, item: Array, slope: Array, cosine: Array, inverse_norm: Array, c: Array, d_c: Array, pull: Array
) -> None:
    """From the gradient `d_c` of a hop's output, each edge's three factors of the cosine's gradient.

    With `a = x_u ⊙ p` and `b = x_i ⊙ p`: `d_a = pull₂ b − pull₀ a` and `d_b = pull₂ a − pull₁ b`.
    `slope` is the derivative of the edge's gated weight by its cosine.
    """
    for edge in prange(len(user)):
        ahead = item[min(edge + _AHEAD, len(item) - 1)]
        prefetch(c, ahead)
        prefetch(d_c, ahead)
        d_cosine = slope[edge]
        if d_cosine != 0:
            u, i = user[edge], item[edge]
            d_cosine *= total(load(d_c, u) * load(c, i) + load(d_c, i) * load(c, u))
        for end in range(2):
            inverse = inverse_norm[edge, end]  # A norm held at its floor is a constant.
            pull[edge, end] = d_cosine * cosine[edge] * inverse * inverse if inverse < _OPEN else 0
        pull[edge, 2] = d_cosine * inverse_norm[edge, 0] * inverse_norm[edge, 1]


@kernel
def spread_both_backward(
    shares: Array,
    start: Array,
    neighbour: Array,
    edge: Array,
    weight: Array,
    gated: Array,
    loop: Array,
    pull: Array,
    p: Array,
    read: Array,
    branch: int,
    gain: float,
    d_above: Array,
    scale: float,
    d_final: Array,
    out: Array,
) -> None:
    """The gradient of a hop's input, from `gain·d_above`, that of its output, and `scale·d_final`.

    Both branches' matrices are symmetric, so gradients spread as values do. The `branch` that the gates `read`
    also feels their `pull`.
    """
    d_e, d_c, final_e, final_c, out_e, out_c = d_above[0], d_above[1], d_final[0], d_final[1], out[0], out[1]
    pulls = pull.reshape(-1)
    for share in prange(len(shares)):
        for node in range(shares[share, 0], shares[share, 1]):
            plain, correcting, pulled = zero_row(d_e), zero_row(d_c), zero_row(p)
            if loop[node] != 0:
                correcting = loop[node] * load(d_c, node)
            for slot in range(start[node], start[node + 1]):
                ahead, far = min(slot + _AHEAD, len(edge) - 1), edge[min(slot + _FAR, len(edge) - 1)]
                prefetch(gated, far)
                prefetch(pulls, 3 * np.int64(far) + 2)
                prefetch(d_e, neighbour[ahead])
                prefetch(d_c, neighbour[ahead])
                if pull[edge[ahead], 2] != 0:
                    prefetch(read, neighbour[ahead])
                    prefetch(p, edge[ahead])
                k, other = edge[slot], neighbour[slot]
                plain += weight[slot] * load(d_e, other)
                correcting += gated[k] * load(d_c, other)
                if pull[k, 2] != 0:
                    own = pull[k, 0] if node < other else pull[k, 1]
                    pulled += load(p, k) * load(p, k) * (pull[k, 2] * load(read, other) - own * load(read, node))
            if branch == 0:
                plain += pulled
            else:
                correcting += pulled
            stream(out_e, node, gain * plain + scale * load(final_e, node))
            stream(out_c, node, gain * correcting + scale * load(final_c, node))


@kernel
def pull_edges(
    user: Array, item: Array, gains: Array, pull: Array, p: Array, first: Array, later: Array, d_p: Array
) -> None:
    """The gradient of `p` from all hops (`pull` is hops × edges × 3), whose gates read `first` and `later`."""
    for edge in prange(len(user)):
        row, ahead = zero_row(p), item[min(edge + _AHEAD, len(item) - 1)]
        for hop in range(len(pull)):
            x = first if hop == 0 else later[hop - 1]
            prefetch(x, ahead)
            cross = pull[hop, edge, 2]
            if cross != 0:
                a, b = load(x, user[edge]), load(x, item[edge])
                row += gains[hop] * (a * (2 * cross * b - pull[hop, edge, 0] * a) - pull[hop, edge, 1] * b * b)
        stream(d_p, edge, row * load(p, edge))


@kernel
def weighted_sum(weights: Array, first: Array, later: Array, out: Array) -> None:
    """`out = weights[0]·first + Σ_l weights[l + 1]·later[l]`. `out` may be one of the layers."""
    for node in prange(len(out)):
        row = weights[0] * load(first, node)
        for layer in range(len(later)):
            row += weights[layer + 1] * load(later[layer], node)
        store(out, node, row)


@kernel
def dot_pairs(z: Array, left: Array, right: Array, out: Array) -> None:
    for pair in prange(len(left)):
        row = zero_row(z)
        for branch in range(len(z)):
            prefetch(z[branch], right[min(pair + _AHEAD, len(right) - 1)])
            row += load(z[branch], left[pair]) * load(z[branch], right[pair])
        out[pair] = total(row)


@kernel
def dot_pairs_backward(shares: Array, z: Array, left: Array, right: Array, d_out: Array, d_z: Array) -> None:
    """Each thread reads all the pairs and writes only to its own nodes, so no sum needs a lock."""
    for share in prange(len(shares)):
        first, last = shares[share, 0], shares[share, 1]
        for branch in range(len(z)):
            table, d_table = z[branch], d_z[branch]
            for node in range(first, last):
                store(d_table, node, zero_row(table))
            for pair in range(len(left)):
                a, b, ahead = left[pair], right[pair], right[min(pair + _AHEAD, len(right) - 1)]
                if first <= a < last:
                    prefetch(table, ahead)
                if first <= ahead < last:
                    prefetch(d_table, ahead)
                if first <= a < last:
                    store(d_table, a, load(d_table, a) + d_out[pair] * load(table, b))
                if first <= b < last:
                    store(d_table, b, load(d_table, b) + d_out[pair] * load(table, a))
