"""Text as word counts, in any script."""

from __future__ import annotations

import re
import unicodedata
from functools import cache
from itertools import chain
from typing import TYPE_CHECKING
from weakref import finalize

import numpy as np

from egcf.reviews.strings import Strings

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# Thai, Lao, Myanmar, Khmer, kana and Han are written without spaces; Hangul glues particles to its words.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7a3"
_EMOJI = "\u2600-\u27bf\u2b50\U0001f300-\U0001faff"
_BLOCK = 20_000
ASCII_GAPS = bytes(byte if byte > 127 or chr(byte).isalnum() else ord(" ") for byte in range(256))
# For each buffer of text: where its counted texts start (-1 for an empty one), their words and their counts.
_counted: dict[int, tuple[np.ndarray, Strings, csr_array]] = {}


@cache
def _word_pattern() -> re.Pattern[str]:
    # `\w` leaves out combining marks, which are the vowels of Indic scripts.
    marks = "".join(c for c in map(chr, range(0xE00)) if unicodedata.category(c)[0] == "M")
    pair, lone = f"(?=([{_UNSPACED}]{{2}}))", f"(?<![{_UNSPACED}])[{_UNSPACED}]"
    return re.compile(f"{pair}.|((?:[^\\W_{_UNSPACED}]|[{marks}]){{2,}}|{lone}|[{_EMOJI}])")


def split_words(text: str) -> list[str]:
    """Runs of two or more letters or digits, emoji, and each two adjacent characters of unspaced scripts."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    # Cutting at ASCII punctuation is many times quicker than the pattern, and leaves it little to do.
    pieces = folded.encode().translate(ASCII_GAPS).decode().split()
    if folded.isascii():
        return [piece for piece in pieces if len(piece) > 1]
    words: list[str] = []
    for piece in pieces:
        if not piece.isascii():
            words += [pair or word for pair, word in _word_pattern().findall(piece)]
        elif len(piece) > 1:
            words.append(piece)
    return words


def count_words(texts: Strings) -> tuple[Strings, csr_array]:
    """Distinct words, which may include others' too, and the texts × words matrix of their counts.

    Counts last as long as the texts' buffer, so that a fit splits each review once, whichever rows it selects.
    """
    from scipy.sparse import csr_array, vstack

    key, wanted = id(texts.data), np.where(texts.filled, texts.starts, -1)
    if key not in _counted:
        _counted[key] = np.array([-1]), Strings.blank(0), csr_array((1, 0), dtype=np.float32)
        finalize(texts.data, _counted.pop, key)
    starts, words, counts = _counted[key]
    if (missing := ~np.isin(wanted, starts)).any():
        words, more = _count(texts.take(missing), words)
        counts = csr_array((counts.data, counts.indices, counts.indptr), (len(starts), len(words)))
        starts, counts = np.append(starts, wanted[missing]), vstack([counts, more], "csr")
        _counted[key] = starts, words, counts
    order = starts.argsort()
    return words, counts[order[starts.searchsorted(wanted, sorter=order)]]


def _count(texts: Strings, known: Strings) -> tuple[Strings, csr_array]:
    """Arrow cuts the texts at spaces; the slower, exact `split_words` sees each distinct piece just once.

    The `known` words keep their columns.
    """
    import pyarrow as pa
    import pyarrow.compute as pc
    from scipy.sparse import csr_array

    def cut(start: int) -> tuple[np.ndarray, pa.DictionaryArray]:
        lists = pc.ascii_split_whitespace(texts.take(slice(start, start + _BLOCK)).to_arrow())
        return np.diff(lists.offsets), pc.dictionary_encode(pc.ascii_lower(lists.flatten()))

    def tally(lengths: np.ndarray, found: pa.DictionaryArray) -> csr_array:
        columns, starts = np.array(found.indices), np.append(0, np.cumsum(lengths))
        starts = starts.astype(np.int32) if starts[-1] < 2**31 else starts
        shape = len(lengths), len(found.dictionary)
        return csr_array((np.ones(len(columns), np.float32), columns, starts), shape=shape)

    lengths, blocks = zip(*map(cut, range(0, max(len(texts), 1), _BLOCK)), strict=True)
    pieces = pa.chunked_array(blocks).unify_dictionaries().combine_chunks()
    split = [split_words(piece) for piece in pieces.dictionary.to_pylist()]
    words = pc.dictionary_encode(pa.array(chain(known, *split), pa.large_string()))[len(known) :]
    counts = tally(np.concatenate(lengths), pieces) @ tally(np.fromiter(map(len, split), np.int64), words)
    return Strings.from_arrow(words.dictionary), counts
