"""What the reviews of each item say, as sums that later reviews can be added to without reading the others again."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from egcf.reviews.reviews import Reviews
from egcf.reviews.strings import Strings
from egcf.text.encoders import Encoder, NoText, Tfidf
from egcf.text.lexicon import Lexicon

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# Taking a review out again leaves less than this, through rounding.
_RESIDUE = 1e-4
# Words like "but" are a little commoner than usual for many an item.
_LEAST_LIFT = 2


@dataclass(frozen=True, eq=False)
class Said:
    """For each item, the sum of its reviews' TF-IDF weights (`words`), and of their `encoder` vectors (`meaning`)."""

    lexicon: Lexicon
    words: csr_array
    encoder: Encoder
    meaning: np.ndarray

    @classmethod
    def of(cls, reviews: Reviews, lexicon: Lexicon, weights: csr_array, encoder: Encoder, vectors: np.ndarray) -> Said:
        """From each review's weights and vector. `tfidf` vectors only reduce the words, and are left out."""
        if isinstance(encoder, Tfidf):
            encoder, vectors = NoText(), vectors[:, :0]
        by_item = _by_item(reviews)
        words = by_item @ weights
        words.sort_indices()
        return cls(lexicon, reviews.team.sum(words), encoder, reviews.team.sum(by_item @ np.asarray(vectors, "f4")))

    def changed(self, added: Reviews, removed: Reviews) -> Said:
        """Both are indexed by our items."""
        said = self.without(removed)
        more = Said.of(added, self.lexicon, self.lexicon.weigh(added.text), self.encoder, self.encoder.encode(added))
        return replace(said, words=said.words + more.words, meaning=said.meaning + more.meaning)

    def without(self, reviews: Reviews) -> Said:
        """Takes out these reviews' words. Their meaning stays, because only the encoder could tell it."""
        if not reviews.text.filled.any():
            return self
        words = self.words - (_by_item(reviews) @ self.lexicon.weigh(reviews.text)).sorted_indices()
        words.data[words.data < _RESIDUE] = 0
        words.eliminate_zeros()
        return replace(self, words=words)

    def reindexed(self, source: np.ndarray) -> Said:
        """Item `n` gets what was said of item `source[n]`, or nothing where that is -1."""
        from scipy.sparse import csr_array

        start = np.append(self.words.indptr, self.words.indptr[-1])
        words = csr_array((self.words.data, self.words.indices, start), (len(start) - 1, self.words.shape[1]))
        return replace(self, words=words[source], meaning=np.pad(self.meaning, ((0, 1), (0, 0)))[source])

    def telling(self, item: int, words: np.ndarray) -> np.ndarray:
        """How much each of these words marks the item's reviews off from all reviews; 0 if it does not."""
        row, share = slice(*self.words.indptr[item : item + 2]), np.zeros(len(self.lexicon.idf), np.float32)
        share[self.words.indices[row]] = self.words.data[row] / max(self.words.data[row].sum(), 1e-12)
        return np.sqrt(share[words]) * np.log(np.maximum(share[words] / (_LEAST_LIFT * self._usual_share[words]), 1))

    @cached_property
    def _usual_share(self) -> np.ndarray:
        total = self.words.sum(axis=0) + 1e-12
        return total / total.sum()


def fit_lexicon(reviews: Reviews, encoder: str | None) -> tuple[Lexicon, csr_array]:
    """The encoder `none` reads no review."""
    return Lexicon.fit(Strings.blank(len(reviews)) if encoder == "none" else reviews.text, reviews.user, reviews.team)


def _by_item(reviews: Reviews) -> csr_array:
    from scipy.sparse import csr_array

    cells = reviews.item, np.arange(len(reviews), dtype=np.int32)
    return csr_array((np.ones(len(reviews), np.float32), cells), (len(reviews.items), len(reviews)))
