"""The vector that a review puts on its edge: its encoded text joined with its rating."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from egcf.reviews.reviews import Reviews
from egcf.text.encoders import ENCODERS, Encoder, Pretrained

# Beyond so many reviews, their vectors are most of a fit's memory and of its file, and are kept in 16 bits.
NARROW_ROWS = 500_000


@dataclass(frozen=True, eq=False)
class EdgeEncoder:
    """`levels` are evenly spaced ratings. A rating is shared between its two nearest; whole stars are one-hot."""

    text: Encoder
    levels: np.ndarray

    @classmethod
    def fit(cls, name: str, reviews: Reviews, width: int, seed: int) -> tuple[EdgeEncoder, np.ndarray]:
        return cls.around(*ENCODERS.get(name, Pretrained).fit(name, reviews, width, seed), reviews)

    @classmethod
    def around(cls, text: Encoder, vectors: np.ndarray, reviews: Reviews) -> tuple[EdgeEncoder, np.ndarray]:
        """`fit`, from a fitted text encoder and the vectors that it gave."""
        encoder = cls(text, reviews.rating_levels)
        return encoder, encoder.join(vectors, reviews.rating, vector_type(reviews))

    def join(self, vectors: np.ndarray, rating: np.ndarray, kind: type = np.float32) -> np.ndarray:
        steps = np.arange(len(self.levels))
        place = np.interp(rating, self.levels, steps) if len(steps) else rating
        shares = np.fmax(1 - np.abs(place[:, None] - steps), 0) * ~np.isnan(rating)[:, None]
        return np.concatenate([vectors, shares], axis=1, dtype=kind)


def vector_type(reviews: Reviews) -> type:
    return np.float16 if reviews.total > NARROW_ROWS else np.float32
