"""How often each text has each word. Counts last as long as the texts' buffer, so a fit splits each review once."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING
from weakref import finalize

import numpy as np

from egcf.reviews.strings import Strings
from egcf.text.words import split_words

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_TEXTS_A_CUT, _TEXTS_A_BLOCK = 20_000, 200_000
# For each buffer of text: where its counted texts start (-1 for an empty one), their words and their counts.
_counted: dict[int, tuple[np.ndarray, Strings, csr_array]] = {}


@dataclass(frozen=True, eq=False)
class Counts:
    """Text `n` is row `rows[n]` of `matrix`, whose columns are `words`. Both may hold other texts' too."""

    words: Strings
    matrix: csr_array
    rows: np.ndarray

    @classmethod
    def of(cls, texts: Strings) -> Counts:
        wanted = _places(texts)
        if (missing := ~np.isin(wanted, _known(texts)[0])).any():
            new = texts.take(missing)
            remember(new, [count(new.take(block)) for block in _blocks(len(new), _TEXTS_A_BLOCK)])
        starts, words, matrix = _known(texts)
        order = starts.argsort()
        return cls(words, matrix, order[starts[order].searchsorted(wanted)])

    def blocks(self) -> Iterator[tuple[slice, csr_array]]:
        """Stretches of the texts, each with its counts, so that no step copies them all."""
        return ((block, self.matrix[self.rows[block]]) for block in _blocks(len(self.rows), _TEXTS_A_BLOCK))


def remember(texts: Strings, counted: Sequence[tuple[Strings, csr_array]]) -> None:
    """Keeps the counts of these texts, given in stretches that each have words of their own."""
    import pyarrow as pa
    from scipy.sparse import csr_array, vstack

    starts, words, matrix = _known(texts)
    counted = [(words, matrix), *counted]
    coded = pa.concat_arrays([own.to_arrow() for own, _ in counted]).dictionary_encode()
    columns = np.split(np.array(coded.indices), np.cumsum([len(own) for own, _ in counted]))
    for column, (_, part) in zip(columns[1:], counted[1:], strict=False):  # The known words keep their columns.
        part.indices = column[part.indices].astype(part.indices.dtype, copy=False)
    parts = [csr_array((m.data, m.indices, m.indptr), (m.shape[0], len(coded.dictionary))) for _, m in counted]
    _counted[id(texts.data)] = np.append(starts, _places(texts)), Strings.from_arrow(coded.dictionary), vstack(parts)


def _known(texts: Strings) -> tuple[np.ndarray, Strings, csr_array]:
    from scipy.sparse import csr_array

    if (key := id(texts.data)) not in _counted:
        _counted[key] = np.array([-1]), Strings.blank(0), csr_array((1, 0), dtype=np.uint8)
        finalize(texts.data, _counted.pop, key)
    return _counted[key]


def _places(texts: Strings) -> np.ndarray:
    return np.where(texts.filled, texts.starts, -1)


def _blocks(texts: int, size: int) -> list[slice]:
    return [slice(first, first + size) for first in range(0, max(texts, 1), size)]


def count(texts: Strings) -> tuple[Strings, csr_array]:
    """Arrow cuts the texts at spaces; the slower, exact `split_words` sees each distinct piece just once."""
    import pyarrow as pa
    import pyarrow.compute as pc
    from scipy.sparse import csr_array

    def cut(block: slice) -> tuple[np.ndarray, pa.DictionaryArray]:
        lists = pc.ascii_split_whitespace(texts.take(block).to_arrow())
        return np.diff(lists.offsets), pc.dictionary_encode(pc.ascii_lower(lists.flatten()))

    def tally(lengths: np.ndarray, found: pa.DictionaryArray) -> csr_array:
        columns, starts = np.array(found.indices), np.append(0, np.cumsum(lengths))
        starts = starts.astype(np.int32) if starts[-1] < 2**31 else starts
        return csr_array((np.ones(len(columns), np.int32), columns, starts), (len(lengths), len(found.dictionary)))

    lengths, blocks = zip(*map(cut, _blocks(len(texts), _TEXTS_A_CUT)), strict=True)
    pieces = pa.chunked_array(blocks).unify_dictionaries().combine_chunks()
    split = [split_words(piece) for piece in pieces.dictionary.to_pylist()]
    words = pc.dictionary_encode(pa.array(chain(*split), pa.large_string()))
    counts = tally(np.concatenate(lengths), pieces) @ tally(np.fromiter(map(len, split), np.int64), words)
    counts.data = counts.data.astype(np.min_scalar_type(counts.data.max(initial=0)))
    return Strings.from_arrow(words.dictionary), counts
