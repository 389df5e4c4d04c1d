"""Each item's strongest neighbours, in memory that is linear in the items."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, eye_array, sparray


@dataclass(frozen=True)
class Neighbours:
    """Both arrays are items × count. A `column` of -1, with `value` 0, fills a short row."""

    column: np.ndarray
    value: np.ndarray

    def matrix(self) -> csr_array:
        found, items = self.column >= 0, len(self.column)
        start = np.append(0, np.cumsum(found.sum(axis=1)))
        return csr_array((self.value[found], self.column[found], start), shape=(items, items))


def strongest(left: sparray, right: sparray | None, norm: np.ndarray, count: int, shrink: float = 0) -> Neighbours:
    """Each row's `count` entries of `left @ right` that are largest once divided by `norm_i norm_j + shrink`.

    The diagonal is left out, ties go to the lower column, and values are returned undivided.
    """
    import numba

    from egcf.items import kernels

    items = len(norm)
    shape = items, min(count, items)
    found = Neighbours(np.full(shape, -1, np.int32), np.zeros(shape, np.float32))
    factors = parts(left), parts(eye_array(items) if right is None else right)
    shares = numba.get_num_threads()
    kernels.strongest_products(*factors, norm.astype(float), float(shrink), shares, found.column, found.value)
    return found


def dense_strongest(product: np.ndarray, norm: np.ndarray, count: int, shrink: float) -> np.ndarray:
    """The reference for `strongest`, as a dense matrix."""
    product = product * (1 - np.eye(len(product)))
    order = np.argsort(-product / (np.outer(norm, norm) + shrink), axis=1, kind="stable")
    np.put_along_axis(product, order[:, count:], 0, axis=1)
    return product


def parts(matrix: sparray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A sparse matrix's rows, in the types that the kernels are compiled for."""
    matrix = matrix.tocsr()
    return np.array(matrix.indptr, np.int64), np.array(matrix.indices, np.int32), np.array(matrix.data, np.float32)
