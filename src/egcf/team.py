"""The processes that share one fit. Each holds some of the users, and all run the same code.

Whatever depends on every row is put together through a `Team`. Each member must make the same calls in the same
order, so a call may never sit behind a condition on a member's own rows.
"""

from collections.abc import Iterator
from functools import reduce
from operator import add
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")


class Team:
    """This one has a single member. `cluster.members` gives the first three methods to several."""

    rank, size = 0, 1
    nearby = 1  # The members on this machine.

    def add_up(self, values: Any) -> None:
        """Makes a contiguous array or tensor the sum of every member's, in place."""

    def told(self, value: T, by: int = 0) -> T:
        """One member's value; by default the first's, which settles what rounding might make differ."""
        return value

    def dealt(self, values: list[T]) -> list[T]:
        """Hands each member its place in `values`, and returns what each handed to this one."""
        return values

    def each(self, value: T) -> Iterator[T]:
        """Every member's value, one at a time."""
        return (self.told(value, by) for by in range(self.size))

    def sum(self, value: Any) -> Any:
        """Of numbers, of arrays or of sparse matrices."""
        if self.size == 1 or hasattr(value, "nnz"):
            return reduce(add, self.each(value))
        self.add_up(total := np.array(value, order="C"))
        return total if total.ndim else total.item()

    def stacked(self, rows: Any) -> Any:
        """Every member's rows, of an array or of a sparse matrix."""
        if self.size == 1:
            return rows
        from scipy.sparse import vstack

        return (vstack if hasattr(rows, "nnz") else np.concatenate)(list(self.each(rows)))

    def share(self, wanted: int, own: int) -> int:
        """How many of its `own` things this member gives to a sample of so many from all."""
        return -(-wanted * own // max(self.sum(own), 1))


ALONE = Team()
