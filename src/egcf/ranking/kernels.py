"""The Numba kernels that make blocks of scores and rank them."""

from typing import Any

import numpy as np
from numba import prange

from egcf.simd import fixed, kernel

Sparse = tuple[np.ndarray, ...]
_RUN = 32


def add_product(left: Sparse, matrix: Any, factor: np.ndarray | None, scores: np.ndarray) -> None:
    """Must equal `scores += left @ matrix * factor`. `left` is the three arrays of a CSR matrix, starts first."""
    left, right = tuple(map(fixed, left)), tuple(map(fixed, (matrix.indptr, matrix.indices, matrix.data)))
    _add_product(*left, *right, fixed(np.zeros(0, np.float32) if factor is None else factor), scores)


@kernel
def _add_product(
    start: np.ndarray,
    middle: np.ndarray,
    weight: np.ndarray,
    first: np.ndarray,
    column: np.ndarray,
    value: np.ndarray,
    factor: np.ndarray,
    scores: np.ndarray,
) -> None:
    for n in prange(len(scores)):
        row = scores[n]
        for entry in range(start[n], start[n + 1]):
            slots, scale = slice(first[middle[entry]], first[middle[entry] + 1]), weight[entry]
            columns, values = column[slots], value[slots]
            if len(factor):
                for slot in range(len(columns)):
                    row[np.uint32(columns[slot])] += scale * values[slot] * factor[np.uint32(columns[slot])]
            else:
                for slot in range(len(columns)):
                    row[np.uint32(columns[slot])] += scale * values[slot]


@kernel
def scan_top_k(scores: np.ndarray, best: np.ndarray) -> int:
    """Fills `best` as `topk.partitioned_top_k` would, and returns the number of NaN scores."""
    k, columns, broken = best.shape[1], scores.shape[1], 0
    for n in prange(len(scores)):
        kept, chosen = np.full(k, -np.inf, scores.dtype), best[n]
        chosen[:] = -1
        for first in range(0, columns, _RUN):
            run, bar, beaten = scores[n, first : first + _RUN], kept[k - 1], 0
            # Nearly every run holds nothing for the list, and counting finds that out in a few vector steps.
            if len(run) == _RUN:
                for offset in range(_RUN):
                    beaten += run[offset] <= bar
            if beaten == _RUN:
                continue
            for offset in range(len(run)):
                score, place = run[offset], k - 1
                broken += score != score
                if score > kept[place]:
                    while place > 0 and score > kept[place - 1]:
                        kept[place], chosen[place] = kept[place - 1], chosen[place - 1]
                        place -= 1
                    kept[place], chosen[place] = score, first + offset
    return broken
