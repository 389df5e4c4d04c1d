"""Numba kernels behind `neighbours` and `ridge`. Each row is one thread's work, so results never vary."""

import numpy as np
from numba import prange

from egcf.simd import kernel

Array = np.ndarray
_MIN_PIVOT = np.float32(0.1)


@kernel
def strongest_products(
    left: tuple[Array, Array, Array],
    right: tuple[Array, Array, Array],
    norm: Array,
    shrink: float,
    rows: Array,
    shares: int,
    column: Array,
    value: Array,
) -> None:
    """Must equal `neighbours.dense_strongest` in these `rows`. `left` and `right` are CSR, all positive."""
    (left_start, left_index, left_data), (right_start, right_index, right_data) = left, right
    items, count = column.shape
    for share in prange(shares):
        sums, touched = np.zeros(items, np.float32), np.empty(items + 1, np.uint32)
        weakness, product = np.empty(items + 1, np.float64), np.empty(items + 1, np.float32)
        for i in rows[share::shares]:
            sums[i], found = 1, 0  # An item is not its own neighbour.
            for slot in range(left_start[i], left_start[i + 1]):
                row, factor = slice(right_start[left_index[slot]], right_start[left_index[slot] + 1]), left_data[slot]
                index, data = right_index[row], right_data[row]
                for n in range(len(index)):
                    touched[np.uint64(found)] = j = np.uint32(index[n])
                    found += sums[j] == 0
                    sums[j] += max(factor * data[n], np.float32(1e-30))
            # The bar of the first few is one that the last place must reach, and most entries do not.
            few, bar, kept = int(np.sqrt(found * count)), np.inf, 0
            if few > 2 * count:
                for n in range(few):
                    weakness[n] = -sums[touched[n]] / (norm[i] * norm[touched[n]] + shrink)
                bar = np.partition(weakness[:few], count - 1)[count - 1]
            for n in range(found):
                j, at = touched[n], np.uint64(kept)
                weak = -sums[j] / (norm[i] * norm[j] + shrink)
                touched[at], weakness[at], product[at], sums[j] = j, weak, sums[j], 0
                kept += weak <= bar
            found, kept, sums[i] = kept, 0, 0
            bar = np.partition(weakness[:found], count - 1)[count - 1] if found > count else np.inf
            for n in range(found):
                if weakness[n] < bar:
                    column[i, kept], value[i, kept] = touched[n], product[n]
                    kept += 1
            tied = np.flatnonzero(weakness[:found] == bar)
            for n in tied[np.argsort(touched[tied])][: count - kept]:
                column[i, kept], value[i, kept] = touched[n], product[n]
                kept += 1


@kernel(fastmath=True)
def local_ridges(
    gram: tuple[Array, Array, Array], diagonal: Array, rows: Array, shares: int, column: Array, value: Array
) -> None:
    """Must equal `ridge.dense_local_ridges`: replaces these `rows` of `value` by their items' regression weights."""
    start, index, data = gram
    items, count = column.shape
    for share in prange(shares):
        # Entries of items that are not neighbours land in a spare last column, which saves a branch.
        # A byte an item keeps `place` in the cache.
        place, block = np.full(items, count, np.uint8), np.empty((count, count + 1), np.float32)
        for i in rows[share::shares]:
            size, b = np.count_nonzero(column[i] >= 0), value[i]
            for r in range(size):
                place[column[i, r]] = r
            for r in range(size):
                row, j = block[r], column[i, r]
                row[:size] = 0
                others, entries = index[start[j] : start[j + 1]], data[start[j] : start[j + 1]]
                for n in range(len(others)):
                    row[place[np.uint32(others[n])]] = entries[n]
            for r in range(size):  # Cholesky, with the forward substitution.
                row, own = block[r], diagonal[column[i, r]]
                place[column[i, r]] = count
                for c in range(r):
                    other, dot = block[c], np.float32(0)
                    for k in range(c):
                        dot += row[k] * other[k]
                    row[c] = (max(row[c], other[r]) - dot) * other[c]
                square, dot = np.float32(0), np.float32(0)
                for k in range(r):
                    square += row[k] * row[k]
                    dot += row[k] * b[k]
                # Pruning can leave a block indefinite. The neighbour that does so is left out.
                row[r] = 1 / np.sqrt(own - square) if own - square > _MIN_PIVOT * own else 0
                b[r] = (b[r] - dot) * row[r]
            for r in range(size - 1, -1, -1):
                row = block[r]
                b[r] *= row[r]
                solved = b[r]
                for k in range(r):
                    b[k] -= row[k] * solved
