"""The best items by dot product, found without ever writing the users × items scores.

Items are visited from the longest vector down. A user leaves the scan once |user|·|item| is below their last
place, which no later item can then reach, so the lists are exact.
"""

import numpy as np
from numba import njit, prange

from egcf.ranking.topk import refuse_nan
from egcf.simd import empty, kernel, load, reaches, rows, store, zero_row

Array = np.ndarray
Arrays = tuple[Array, ...]
# Six users' scores for 16 items fill 12 of AVX2's 16 registers.
_TILE, _GROUP = 16, 6
# So many users stay in the first-level cache while the tiles pass.
_BLOCK = 96
_TILES_A_ROUND = 16
_ROUNDING = 1.001


class Catalogue:
    """Item vectors, less the `barred` ones, laid out once for many calls of `top_k`."""

    def __init__(self, item: Array, barred: Array) -> None:
        self.items, allowed = len(item), np.delete(np.arange(len(item)), barred)
        norm = _norms(item)[allowed]
        order = np.argsort(-norm)
        self.order, self.longest = allowed[order], norm[order[::_TILE]]
        self.tiles = empty(len(self.longest), item.shape[1], _TILE)
        padded = np.resize(self.order, (len(self.longest), _TILE))
        self.tiles[:] = item[padded].transpose(0, 2, 1)

    def top_k(self, user: Array, k: int, owner: Array, item: Array) -> tuple[Array, Array]:
        """What `topk.top_k` gives for `user @ item.T`, and the scores. Row `owner[n]` of `user` is barred `item[n]`."""
        user, shape = np.ascontiguousarray(user, np.float32), (len(user), min(k, self.items))
        best, scores = np.full(shape, -1), np.full(shape, -np.inf, np.float32)
        owner, item = np.divmod(np.sort(owner.astype(np.int64) * self.items + item), self.items)
        start = np.searchsorted(owner, np.arange(len(user) + 1))
        _scan(user, _norms(user) * _ROUNDING, (rows(self.tiles), self.longest, self.order), (start, item), best, scores)
        return best, scores


def _norms(vectors: Array) -> Array:
    norm = np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=float))
    refuse_nan(not (norm < np.finfo(np.float32).max ** 0.5).all())
    return norm


@kernel
def _scan(user: Array, norm: Array, items: Arrays, had: Arrays, best: Array, kept: Array) -> None:
    for block in prange(-(-len(user) // _BLOCK)):
        own = slice(block * _BLOCK, (block + 1) * _BLOCK)
        _scan_block(user[own], norm[own], items, had[0][block * _BLOCK :], had[1], best[own], kept[own])


@njit(error_model="numpy")
def _scan_block(user: Array, norm: Array, items: Arrays, start: Array, had: Array, best: Array, kept: Array) -> None:
    """Fills `best` and `kept`, its scores. User `u` is barred the ascending items `had[start[u]:start[u + 1]]`."""
    tiles, longest, order = items
    live, count, spill = np.arange(_BLOCK + _GROUP), len(user), np.empty(_GROUP, tiles.dtype)
    scores = spill.view(np.float32)
    for tile in range(len(tiles)):
        if tile % _TILES_A_ROUND == 0:
            count, before = 0, count
            for u in live[:before]:
                live[count] = u
                count += norm[u] * longest[tile] >= kept[u, -1]
            if count == 0:
                return
            live[count : count + _GROUP] = live[count - 1]
        columns = tiles[tile]
        for first in range(0, count, _GROUP):
            _score(user, live, first, columns, spill)
            for member in range(min(_GROUP, count - first)):
                u = live[first + member]
                if reaches(load(spill, member), kept[u, -1]):
                    for lane in range(min(_TILE, len(order) - tile * _TILE)):
                        if scores[member * _TILE + lane] >= kept[u, -1]:
                            _offer(u, order[tile * _TILE + lane], scores[member * _TILE + lane], start, had, best, kept)


@njit(forceinline=True)
def _score(user: Array, live: Array, first: int, tile: Array, spill: Array) -> None:
    """Writes a group's scores for one tile to `spill`."""
    u0, u1, u2 = live[first], live[first + 1], live[first + 2]
    u3, u4, u5 = live[first + 3], live[first + 4], live[first + 5]
    s0 = s1 = s2 = s3 = s4 = s5 = zero_row(tile)
    for d in range(len(tile)):
        row = load(tile, d)
        s0, s1, s2 = s0 + user[u0, d] * row, s1 + user[u1, d] * row, s2 + user[u2, d] * row
        s3, s4, s5 = s3 + user[u3, d] * row, s4 + user[u4, d] * row, s5 + user[u5, d] * row
    for member, row in enumerate((s0, s1, s2, s3, s4, s5)):
        store(spill, member, row)


@njit(forceinline=True)
def _offer(u: int, item: int, score: float, start: Array, had: Array, best: Array, kept: Array) -> None:
    place = best.shape[1] - 1
    if score == kept[u, place] and item > best[u, place]:
        return
    low, high = start[u], start[u + 1]
    while low < high:
        middle = (low + high) // 2
        if had[middle] == item:
            return
        low, high = (middle + 1, high) if had[middle] < item else (low, middle)
    while place > 0 and (score > kept[u, place - 1] or (score == kept[u, place - 1] and item < best[u, place - 1])):
        kept[u, place], best[u, place] = kept[u, place - 1], best[u, place - 1]
        place -= 1
    kept[u, place], best[u, place] = score, item
