"""Columns of strings as plain arrays, which can be memory-mapped, and the id ↔ index mapping."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True, eq=False)
class Strings:
    """String `n` is the UTF-8 bytes `data[starts[n]:ends[n]]`, so that selecting rows copies no text."""

    data: np.ndarray
    starts: np.ndarray
    ends: np.ndarray

    @classmethod
    def of(cls, values: Iterable[str]) -> Strings:
        return cls._of_bytes([value.encode() for value in values])

    @classmethod
    def _of_bytes(cls, values: Sequence[bytes | memoryview]) -> Strings:
        offsets = np.zeros(len(values) + 1, np.int64)
        np.cumsum(np.fromiter(map(len, values), np.int64, len(values)), out=offsets[1:])
        return cls(np.frombuffer(b"".join(values), np.uint8), offsets[:-1], offsets[1:])

    @classmethod
    def blank(cls, count: int) -> Strings:
        return cls(np.zeros(0, np.uint8), np.zeros(count, np.int64), np.zeros(count, np.int64))

    @classmethod
    def from_arrow(cls, values: pa.Array | pa.ChunkedArray) -> Strings:
        """Nulls become empty strings."""
        import pyarrow as pa

        values = values.cast(pa.large_string()).fill_null("")
        if isinstance(values, pa.ChunkedArray):
            values = values.combine_chunks()
        _, offsets, data = values.buffers()
        bounds = np.frombuffer(offsets, np.int64)[values.offset : values.offset + len(values) + 1]
        return cls(np.frombuffer(data or b"", np.uint8), bounds[:-1], bounds[1:])

    @classmethod
    def concatenate(cls, columns: Sequence[Strings]) -> Strings:
        shifts = np.cumsum([0] + [len(column.data) for column in columns])
        return cls(
            np.concatenate([column.data for column in columns]),
            np.concatenate([column.starts + shift for column, shift in zip(columns, shifts, strict=False)]),
            np.concatenate([column.ends + shift for column, shift in zip(columns, shifts, strict=False)]),
        )

    def to_arrow(self) -> pa.Array:
        import pyarrow as pa

        packed = self.packed()
        offsets = np.append(packed.starts, len(packed.data))
        return pa.LargeStringArray.from_buffers(len(self), pa.py_buffer(offsets), pa.py_buffer(packed.data))

    def packed(self) -> Strings:
        """The same strings back to back, with no bytes left over from rows that were not selected."""
        if np.array_equal(np.append(self.starts, len(self.data)), np.append(0, self.ends)):
            return self
        return self._of_bytes(list(self._slices()))

    def take(self, rows: np.ndarray | slice) -> Strings:
        return Strings(self.data, self.starts[rows], self.ends[rows])

    @property
    def filled(self) -> np.ndarray:
        return self.ends > self.starts

    def _slices(self) -> Iterator[memoryview]:
        view = self.data.data
        return (view[start:end] for start, end in zip(self.starts.tolist(), self.ends.tolist(), strict=True))

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, row: int) -> str:
        return self.data[self.starts[row] : self.ends[row]].tobytes().decode()

    def __iter__(self) -> Iterator[str]:
        return (str(piece, "utf-8") for piece in self._slices())


def _shortlex(name: str) -> tuple[int, str]:
    return len(name), name


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Distinct ids, shorter first and then alphabetical, which puts whole numbers in numeric order."""

    ids: Strings

    @classmethod
    def of(cls, ids: Iterable[str]) -> Vocabulary:
        return cls(Strings.of(sorted(sorted(set(ids)), key=len)))

    def find(self, ids: Strings | Sequence[str]) -> np.ndarray:
        """The index of each id, or -1 for one that is not here."""
        # A few look-ups in a large mapped model should not pay for reading every id.
        if len(ids) * 100 < len(self):
            return np.array([self._search(name) for name in ids], np.int32)
        return np.array([self._index.get(name, -1) for name in ids], np.int32)

    def _search(self, name: str) -> int:
        at = bisect_left(self.ids, _shortlex(name), key=_shortlex)
        return at if at < len(self) and self.ids[at] == name else -1

    @cached_property
    def _index(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.ids)}

    def __len__(self) -> int:
        return len(self.ids)

    def __iter__(self) -> Iterator[str]:
        return iter(self.ids)
