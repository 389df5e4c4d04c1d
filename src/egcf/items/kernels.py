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
        sums, touched = np.zeros(items, np.float32), np.empty(items + 1, np.int32)
        for i in rows[share::shares]:
            sums[i], found = 1, 0  # An item is not its own neighbour.
            for slot in range(left_start[i], left_start[i + 1]):
                middle, factor = left_index[slot], left_data[slot]
                for other in range(right_start[middle], right_start[middle + 1]):
                    j = right_index[other]
                    touched[found] = j
                    found += sums[j] == 0
                    sums[j] += max(factor * right_data[other], np.float32(1e-30))
            weakness = np.empty(found, np.float64)
            for n in range(found):
                weakness[n] = -sums[touched[n]] / (norm[i] * norm[touched[n]] + shrink)
            bar = np.partition(weakness, count - 1)[count - 1] if found > count else np.inf
            kept = 0
            for n in range(found):
                if weakness[n] < bar:
                    column[i, kept] = touched[n]
                    kept += 1
            for j in np.sort(touched[:found][weakness == bar])[: count - kept]:
                column[i, kept] = j
                kept += 1
            for n in range(kept):
                value[i, n] = sums[column[i, n]]
            for n in range(found):
                sums[touched[n]] = 0
            sums[i] = 0


@kernel(fastmath=True)
def local_ridges(
    gram: tuple[Array, Array, Array], diagonal: Array, rows: Array, shares: int, column: Array, value: Array
) -> None:
    """Must equal `ridge.dense_local_ridges`: replaces these `rows` of `value` by their items' regression weights."""
    start, index, data = gram
    items, count = column.shape
    for share in prange(shares):
        # Entries of items that are not neighbours land in a spare last column, which saves a branch.
        place, block = np.full(items, count, np.int32), np.empty((count, count + 1), np.float32)
        for i in rows[share::shares]:
            size, b = np.count_nonzero(column[i] >= 0), value[i]
            for r in range(size):
                place[column[i, r]] = r
            for r in range(size):
                row, j = block[r], column[i, r]
                row[:size] = 0
                for slot in range(start[j], start[j + 1]):
                    row[place[index[slot]]] = data[slot]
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
