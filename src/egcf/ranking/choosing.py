"""Lists that are more than the top scores: one item for each group, or items that differ from each other."""

from collections.abc import Callable

import numpy as np

from egcf.ranking.topk import top_k

# Diversity chooses among at least so many of the best items.
_POOL = 50


def choose(
    scores: np.ndarray,
    k: int,
    group: np.ndarray | None = None,
    diversity: float = 0,
    likeness: Callable[[np.ndarray], np.ndarray] | None = None,
) -> np.ndarray:
    """As `top_k`, with at most one column of each `group`. `likeness` gives some columns' square matrix."""
    size = max(_POOL, 3 * k) if diversity else k
    best = top_k(scores, size) if group is None else _best_of_groups(scores, size, group)
    if diversity and likeness:
        for row, pool in zip(scores, best, strict=True):
            if len(found := pool[pool >= 0]) > 1:
                order = _varied(row[found], likeness(found), k, diversity)
                pool[: len(order)] = found[order]
    return best[:, :k]


def _best_of_groups(scores: np.ndarray, k: int, group: np.ndarray) -> np.ndarray:
    """Looks ever deeper into each row, until it has `k` groups or has seen every column."""
    best, short, depth = np.full((len(scores), min(k, len(group))), -1), np.arange(len(scores)), 4 * k
    while len(short):
        for row, ranked in zip(short, top_k(scores[short], depth), strict=True):
            ranked = ranked[ranked >= 0]
            found = ranked[np.sort(np.unique(group[ranked], return_index=True)[1])[:k]]
            best[row, : len(found)] = found
        short, depth = short[(best[short, -1] < 0) & (depth < len(group))], 8 * depth
    return best


def _varied(score: np.ndarray, likeness: np.ndarray, k: int, diversity: float) -> list[int]:
    """Maximal marginal relevance (Carbonell and Goldstein, 1998), over candidates that come best first.

    Scores and likenesses are both scaled to run from 0 to 1, so that `diversity` means the same for every model.
    """
    likeness = likeness + likeness.T
    np.fill_diagonal(likeness, likeness.min())
    gain, likeness = (1 - diversity) * _scaled(score), diversity * _scaled(likeness)
    order, overlap = [0], likeness[0]
    while len(order) < min(k, len(score)):
        gain[order[-1]] = -np.inf
        order.append(int((gain - overlap).argmax()))
        overlap = np.maximum(overlap, likeness[order[-1]])
    return order


def _scaled(values: np.ndarray) -> np.ndarray:
    return (values - values.min()) / max(np.ptp(values), 1e-12)
