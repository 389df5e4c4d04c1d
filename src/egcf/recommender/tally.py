"""Adding up scores. A scorer states its sum once, and the tally takes it by user, or by review to explain it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from egcf.ranking.topk import suits_kernel
from egcf.recommender.histories import Histories, spans

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# Up to so many rows and entries, a product takes less time than SciPy needs to set one up.
_FEW_ROWS, _FEW_ENTRIES = 32, 256


@dataclass(frozen=True, eq=False)
class Rows:
    """A sparse matrix of `count` rows. The `row` of its entries ascends, and entries in one cell add up."""

    count: int
    row: np.ndarray
    column: np.ndarray
    weight: np.ndarray
    few: bool

    @property
    def start(self) -> np.ndarray:
        return self.row.searchsorted(np.arange(self.count + 1)).astype(np.int32)

    def __matmul__(self, matrix: np.ndarray | csr_array) -> Product:
        if not self.few:
            from scipy.sparse import csr_array

            product = csr_array((self.weight, self.column, self.start), (self.count, matrix.shape[0])) @ matrix
            if isinstance(product, np.ndarray):
                return product
            row = np.arange(self.count).repeat(np.diff(product.indptr))
            return Rows(self.count, row, product.indices, product.data, few=False)
        if isinstance(matrix, np.ndarray):
            return ((self.row == np.arange(self.count)[:, None]) * self.weight) @ matrix[self.column]
        first = matrix.indptr[self.column]
        _, entry, slot = spans(first, matrix.indptr[self.column + 1] - first)
        weight = self.weight[entry] * matrix.data[slot]
        return Rows(self.count, self.row[entry], matrix.indices[slot], weight, few=len(slot) < 10 * _FEW_ENTRIES)

    def __mul__(self, factor: float) -> Rows:
        return Rows(self.count, self.row, self.column, self.weight * np.float32(factor), self.few)


Product = Rows | np.ndarray


class Tally:
    """`scores` has a row for each user or, if `apart`, for each review; and a column for each of `items`, or all.

    Kept apart, it leaves out whatever is owed to no review.
    """

    def __init__(self, histories: Histories, items: np.ndarray | None = None, apart: bool = False) -> None:
        self.histories, self._items, self._apart = histories, items, apart
        self._row = np.arange(len(histories.item)) if apart else histories.owner
        self._count = len(histories.item if apart else histories.users)
        self._width = len(histories.reviews.items if items is None else items)
        self._scores: np.ndarray | None = None

    @property
    def scores(self) -> np.ndarray:
        if self._scores is None:
            self._scores = np.zeros((self._count, self._width), np.float32)
        return self._scores

    def rows(self, weight: np.ndarray, few: bool | None = None) -> Rows:
        """The reviewed items, from one weight a review."""
        few = self._count <= _FEW_ROWS and len(weight) <= _FEW_ENTRIES if few is None else few
        return Rows(self._count, self._row, self.histories.item, weight.astype(np.float32, copy=False), few)

    def add_through(self, rows: Product, matrix: np.ndarray | csr_array, factor: np.ndarray | None = None) -> None:
        """`add(rows @ matrix, factor)`. Many users' product with a sparse matrix is added without being formed."""
        plain = isinstance(rows, np.ndarray) or rows.few or self._items is not None
        if plain or isinstance(matrix, np.ndarray) or not suits_kernel(self.scores.size):
            self.add(rows @ matrix, factor)
            return
        from egcf.ranking.kernels import add_product

        assert isinstance(rows, Rows)
        add_product((rows.start, rows.column, rows.weight), matrix, factor, self.scores)

    def add(self, product: Product, factor: np.ndarray | None = None) -> None:
        """`product` is made from `rows` and has every item's column, which `factor` scales. It may be overwritten."""
        if isinstance(product, np.ndarray):
            product = product if factor is None else np.multiply(product, factor, out=product)
            self._add(product if self._items is None else product[:, self._items])
            return
        row, column = product.row, product.column
        weight = product.weight if factor is None else product.weight * factor[column]
        if self._items is not None:
            wanted, order = np.isin(column, self._items), self._items.argsort()
            row, weight = row[wanted], weight[wanted]
            column = order[self._items.searchsorted(column[wanted], sorter=order)]
        np.add.at(self.scores.reshape(-1), row * self._width + column, weight.astype(np.float32, copy=False))

    def add_dots(self, own: np.ndarray, sent: np.ndarray, item: np.ndarray) -> None:
        """Adds `(own + Σ sent) · item`, for vectors with a row for each user, review and item in turn."""
        user = sent if self._apart else own + self.histories.sum(sent)
        self._add(user @ self._of_items(item).T)

    def add_for_everyone(self, score: np.ndarray) -> None:
        if not self._apart:
            np.add(self.scores, self._of_items(score), out=self.scores)

    def _of_items(self, values: np.ndarray) -> np.ndarray:
        return values if self._items is None else values[self._items]

    def _add(self, scores: np.ndarray) -> None:
        if self._scores is None:
            self._scores = np.ascontiguousarray(scores, np.float32)
        else:
            self._scores += scores
