"""The sentence of a review that bears on an item, and the words that it shares with that item's reviews."""

import re

import numpy as np

from egcf.reviews.strings import Strings
from egcf.text.said import Said
from egcf.text.tokens import split_sentences
from egcf.text.words import split_words

_SHARED_WORDS = 5
# A sentence that runs on is cut at a space, or anywhere in a script without them.
_PIECE = re.compile(r"\S.{0,238}(?!\S)|\S{1,240}")


def quote(text: str, item: int, said: Said) -> tuple[str, list[str]]:
    """An unaltered piece of `text`, and its words that are most particular to the item, best first."""
    sentences = [piece.strip() for sentence in split_sentences(text) for piece in _PIECE.findall(sentence)]
    if not sentences:
        return "", []
    weights = said.lexicon.weigh(Strings.of([text]))
    worth = weights.data * said.telling(item, weights.indices)
    best = np.argsort(-worth, kind="stable")[: np.count_nonzero(worth)]
    shared = dict(zip(said.lexicon.words.ids.take(weights.indices[best]), worth[best].tolist(), strict=True))

    def bearing(sentence: str) -> float:
        words = dict.fromkeys(split_words(sentence))
        return sum(shared.get(word, 0) for word in words) / (len(words) + 10) ** 0.5

    return max(sentences, key=bearing), list(shared)[:_SHARED_WORDS]
