"""The vector that a review puts on its edge: its encoded text joined with its rating."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from egcf.reviews.reviews import Reviews
from egcf.text.encoders import ENCODERS, Encoder, Pretrained

_RATING_LEVELS = 5


@dataclass(frozen=True, eq=False)
class EdgeEncoder:
    """`levels` are evenly spaced ratings. A rating is shared between its two nearest; whole stars are one-hot."""

    text: Encoder
    levels: np.ndarray

    @classmethod
    def fit(cls, name: str, reviews: Reviews, width: int, seed: int) -> tuple[EdgeEncoder, np.ndarray]:
        text, vectors = ENCODERS.get(name, Pretrained).fit(name, reviews, width, seed)
        seen = np.unique(reviews.rating[~np.isnan(reviews.rating)])
        encoder = cls(text, np.linspace(seen[0], seen[-1], min(len(seen), _RATING_LEVELS)) if len(seen) else seen)
        return encoder, encoder._join(vectors, reviews.rating)

    def encode(self, reviews: Reviews) -> np.ndarray:
        return self._join(self.text.encode(reviews), reviews.rating)

    def _join(self, vectors: np.ndarray, rating: np.ndarray) -> np.ndarray:
        shares = [np.interp(rating, self.levels, peak) * ~np.isnan(rating) for peak in np.eye(len(self.levels))]
        return np.nan_to_num(np.column_stack([vectors, *shares]).astype(np.float32), copy=False)
