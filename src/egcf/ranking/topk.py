"""Scores to ranked lists."""

import numpy as np

from egcf.errors import EgcfError

# Below this many scores, sorting them takes less time than loading the compiled kernel.
_SORTABLE = 300_000
# The kernel inserts into a sorted list, which is slower than sorting once the list is this long.
_LONG_LIST = 1_000


def top_k(scores: np.ndarray, k: int) -> np.ndarray:
    """Each row's best `k` columns, best first and ties to the lower column.

    A score of -inf bars its column, and -1 fills what is left of a short list.
    """
    k = min(k, scores.shape[1])
    if scores.size <= _SORTABLE or k > _LONG_LIST:
        best, broken = sorted_top_k(scores, k), np.isnan(scores).any()
    else:
        from egcf.ranking.kernels import scan_top_k

        best = np.empty((len(scores), k), np.int64)
        broken = scan_top_k(scores, best)
    if broken:
        raise EgcfError("Some scores are not numbers: training diverged. Lower `learning_rate` and fit again.")
    return best


def sorted_top_k(scores: np.ndarray, k: int) -> np.ndarray:
    """The reference that `kernels.scan_top_k` must equal."""
    best = np.argsort(-scores, axis=1, kind="stable")[:, :k]
    return np.where(np.take_along_axis(scores, best, axis=1) > -np.inf, best, -1)
