"""Each item regressed on the others: `P = (RᵀR + αK + λI)⁻¹`, `B_ij = −P_ij / P_jj`, `B_jj = 0`."""

from __future__ import annotations

import numpy as np
from scipy.linalg import inv
from scipy.sparse import csr_array

from egcf.items.neighbours import Neighbours, own_items, parts, strongest_of_all
from egcf.items.profiles import Profiles
from egcf.team import ALONE, Team

RIDGES = (1, 3, 10, 30, 100, 300, 1_000, 3_000, 10_000, 30_000)
_KEPT = 512
_NEIGHBOURS = 64


def ridge(gram: np.ndarray, l2: float) -> np.ndarray:
    """B, exactly, from a Gram matrix that it overwrites. Cubic in the items."""
    gram[np.diag_indices(len(gram))] += l2
    weights = inv(gram.T, overwrite_a=True, check_finite=False, assume_a="pos").T
    weights /= -np.diag(weights)
    np.fill_diagonal(weights, 0)
    return weights.astype(np.float32, copy=False)


def co_occurrence(rows: csr_array, team: Team) -> csr_array:
    """`RᵀR`, from each member's `rows` of R."""
    return team.sum(rows.T @ rows)


class DenseRidge:
    """Holds `RᵀR` and K, so that each further α and λ costs one solve."""

    def __init__(self, rows: csr_array, profiles: Profiles, team: Team) -> None:
        self._together, self._alike = co_occurrence(rows, team).toarray(), profiles.dense(team)

    def solve(self, text_weight: float, l2: float) -> np.ndarray:
        return ridge(self._together + np.float32(text_weight) * self._alike, l2)


class SparseRidge:
    """The same with each item regressed on its nearest neighbours only (Steck, 2019): linear in the items."""

    def __init__(self, rows: csr_array, profiles: Profiles, team: Team) -> None:
        self._own, self._team = team.sum(rows.power(2).sum(axis=0)), team
        self._together = strongest_of_all(rows.T, rows, np.sqrt(self._own), _KEPT, team=team).matrix()
        self._alike, self._described = profiles.sparse(_KEPT // 2, team)

    def solve(self, text_weight: float, l2: float) -> csr_array:
        gram = self._together + np.float32(text_weight) * self._alike
        diagonal = (self._own + text_weight * self._described + l2).astype(np.float32)
        return local_ridges(gram, diagonal, team=self._team).matrix().T.tocsr()


def local_ridges(gram: csr_array, diagonal: np.ndarray, count: int = _NEIGHBOURS, team: Team = ALONE) -> Neighbours:
    """Each item's `count` neighbours, at most 255, and its weights on them. `gram` is pruned, and has no diagonal."""
    import numba

    from egcf.items import kernels

    found, rows = Neighbours.none(len(diagonal), count), own_items(len(diagonal), team)
    found.fill(rows, gram, None, np.sqrt(diagonal))
    kernels.local_ridges(parts(gram), diagonal, rows, numba.get_num_threads(), found.column, found.value)
    return found.pooled(team)


def dense_local_ridges(gram: np.ndarray, diagonal: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """The reference for `local_ridges`, as a dense matrix, for blocks that are positive definite."""
    weights, whole = np.zeros_like(gram), np.maximum(gram, gram.T) + np.diag(diagonal)
    for item, near in enumerate(neighbours):
        near = near[near >= 0]
        weights[item, near] = np.linalg.solve(whole[np.ix_(near, near)], gram[item, near])
    return weights
