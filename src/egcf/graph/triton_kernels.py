"""Triton kernels behind `cuda`. Each does what its namesake in `kernels` does, and so must equal `reference`.

A program takes `ROWS` of the `count` edges, pairs or pieces of nodes. A table's `WIDTH` is padded to `LANES`, a power
of two. Offsets are 64-bit, since a table of edge vectors can hold more than 2³¹ floats.
"""

# Triton reads annotations as the types of a kernel's arguments, so only constants have them.
# mypy: allow-untyped-defs

import triton
import triton.language as tl
from triton.language import constexpr

from egcf.graph.graph import MIN_NORM

_FLOOR, _OPEN = constexpr(MIN_NORM), constexpr(0.999 / MIN_NORM)


@triton.jit
def _share(count, ROWS: constexpr):
    """This program's rows, and which of them exist."""
    row = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)
    return row, row < count


@triton.jit
def _cells(index, live, WIDTH: constexpr, LANES: constexpr):
    """The offsets of these rows of a table, along a new last axis, and their mask."""
    lane = tl.arange(0, LANES)
    return tl.expand_dims(index.to(tl.int64), -1) * WIDTH + lane, tl.expand_dims(live, -1) & (lane < WIDTH)


@triton.jit
def _rows(table, index, live, WIDTH: constexpr, LANES: constexpr):
    offset, mask = _cells(index, live, WIDTH, LANES)
    return tl.load(table + offset, mask, 0.0)


@triton.jit
def _pieces(table, count, ROWS: constexpr):
    """Node, first slot and length; then whether the piece is its node's first, its only one, or one of several."""
    row, live = _share(count, ROWS)
    at = table + 5 * row
    leads, among = tl.load(at + 3, live, 1) == 0, tl.load(at + 4, live, 0)
    return tl.load(at, live, 0), tl.load(at + 1, live, 0), tl.load(at + 2, live, 0), leads, among == 1, among > 1


@triton.jit
def _slots(first, length, done, STEP: constexpr):
    place = done + tl.arange(0, STEP)[None, :]
    return first[:, None] + place, place < length[:, None]


@triton.jit
def _write(out, node, rows, whole, split, WIDTH: constexpr, LANES: constexpr):
    offset, mask = _cells(node, whole | split, WIDTH, LANES)
    tl.store(out + offset, rows, mask & whole[:, None])
    tl.atomic_add(out + offset, rows, mask & split[:, None], sem="relaxed")


@triton.jit
def spread(
    pieces, neighbour, weight, gain, x, scale, base, out, count,
    WIDTH: constexpr, LANES: constexpr, ROWS: constexpr, STEP: constexpr,
):  # fmt: skip
    node, first, length, leads, whole, split = _pieces(pieces, count, ROWS)
    sums = tl.zeros((ROWS, STEP, LANES), tl.float32)
    for done in range(0, tl.max(length), STEP):
        slot, live = _slots(first, length, done, STEP)
        other = tl.load(neighbour + slot, live, 0)
        sums += tl.load(weight + slot, live, 0.0)[:, :, None] * _rows(x, other, live, WIDTH, LANES)
    rows = gain * tl.sum(sums, 1) + scale * _rows(base, node, leads, WIDTH, LANES)
    _write(out, node, rows, whole, split, WIDTH, LANES)


@triton.jit
def gate_cosines(user, item, p, x, cosine, inverse_norm, count, WIDTH: constexpr, LANES: constexpr, ROWS: constexpr):
    edge, live = _share(count, ROWS)
    own = _rows(p, edge, live, WIDTH, LANES)
    a = own * _rows(x, tl.load(user + edge, live, 0), live, WIDTH, LANES)
    b = own * _rows(x, tl.load(item + edge, live, 0), live, WIDTH, LANES)
    at_user = 1 / tl.maximum(tl.sqrt(tl.sum(a * a, 1)), _FLOOR)
    at_item = 1 / tl.maximum(tl.sqrt(tl.sum(b * b, 1)), _FLOOR)
    tl.store(cosine + edge, tl.sum(a * b, 1) * at_user * at_item, live)
    tl.store(inverse_norm + 2 * edge, at_user, live)
    tl.store(inverse_norm + 2 * edge + 1, at_item, live)


@triton.jit
def spread_both(
    pieces, neighbour, edge, weight, gated, loop, e, c, out_e, out_c, count,
    WIDTH: constexpr, LANES: constexpr, ROWS: constexpr, STEP: constexpr,
):  # fmt: skip
    node, first, length, leads, whole, split = _pieces(pieces, count, ROWS)
    plain, correcting = tl.zeros((ROWS, STEP, LANES), tl.float32), tl.zeros((ROWS, STEP, LANES), tl.float32)
    for done in range(0, tl.max(length), STEP):
        slot, live = _slots(first, length, done, STEP)
        other, g = tl.load(neighbour + slot, live, 0), tl.load(gated + tl.load(edge + slot, live, 0), live, 0.0)
        plain += tl.load(weight + slot, live, 0.0)[:, :, None] * _rows(e, other, live, WIDTH, LANES)
        correcting += g[:, :, None] * _rows(c, other, g != 0, WIDTH, LANES)
    own = tl.load(loop + node, leads, 0.0)
    looped = own[:, None] * _rows(c, node, own != 0, WIDTH, LANES)
    _write(out_e, node, tl.sum(plain, 1), whole, split, WIDTH, LANES)
    _write(out_c, node, tl.sum(correcting, 1) + looped, whole, split, WIDTH, LANES)


@triton.jit
def gate_backward(
    user, item, slope, cosine, inverse_norm, c, d_c, pull, count, WIDTH: constexpr, LANES: constexpr, ROWS: constexpr
):
    edge, live = _share(count, ROWS)
    u, i, d_cosine = tl.load(user + edge, live, 0), tl.load(item + edge, live, 0), tl.load(slope + edge, live, 0.0)
    moves = d_cosine != 0
    both = _rows(d_c, u, moves, WIDTH, LANES) * _rows(c, i, moves, WIDTH, LANES)
    d_cosine *= tl.sum(both + _rows(d_c, i, moves, WIDTH, LANES) * _rows(c, u, moves, WIDTH, LANES), 1)
    at_user, at_item = tl.load(inverse_norm + 2 * edge, live, 0.0), tl.load(inverse_norm + 2 * edge + 1, live, 0.0)
    along = d_cosine * tl.load(cosine + edge, live, 0.0)
    tl.store(pull + 3 * edge, tl.where(at_user < _OPEN, along * at_user * at_user, 0.0), live)
    tl.store(pull + 3 * edge + 1, tl.where(at_item < _OPEN, along * at_item * at_item, 0.0), live)
    tl.store(pull + 3 * edge + 2, d_cosine * at_user * at_item, live)


@triton.jit
def spread_both_backward(
    pieces, neighbour, edge, weight, gated, loop, pull, p, read,
    gain, d_e, d_c, scale, final_e, final_c, out_e, out_c, count,
    WIDTH: constexpr, LANES: constexpr, ROWS: constexpr, STEP: constexpr, BRANCH: constexpr,
):  # fmt: skip
    node, first, length, leads, whole, split = _pieces(pieces, count, ROWS)
    plain, correcting = tl.zeros((ROWS, STEP, LANES), tl.float32), tl.zeros((ROWS, STEP, LANES), tl.float32)
    here = _rows(read, node, length > 0, WIDTH, LANES)[:, None, :]
    for done in range(0, tl.max(length), STEP):
        slot, live = _slots(first, length, done, STEP)
        other, k = tl.load(neighbour + slot, live, 0), tl.load(edge + slot, live, 0).to(tl.int64)
        g, cross = tl.load(gated + k, live, 0.0), tl.load(pull + 3 * k + 2, live, 0.0)
        plain += tl.load(weight + slot, live, 0.0)[:, :, None] * _rows(d_e, other, live, WIDTH, LANES)
        correcting += g[:, :, None] * _rows(d_c, other, g != 0, WIDTH, LANES)
        moves = cross != 0
        own = tl.load(pull + 3 * k + (node[:, None] > other).to(tl.int64), moves, 0.0)
        vector, there = _rows(p, k, moves, WIDTH, LANES), _rows(read, other, moves, WIDTH, LANES)
        pulled = vector * vector * (cross[:, :, None] * there - own[:, :, None] * here)
        if BRANCH == 0:
            plain += pulled
        else:
            correcting += pulled
    weight_of_loop = tl.load(loop + node, leads, 0.0)
    looped = weight_of_loop[:, None] * _rows(d_c, node, weight_of_loop != 0, WIDTH, LANES)
    into_e = gain * tl.sum(plain, 1) + scale * _rows(final_e, node, leads, WIDTH, LANES)
    into_c = gain * (tl.sum(correcting, 1) + looped) + scale * _rows(final_c, node, leads, WIDTH, LANES)
    _write(out_e, node, into_e, whole, split, WIDTH, LANES)
    _write(out_c, node, into_c, whole, split, WIDTH, LANES)


@triton.jit
def pull_edges(
    user, item, gains, pull, p, first, later, d_p, stride, count,
    WIDTH: constexpr, LANES: constexpr, ROWS: constexpr, HOPS: constexpr,
):  # fmt: skip
    edge, live = _share(count, ROWS)
    u, i = tl.load(user + edge, live, 0), tl.load(item + edge, live, 0)
    sums, x, at = tl.zeros((ROWS, LANES), tl.float32), first, edge
    for hop in tl.static_range(HOPS):
        of_a, of_b = tl.load(pull + 3 * at, live, 0.0)[:, None], tl.load(pull + 3 * at + 1, live, 0.0)[:, None]
        cross = tl.load(pull + 3 * at + 2, live, 0.0)
        a, b = _rows(x, u, cross != 0, WIDTH, LANES), _rows(x, i, cross != 0, WIDTH, LANES)
        sums += tl.load(gains + hop) * (a * (2 * cross[:, None] * b - of_a * a) - of_b * b * b)
        x, later, at = later, later + stride, at + count
    offset, mask = _cells(edge, live, WIDTH, LANES)
    tl.store(d_p + offset, sums * tl.load(p + offset, mask, 0.0), mask)


@triton.jit
def weighted_sum(
    weights, first, later, out, count, WIDTH: constexpr, LANES: constexpr, ROWS: constexpr, LAYERS: constexpr
):
    """Over single floats: `WIDTH` is 1."""
    cell, live = _share(count, ROWS)
    sums = tl.load(weights) * tl.load(first + cell, live, 0.0)
    for layer in tl.static_range(LAYERS):
        sums += tl.load(weights + layer + 1) * tl.load(later + cell, live, 0.0)
        later += count
    tl.store(out + cell, sums, live)


@triton.jit
def dot_pairs(
    z, left, right, out, nodes, count, WIDTH: constexpr, LANES: constexpr, ROWS: constexpr, BRANCHES: constexpr
):
    pair, live = _share(count, ROWS)
    a, b = tl.load(left + pair, live, 0).to(tl.int64), tl.load(right + pair, live, 0).to(tl.int64)
    sums = tl.zeros((ROWS, LANES), tl.float32)
    for _ in tl.static_range(BRANCHES):
        sums += _rows(z, a, live, WIDTH, LANES) * _rows(z, b, live, WIDTH, LANES)
        a, b = a + nodes, b + nodes
    tl.store(out + pair, tl.sum(sums, 1), live)


@triton.jit
def dot_pairs_backward(
    z, left, right, d_out, d_z, nodes, count, WIDTH: constexpr, LANES: constexpr, ROWS: constexpr, BRANCHES: constexpr
):
    pair, live = _share(count, ROWS)
    a, b = tl.load(left + pair, live, 0).to(tl.int64), tl.load(right + pair, live, 0).to(tl.int64)
    d_score = tl.load(d_out + pair, live, 0.0)[:, None]
    for _ in tl.static_range(BRANCHES):
        at_a, mask = _cells(a, live, WIDTH, LANES)
        at_b, mask = _cells(b, live, WIDTH, LANES)
        tl.atomic_add(d_z + at_a, d_score * tl.load(z + at_b, mask, 0.0), mask, sem="relaxed")
        tl.atomic_add(d_z + at_b, d_score * tl.load(z + at_a, mask, 0.0), mask, sem="relaxed")
        a, b = a + nodes, b + nodes
