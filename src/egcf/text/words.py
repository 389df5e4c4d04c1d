"""Text as weighted word counts, in any script."""

from __future__ import annotations

import re
import unicodedata
from dataclasses import dataclass
from functools import cache
from itertools import chain
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np

from egcf.reviews.strings import Strings, Vocabulary

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# Thai, Lao, Myanmar, Khmer, kana and Han are written without spaces; Hangul glues particles to its words.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7a3"
_EMOJI = "\u2600-\u27bf\u2b50\U0001f300-\U0001faff"
_MAX_WORDS = 50_000
_BLOCK = 20_000
_counted: WeakKeyDictionary[Strings, tuple[Strings, csr_array]] = WeakKeyDictionary()


@cache
def _word_pattern() -> re.Pattern[str]:
    # `\w` leaves out combining marks, which are the vowels of Indic scripts.
    marks = "".join(c for c in map(chr, range(0xE00)) if unicodedata.category(c)[0] == "M")
    pair, lone = f"(?=([{_UNSPACED}]{{2}}))", f"(?<![{_UNSPACED}])[{_UNSPACED}]"
    return re.compile(f"{pair}.|((?:[^\\W_{_UNSPACED}]|[{marks}]){{2,}}|{lone}|[{_EMOJI}])")


def split_words(text: str) -> list[str]:
    """Runs of two or more letters or digits, emoji, and each two adjacent characters of unspaced scripts."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    return [pair or word for pair, word in _word_pattern().findall(folded)]


def count_words(texts: Strings) -> tuple[Strings, csr_array]:
    """The distinct words, and the texts × words matrix of their counts. Kept for as long as `texts` is."""
    if texts not in _counted:
        _counted[texts] = _count(texts)
    return _counted[texts]


def _count(texts: Strings) -> tuple[Strings, csr_array]:
    """Arrow cuts the texts at spaces; the slower, exact `split_words` sees each distinct piece just once."""
    import pyarrow as pa
    import pyarrow.compute as pc
    from scipy.sparse import csr_array

    def cut(start: int) -> tuple[np.ndarray, pa.DictionaryArray]:
        lists = pc.ascii_split_whitespace(texts.take(slice(start, start + _BLOCK)).to_arrow())
        return np.diff(lists.offsets), pc.dictionary_encode(pc.ascii_lower(lists.flatten()))

    def tally(lengths: np.ndarray, found: pa.DictionaryArray) -> csr_array:
        columns, starts = np.array(found.indices), np.append(0, np.cumsum(lengths))
        shape = len(lengths), len(found.dictionary)
        return csr_array((np.ones(len(columns), np.float32), columns, starts), shape=shape)

    lengths, blocks = zip(*map(cut, range(0, max(len(texts), 1), _BLOCK)), strict=True)
    pieces = pa.chunked_array(blocks).unify_dictionaries().combine_chunks()
    split = [split_words(piece) for piece in pieces.dictionary.to_pylist()]
    words = pc.dictionary_encode(pa.array(chain.from_iterable(split), pa.large_string()))
    counts = tally(np.concatenate(lengths), pieces) @ tally(np.fromiter(map(len, split), np.int64), words)
    return Strings.from_arrow(words.dictionary), counts


@dataclass(frozen=True, eq=False)
class Lexicon:
    """The words worth keeping, with their inverse document frequencies."""

    words: Vocabulary
    idf: np.ndarray

    @classmethod
    def fit(cls, texts: Strings) -> tuple[Lexicon, csr_array]:
        """The lexicon of these texts, and `weigh(texts)`.

        Keeps the commonest words found in at least three texts (two, in a small collection) and at most half.
        """
        words, counts = count_words(texts)
        total = int(texts.filled.sum())
        found_in = np.bincount(counts.indices, minlength=len(words))
        useful = np.flatnonzero((found_in >= (3 if total >= 1000 else 2)) & (found_in <= max(total / 2, 2)))
        kept = useful[np.argsort(-found_in[useful], kind="stable")[:_MAX_WORDS]]
        vocabulary = Vocabulary.of(words.take(kept))
        idf = np.empty(len(kept), np.float32)
        idf[vocabulary.find(words.take(kept))] = 1 + np.log((1 + total) / (1 + found_in[kept]))
        lexicon = cls(vocabulary, idf)
        return lexicon, lexicon._weigh_counts(words, counts)

    def weigh(self, texts: Strings) -> csr_array:
        """TF-IDF with sublinear counts: texts × words, each row of length 1 or all zero."""
        return self._weigh_counts(*count_words(texts))

    def _weigh_counts(self, words: Strings, counts: csr_array) -> csr_array:
        from scipy.sparse import csr_array

        column = self.words.find(words)[counts.indices]
        known = column >= 0
        starts = np.append(0, np.cumsum(known))[counts.indptr]
        weights = (1 + np.log(counts.data[known])) * self.idf[column[known]]
        return unit_rows(csr_array((weights, column[known], starts), (counts.shape[0], len(self.words))))


def unit_rows(matrix: csr_array) -> csr_array:
    """Scales each row to length 1, in place; a zero row stays zero."""
    squares = type(matrix)((matrix.data**2, matrix.indices, matrix.indptr), matrix.shape)
    lengths = np.sqrt(squares @ np.ones(matrix.shape[1], matrix.dtype))
    matrix.data /= np.repeat(np.maximum(lengths, 1e-12), np.diff(matrix.indptr))
    return matrix
