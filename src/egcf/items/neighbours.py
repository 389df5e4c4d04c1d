"""Each item's strongest neighbours, in memory that is linear in the items."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array, sparray

from egcf.team import ALONE, Team

# The most entries of a product that a member of a team holds before they are pruned.
_ENTRIES_A_ROUND = 5_000_000


@dataclass(frozen=True)
class Neighbours:
    """Both arrays are items × count. A `column` of -1, with `value` 0, fills a short row."""

    column: np.ndarray
    value: np.ndarray

    @classmethod
    def none(cls, items: int, count: int) -> Neighbours:
        shape = items, min(count, items)
        return cls(np.full(shape, -1, np.int32), np.zeros(shape, np.float32))

    def fill(self, rows: np.ndarray, left: sparray, right: sparray | None, norm: np.ndarray, shrink: float = 0) -> None:
        """Makes these rows those of `strongest`."""
        import numba

        from egcf.items import kernels

        factors = parts(left), parts(eye_array(len(norm)) if right is None else right)
        scale, threads = (norm.astype(float), float(shrink)), numba.get_num_threads()
        kernels.strongest_products(*factors, *scale, np.ascontiguousarray(rows), threads, self.column, self.value)

    def pooled(self, team: Team) -> Neighbours:
        """With the rows that the other members filled."""
        self.column[:] += 1
        team.add_up(self.column)
        team.add_up(self.value)
        self.column[:] -= 1
        return self

    def matrix(self) -> csr_array:
        found, items = self.column >= 0, len(self.column)
        start = np.append(0, np.cumsum(found.sum(axis=1))).astype(np.int32 if found.size < 2**31 else np.int64)
        return csr_array((self.value[found], self.column[found], start), shape=(items, items))


def own_items(items: int, team: Team) -> np.ndarray:
    return np.arange(team.rank, items, team.size)


def strongest(
    left: sparray, right: sparray | None, norm: np.ndarray, count: int, shrink: float = 0, team: Team = ALONE
) -> Neighbours:
    """Each row's `count` entries of `left @ right` that are largest once divided by `norm_i norm_j + shrink`.

    The diagonal is left out, ties go to the lower column, and values are returned undivided. The members of a `team`
    all have the same factors, and share out the rows.
    """
    found = Neighbours.none(len(norm), count)
    found.fill(own_items(len(norm), team), left, right, norm, shrink)
    return found.pooled(team)


def strongest_of_all(
    left: sparray, right: sparray, norm: np.ndarray, count: int, shrink: float = 0, team: Team = ALONE
) -> Neighbours:
    """`strongest`, of the sum of the members' products. A row must be summed before it is pruned, so each member is
    sent the others' parts of its rows, a few at a time.
    """
    if team.size == 1:
        return strongest(left, right, norm, count, shrink)
    left, right, found = left.tocsr(), right.tocsr(), Neighbours.none(len(norm), count)
    entries = team.sum(np.minimum((left != 0) @ np.diff(right.indptr).astype(np.int64), len(norm)))
    turn, owner = np.cumsum(entries) // (_ENTRIES_A_ROUND * team.size), np.arange(len(norm)) % team.size
    for now in np.unique(turn):
        theirs = [(turn == now) & (owner == member) for member in range(team.size)]
        first, *others = team.dealt(
            [diags_array(rows, dtype=left.dtype, format="csr") @ left @ right for rows in theirs]
        )
        found.fill(np.flatnonzero(theirs[team.rank]), sum(others, first), None, norm, shrink)
    return found.pooled(team)


def dense_strongest(product: np.ndarray, norm: np.ndarray, count: int, shrink: float) -> np.ndarray:
    """The reference for `strongest`, as a dense matrix."""
    product = product * (1 - np.eye(len(product)))
    order = np.argsort(-product / (np.outer(norm, norm) + shrink), axis=1, kind="stable")
    np.put_along_axis(product, order[:, count:], 0, axis=1)
    return product


def parts(matrix: sparray) -> tuple[np.ndarray, ...]:
    """A sparse matrix's rows, in the types that the kernels are compiled for."""
    matrix = matrix.tocsr()
    kinds = zip((matrix.indptr, matrix.indices, matrix.data), (np.int64, np.int32, np.float32), strict=True)
    return tuple(np.require(part, kind, ["C", "W"]) for part, kind in kinds)
