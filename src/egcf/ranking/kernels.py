"""The Numba kernel behind `topk`."""

import numpy as np
from numba import prange

from egcf.simd import kernel

_RUN = 32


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
