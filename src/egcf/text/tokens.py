"""Text as sequences of word numbers, for models that read words in order."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from egcf.reviews.reviews import Reviews
from egcf.text.words import split_words

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n")


def split_sentences(text: str) -> list[str]:
    return [sentence for part in _SENTENCE_END.split(text) if (sentence := part.strip())]


@dataclass(frozen=True, eq=False)
class Ragged:
    """Lists of numbers, back to back: list `n` has `lengths[n]` of the `values`."""

    values: np.ndarray
    lengths: np.ndarray

    @classmethod
    def of(cls, lists: Iterable[Sequence[int]]) -> Ragged:
        lists = list(lists)
        return cls(np.fromiter(chain.from_iterable(lists), np.int64), np.fromiter(map(len, lists), np.int64))

    @property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.lengths) - self.lengths

    def take(self, rows: np.ndarray, limit: int | None = None) -> Ragged:
        """Some of the lists, each cut to its first `limit` values."""
        lengths = self.lengths[rows] if limit is None else np.minimum(self.lengths[rows], limit)
        shift = self.starts[rows] - (np.cumsum(lengths) - lengths)
        return Ragged(self.values[np.arange(lengths.sum()) + np.repeat(shift, lengths)], lengths)


def item_documents(reviews: Reviews, words: int, length: int) -> np.ndarray:
    """Each item's reviews joined, as items × `length` word numbers from 1 to `words`, padded with 0.

    Leaves out stop words and words in over half of the documents, and keeps the best of the rest by TF-IDF.
    """
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    documents: list[list[str]] = [[] for _ in range(len(reviews.items))]
    for item, text in zip(reviews.item.tolist(), reviews.text, strict=True):
        documents[item] += split_words(text)
    count, found_in = Counter(chain.from_iterable(documents)), Counter(chain.from_iterable(map(set, documents)))
    worth = {
        word: count[word] * np.log(len(documents) / found_in[word])
        for word in count
        if word not in ENGLISH_STOP_WORDS and found_in[word] <= len(documents) / 2
    }
    number = {word: n for n, word in enumerate(sorted(worth, key=lambda word: -worth[word])[:words], 1)}
    table = np.zeros((len(documents), length), np.int64)
    for row, document in zip(table, documents, strict=True):
        kept = [number[word] for word in document if word in number][:length]
        row[: len(kept)] = kept
    return table


def review_sentences(reviews: Reviews, words: int, sentences: int, length: int) -> tuple[Ragged, Ragged]:
    """Each review's first `sentences`, and each sentence's first `length` words. The rarest words share number 0."""
    texts = [
        [found[:length] for part in split_sentences(text) if (found := split_words(part))] for text in reviews.text
    ]
    counts = np.array([min(len(text), sentences) for text in texts])
    kept = [sentence for text in texts for sentence in text[:sentences]]
    common = Counter(chain.from_iterable(kept)).most_common(words)
    number = {word: n for n, (word, count) in enumerate(common, 1) if count > 1}
    return Ragged(np.arange(len(kept)), counts), Ragged.of([number.get(word, 0) for word in part] for part in kept)
