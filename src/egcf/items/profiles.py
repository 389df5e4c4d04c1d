"""What is said about each item, and how alike that makes two items: the matrix K."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, hstack

from egcf.items.neighbours import Neighbours, own_items, strongest
from egcf.ranking.topk import top_k
from egcf.reviews.reviews import Items
from egcf.team import ALONE, Team
from egcf.text.lexicon import Lexicon, unit_rows
from egcf.text.said import Said

_TITLE_AS_REVIEWS = 2
_TITLE_WEIGHT = 0.15
_MEANING_WEIGHT = np.float32(0.3)
_WORDS_AN_ITEM = 400
_ITEMS_A_WORD = 500
_CELLS_A_BLOCK = 8_000_000


@dataclass(frozen=True)
class Profiles:
    """`words` is items × words and `meaning` items × width. `K = words wordsᵀ + meaning meaningᵀ`."""

    words: csr_array
    meaning: np.ndarray

    @classmethod
    def of(cls, said: Said, items: Items | None) -> Profiles:
        """An item's words are those of its reviews, title and description; its meaning is its reviews' vectors.

        Square roots keep a word that every review repeats from drowning the others. The item file's words also
        count on their own, which is how an item without reviews finds its like.
        """
        if items is None:
            words = unit_rows(said.words.sqrt())
        else:
            words = unit_rows((said.words + _TITLE_AS_REVIEWS * said.lexicon.weigh(items.text)).sqrt())
            words = unit_rows(hstack([words, _TITLE_WEIGHT * Lexicon.fit(items.text)[1]], "csr"))
        length = np.maximum(np.linalg.norm(said.meaning, axis=1, keepdims=True), 1e-12)
        return cls(words, _MEANING_WEIGHT * (said.meaning / length))

    @property
    def empty(self) -> bool:
        return not (self.words.nnz or self.meaning.any())

    def dense(self, team: Team = ALONE) -> np.ndarray:
        words, items = self.words.tocsc(), len(self.meaning)
        likeness, size = np.zeros((items, items), np.float32), _CELLS_A_BLOCK // items + 1
        for first in range(team.rank * size, words.shape[1], team.size * size):
            block = words[:, first : first + size].toarray()
            likeness += block @ block.T
        team.add_up(likeness)
        return likeness + self.meaning @ self.meaning.T

    def sparse(self, count: int, team: Team = ALONE) -> tuple[csr_array, np.ndarray]:
        """Each item's `count` strongest entries of K, and K's diagonal.

        Only telling words are kept. Common ones make every pair alike, and those entries cannot be dropped.
        """
        items = len(self.meaning)
        found_in = np.bincount(self.words.indices, minlength=self.words.shape[1])
        telling = self.words * np.sqrt(np.log((items + 1) / (found_in + 0.5))).astype(np.float32)
        telling = unit_rows(_largest(_largest(telling.tocsr(), _WORDS_AN_ITEM).T.tocsr(), _ITEMS_A_WORD).T.tocsr())
        likeness = strongest(telling, telling.T, np.ones(items), count, team=team).matrix()
        if self.meaning.shape[1]:
            likeness = likeness + _nearest(self.meaning, count, team).matrix()
        return likeness, (np.diff(telling.indptr) > 0) + np.vecdot(self.meaning, self.meaning)


def _largest(matrix: csr_array, count: int) -> csr_array:
    """Keeps each row's `count` largest entries, in place."""
    for row in np.flatnonzero(np.diff(matrix.indptr) > count):
        values = matrix.data[matrix.indptr[row] : matrix.indptr[row + 1]]
        values[np.argpartition(values, -count)[:-count]] = 0
    matrix.eliminate_zeros()
    return matrix


def _nearest(vectors: np.ndarray, count: int, team: Team) -> Neighbours:
    found, own = Neighbours.none(len(vectors), count), own_items(len(vectors), team)
    for rows in np.array_split(own, len(own) * len(vectors) // _CELLS_A_BLOCK + 1):
        likeness = vectors[rows] @ vectors.T
        likeness[np.arange(len(rows)), rows] = 0
        likeness[likeness <= 0] = -np.inf
        found.column[rows] = best = top_k(likeness, count)
        found.value[rows] = np.maximum(np.take_along_axis(likeness, best, axis=1), 0)
    return found.pooled(team)
