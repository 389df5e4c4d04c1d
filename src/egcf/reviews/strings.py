"""Columns of strings as plain arrays, which can be memory-mapped, and the id ↔ index mapping."""

from __future__ import annotations

import hashlib
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING
from unicodedata import normalize

import numpy as np

if TYPE_CHECKING:
    import pyarrow as pa

_MANY = 1 << 14  # From here on, importing Arrow costs less than a loop over the strings.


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
        """If only one holds any text, its buffer is shared."""
        shifts, buffers = (
            np.cumsum([0] + [len(column.data) for column in columns]),
            [c.data for c in columns if c.data.size],
        )
        return cls(
            buffers[0] if len(buffers) == 1 else np.concatenate([column.data for column in columns]),
            np.concatenate([column.starts + shift for column, shift in zip(columns, shifts, strict=False)]),
            np.concatenate([column.ends + shift for column, shift in zip(columns, shifts, strict=False)]),
        )

    def to_arrow(self) -> pa.Array:
        packed = self.packed()
        return _column(np.append(packed.starts, len(packed.data)), packed.data)

    def packed(self) -> Strings:
        """The same strings back to back, with no bytes left over from rows that were not selected."""
        outer = (self.starts[0], self.ends[-1]) if len(self) else (0, 0)
        if outer == (0, len(self.data)) and np.array_equal(self.starts[1:], self.ends[:-1]):
            return self
        if len(self) < _MANY:
            return self._of_bytes(list(self._slices()))
        # Cut at every start and end, the bytes are an Arrow column, in which each string is one piece.
        bounds = np.sort(np.concatenate([[0], self.starts, self.ends]))
        bounds = np.append(bounds[np.append(True, bounds[1:] > bounds[:-1])], bounds[-1])
        piece = _places(bounds, self.starts)
        piece[~self.filled] = len(bounds) - 2
        if not np.array_equal((bounds[piece + 1] - bounds[piece]), self.ends - self.starts):  # Strings that overlap.
            return self._of_bytes(list(self._slices()))
        return Strings.from_arrow(_column(bounds, self.data).take(piece))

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


def _column(offsets: np.ndarray, data: np.ndarray) -> pa.Array:
    import pyarrow as pa

    return pa.LargeStringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(data))


def _places(ascending: np.ndarray, values: np.ndarray) -> np.ndarray:
    """`searchsorted`, which is several times faster when it is asked in order."""
    order, places = np.argsort(values), np.empty(len(values), np.int64)
    places[order] = np.searchsorted(ascending, values[order])
    return places


def digest(user: str) -> str:
    """Stands for a user where their id must not be kept. It is the same in every model."""
    return hashlib.sha256(f"egcf user\0{normalize('NFC', user)}".encode()).hexdigest()[:32]


def shortlex(name: str) -> tuple[int, str]:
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
        if ids is self.ids:
            return np.arange(len(self), dtype=np.int32)
        if isinstance(ids, Strings) and len(ids) >= max(_MANY, len(self) / 100):
            import pyarrow.compute as pc

            return np.array(pc.index_in(ids.to_arrow(), self.ids.to_arrow()).fill_null(-1), np.int32)
        # A few look-ups in a large mapped model should not pay for reading every id; a server's many should.
        memo = vars(self)
        memo["asked"] = memo.get("asked", 0) + len(ids)
        if "index" not in memo and memo["asked"] * 100 >= len(self):
            memo["index"] = {name: index for index, name in enumerate(self.ids)}
        search = memo["index"].get if "index" in memo else self._search
        found = [at if (at := search(name, -1)) >= 0 else search(normalize("NFC", name), -1) for name in ids]
        return np.array(found, np.int32)

    def lacks(self, ids: Strings | Sequence[str]) -> list[str]:
        return [ids[n] for n in np.flatnonzero(self.find(ids) < 0).tolist()]

    def _search(self, name: str, otherwise: int) -> int:
        at = bisect_left(self.ids, shortlex(name), key=shortlex)
        return at if at < len(self) and self.ids[at] == name else otherwise

    def __len__(self) -> int:
        return len(self.ids)

    def __iter__(self) -> Iterator[str]:
        return iter(self.ids)
