"""The words that a model knows, and texts as TF-IDF weights over them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import chain, repeat
from typing import TYPE_CHECKING

import numpy as np

from egcf.reviews.strings import Strings, Vocabulary
from egcf.team import ALONE, Team
from egcf.text.counts import Counts
from egcf.text.words import split_words

if TYPE_CHECKING:
    import pyarrow as pa
    from scipy.sparse import csr_array

_MAX_WORDS = 50_000
# Up to so many texts, splitting each whole is quicker than finding their distinct pieces first.
_FEW_TEXTS = 1_000


@dataclass(frozen=True, eq=False)
class Lexicon:
    """The words worth keeping, with their inverse document frequencies."""

    words: Vocabulary
    idf: np.ndarray

    @classmethod
    def fit(cls, texts: Strings, writer: np.ndarray | None = None, team: Team = ALONE) -> tuple[Lexicon, csr_array]:
        """The lexicon of these texts, and `weigh(texts)`.

        Keeps the commonest words found in at least three texts (two, in a small collection) and at most half.
        Given each text's `writer`, it keeps no word that only one of them used, which might be their name.
        """
        counts, total = Counts.of(texts), team.sum(int(texts.filled.sum()))
        usage = reduce(_added, team.each(_usage(counts, np.arange(len(texts)) if writer is None else writer)))
        found_in, writers = usage["found_in"].to_numpy(), usage["writers"].to_numpy()
        useful = (found_in >= (3 if total >= 1000 else 2)) & (found_in <= max(total / 2, 2)) & (writers > 1)
        candidates = Strings.from_arrow(usage["word"].filter(useful))
        ordered = Vocabulary.of(candidates)
        found_in = found_in[useful][ordered.find(candidates).argsort()]
        kept = np.sort(np.argsort(-found_in, kind="stable")[:_MAX_WORDS])
        idf = (1 + np.log((1 + total) / (1 + found_in[kept]))).astype(np.float32)
        lexicon = cls(Vocabulary(ordered.ids.take(kept)), idf)
        return lexicon, lexicon._weigh_counts(counts)

    def weigh(self, texts: Strings) -> csr_array:
        """TF-IDF with sublinear counts: texts × words, each row of length 1 or all zero."""
        if len(texts) > _FEW_TEXTS:
            return self._weigh_counts(Counts.of(texts))
        split, width = list(map(split_words, texts)), len(self.idf) + 1
        column = np.fromiter(map(self.columns.get, chain.from_iterable(split), repeat(-1)), np.int64)
        first = np.arange(len(texts) + 1) * width
        cell, count = np.unique((first[:-1].repeat(list(map(len, split))) + column)[column >= 0], return_counts=True)
        return self._weighted(count, cell % width, cell.searchsorted(first))

    @cached_property
    def columns(self) -> dict[str, int]:
        return {word: column for column, word in enumerate(self.words)}

    def mostly_from(self, texts: Strings, total: int) -> np.ndarray:
        """A mask of the words that owe half their count or more to these texts, out of the `total` that were fitted."""
        found_in = np.bincount(self.weigh(texts).indices, minlength=len(self.idf))
        return (found_in > 1) & (2 * found_in >= (1 + total) * np.exp(1 - self.idf) - 1)

    def keeping(self, words: np.ndarray) -> Lexicon:
        return Lexicon(Vocabulary(self.words.ids.take(words)), self.idf[words])

    def _weigh_counts(self, counts: Counts) -> csr_array:
        from scipy.sparse import vstack

        columns, blocks = self.words.find(counts.words), []
        for _, block in counts.blocks():
            known = (column := columns[block.indices]) >= 0
            start = np.append(0, np.cumsum(known))[block.indptr]
            blocks.append(self._weighted(block.data[known], column[known], start))
        return vstack(blocks) if blocks[1:] else blocks[0]

    def _weighted(self, count: np.ndarray, column: np.ndarray, start: np.ndarray) -> csr_array:
        from scipy.sparse import csr_array

        index = np.int32 if len(column) < 2**31 else np.int64
        values = (1 + np.log(count, dtype=np.float32)) * self.idf[column]
        parts = values, column.astype(index, copy=False), start.astype(index)
        weights = csr_array(parts, (len(start) - 1, len(self.idf)))
        weights.sort_indices()  # So that sums do not depend on the order in which words were first met.
        return unit_rows(weights)


def _usage(counts: Counts, writer: np.ndarray) -> pa.Table:
    """For each `word`, the texts that it is `found_in`, and its `writers`, counted up to two."""
    import pyarrow as pa

    found_in, one = np.zeros(len(counts.words), np.int64), np.zeros(len(counts.words), writer.dtype)
    shared = np.zeros(len(counts.words), bool)
    for texts, block in counts.blocks():
        by, earlier = writer[texts].repeat(np.diff(block.indptr)), one.copy()
        one[block.indices] = by
        shared |= (found_in > 0) & (one != earlier)
        shared[block.indices[by != one[block.indices]]] = True
        found_in += np.bincount(block.indices, minlength=len(found_in))
    return pa.table({"word": counts.words.to_arrow(), "found_in": found_in, "writers": 1 + shared}).filter(found_in > 0)


def _added(usage: pa.Table, other: pa.Table) -> pa.Table:
    """No writer is in both."""
    import pyarrow as pa

    sums = pa.concat_tables([usage, other]).group_by("word").aggregate([("found_in", "sum"), ("writers", "sum")])
    return sums.rename_columns([name.removesuffix("_sum") for name in sums.column_names])


def unit_rows(matrix: csr_array) -> csr_array:
    """Scales each row to length 1, in place; a zero row stays zero."""
    size = matrix.indptr[1:] - matrix.indptr[:-1]
    lengths = np.sqrt(np.add.reduceat(matrix.data**2, matrix.indptr[:-1][size > 0]))
    matrix.data /= np.maximum(lengths, 1e-12).repeat(size[size > 0])
    return matrix
