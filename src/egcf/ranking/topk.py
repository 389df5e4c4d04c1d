"""Scores to ranked lists."""

import os
import sys
from contextlib import suppress

import numpy as np

from egcf.errors import EgcfError

# Below this many scores, NumPy is done before the kernel's threads have woken.
_FEW = 300_000
# Numba takes as long to load as NumPy takes over this many scores, so a process gets that far without it.
_WORTH_LOADING = 100_000_000
# The kernels insert into a sorted list, which is slower than partitioning once the list is this long.
_LONG_LIST = 1_000
_ranked, _forked = 0, False


def top_k(scores: np.ndarray, k: int) -> np.ndarray:
    """Each row's best `k` columns, best first and ties to the lower column.

    A score of -inf bars its column, and -1 fills what is left of a short list.
    """
    k = min(k, scores.shape[1])
    if not scores.size or not k:
        return np.empty((len(scores), k), np.int64)
    if suits_kernel(scores.size, k):
        from egcf.ranking.kernels import scan_top_k

        best = np.empty((len(scores), k), np.int64)
        refuse_nan(scan_top_k(scores, best) > 0)
        return best
    return partitioned_top_k(scores, k)


def partitioned_top_k(scores: np.ndarray, k: int) -> np.ndarray:
    """The reference that `kernels.scan_top_k` must equal."""
    highest = np.partition(scores, -k, axis=1)[:, -k:]
    refuse_nan(bool(np.isnan(highest).any()))  # NaN sorts above every number.
    bar = highest[:, :1]
    kept = scores >= bar
    if np.count_nonzero(kept) > highest.size:  # Some rows have more ties with their last place than room for them.
        tied = np.flatnonzero(np.count_nonzero(kept, axis=1) > k)
        level, room = scores[tied] == bar[tied], (highest[tied] == bar[tied]).sum(axis=1, keepdims=True)
        kept[tied] ^= level & (level.cumsum(axis=1, dtype=np.int32) > room)
    rows, best = np.arange(len(scores))[:, None], np.flatnonzero(kept).reshape(-1, k) % scores.shape[1]
    best = best[rows, np.argsort(-scores[rows, best], axis=1, kind="stable")]
    return np.where(scores[rows, best] > -np.inf, best, -1)


def suits_kernel(scores: int, k: int = 1) -> bool:
    """Whether a kernel, with its loading, is the quicker way to rank so many scores."""
    global _ranked
    if scores <= _FEW or k > _LONG_LIST or _forked:
        return False
    _ranked += scores
    return _ranked > _WORTH_LOADING or _numba_has_started()


def _numba_has_started() -> bool:
    """Importing it is only half of the wait: the rest comes with the first kernel."""
    with suppress(KeyError, AttributeError, ValueError):
        return bool(sys.modules["numba"].threading_layer())
    return False


def _note_fork() -> None:
    """GNU OpenMP's threads do not survive a fork, and Numba would end the child at its first kernel."""
    global _forked
    _forked = _numba_has_started()


if os.name == "posix":
    os.register_at_fork(after_in_child=_note_fork)


def refuse_nan(broken: bool) -> None:
    if broken:
        raise EgcfError("Some scores are not numbers: training diverged. Lower `learning_rate` and fit again.")
