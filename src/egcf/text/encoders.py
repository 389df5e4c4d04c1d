"""The text encoders. To add one, subclass `Encoder` as a dataclass of arrays and list it in `ENCODERS`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from egcf.errors import DataError
from egcf.reviews.reviews import Reviews
from egcf.team import Team
from egcf.text.lexicon import Lexicon

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_SVD_ROWS = 20_000


class Encoder(ABC):
    """Gives each review a short vector, which is zero for a review without text."""

    @classmethod
    @abstractmethod
    def fit(cls, name: str, reviews: Reviews, width: int, seed: int) -> tuple[Self, np.ndarray]:
        """An encoder learned from these reviews, and their vectors: reviews × at most `width`, float32."""

    @abstractmethod
    def encode(self, reviews: Reviews) -> np.ndarray:
        """Vectors of further reviews, in the same space."""

    def warm_up(self) -> None:  # noqa: B027
        """Spends time now to make many small calls of `encode` quicker."""


@dataclass(frozen=True, eq=False)
class NoText(Encoder):
    """Ignores the text, which leaves the rating as the whole review vector."""

    @classmethod
    def fit(cls, name: str, reviews: Reviews, width: int, seed: int) -> tuple[Self, np.ndarray]:
        return cls(), cls().encode(reviews)

    def encode(self, reviews: Reviews) -> np.ndarray:
        return np.zeros((len(reviews), 0), np.float32)


@dataclass(frozen=True, eq=False)
class Tfidf(Encoder):
    """TF-IDF, reduced by a truncated SVD."""

    lexicon: Lexicon
    basis: np.ndarray

    @classmethod
    def fit(cls, name: str, reviews: Reviews, width: int, seed: int) -> tuple[Self, np.ndarray]:
        return cls.of(*Lexicon.fit(reviews.text, reviews.user, reviews.team), reviews, width, seed)

    @classmethod
    def of(
        cls, lexicon: Lexicon, weights: csr_array, reviews: Reviews, width: int, seed: int
    ) -> tuple[Self, np.ndarray]:
        """`fit`, from what `Lexicon.fit` gave."""
        basis = reviews.team.told(main_axes(_sample(weights, reviews.text.filled, seed, reviews.team), width, seed))
        return cls(lexicon, basis), weights @ basis

    def encode(self, reviews: Reviews) -> np.ndarray:
        if compiled := vars(self).get("compiled"):
            return compiled.encode(reviews.text)
        return self.lexicon.weigh(reviews.text) @ self.basis

    def warm_up(self) -> None:
        from egcf.text.kernels import CompiledTfidf

        vars(self)["compiled"] = vars(self).get("compiled") or CompiledTfidf(self.lexicon, self.basis)


@dataclass(frozen=True, eq=False)
class _Reduced(Encoder):
    """Wide vectors from elsewhere, reduced to their principal components."""

    name: str
    mean: np.ndarray
    basis: np.ndarray

    @staticmethod
    @abstractmethod
    def _wide(name: str, reviews: Reviews, fitting: bool) -> tuple[np.ndarray, np.ndarray]:
        """A mask of the reviews that have a vector, and those vectors."""

    @classmethod
    def fit(cls, name: str, reviews: Reviews, width: int, seed: int) -> tuple[Self, np.ndarray]:
        name = pretrained_name(name) or name
        filled, wide = cls._wide(name, reviews, fitting=True)
        if not (held := max(reviews.team.each(wide.shape[1] * bool(filled.any())))):
            raise DataError(
                f"The encoder {name!r} has nothing to read: the reviews hold no "
                f"{'vector column (see --vector-col)' if cls is Given else 'text (see --text-col)'}."
            )
        sample = _sample(wide.reshape(len(wide), held), np.ones(len(wide), bool), seed, reviews.team)
        mean = sample.mean(axis=0)
        encoder = cls(name, *reviews.team.told((mean, main_axes(sample - mean, width, seed))))
        return encoder, encoder._reduce(filled, wide)

    def encode(self, reviews: Reviews) -> np.ndarray:
        return self._reduce(*self._wide(self.name, reviews, fitting=False))

    def _reduce(self, filled: np.ndarray, wide: np.ndarray) -> np.ndarray:
        vectors = np.zeros((len(filled), self.basis.shape[1]), np.float32)
        if filled.any():
            if wide.shape[1] != len(self.mean):
                raise DataError(
                    f"These review vectors are {wide.shape[1]} wide, and the model's are {len(self.mean)}. "
                    "Make them as you made those, or fit again."
                )
            vectors[filled] = (wide - self.mean) @ self.basis
        return vectors


class Pretrained(_Reduced):
    """A sentence-transformers model, or the last hidden layer of the star-predicting `opinion` model."""

    @staticmethod
    def _wide(name: str, reviews: Reviews, fitting: bool) -> tuple[np.ndarray, np.ndarray]:
        if reviews.vectors_by == name:
            return Given._wide(name, reviews, fitting)
        from egcf.text.pretrained import embed

        filled = reviews.text.filled
        writers = reviews.users.ids.take(reviews.user[filled]) if fitting else None
        return filled, embed(name, reviews.text.take(filled), writers)


class Given(_Reduced):
    """The vectors that came with the reviews."""

    @staticmethod
    def _wide(name: str, reviews: Reviews, fitting: bool) -> tuple[np.ndarray, np.ndarray]:
        vectors = np.zeros((len(reviews), 0), np.float32) if reviews.vectors is None else reviews.vectors
        filled = np.asarray(vectors.any(axis=1))
        return filled, vectors[filled]


# Any other name is that of a pretrained model.
ENCODERS: dict[str, type[Encoder]] = {"tfidf": Tfidf, "opinion": Pretrained, "given": Given, "none": NoText}


def pretrained_name(encoder: str) -> str | None:
    """The name that finds this encoder's pretrained model from any folder, if it has one."""
    if ENCODERS.get(encoder, Pretrained) is not Pretrained:
        return None
    return str(Path(encoder).resolve()) if encoder not in ENCODERS and Path(encoder).is_dir() else encoder


def _sample(rows: Any, among: np.ndarray, seed: int, team: Team) -> Any:
    chosen = np.random.default_rng(seed).permutation(np.flatnonzero(among))
    return team.stacked(rows[np.sort(chosen[: team.share(_SVD_ROWS, len(chosen))])])


def main_axes(rows: np.ndarray | csr_array, width: int, seed: int) -> np.ndarray:
    """The top right singular vectors (columns × at most `width`), scaled so that rows map to length about 1."""
    width = min(width, *rows.shape)
    if width == 0:
        return np.zeros((rows.shape[1], 0), np.float32)
    from sklearn.utils.extmath import randomized_svd

    _, values, axes = randomized_svd(rows, width, n_iter=2, random_state=seed, transpose=False)
    length = np.linalg.norm(values) / np.sqrt(rows.shape[0])
    return np.ascontiguousarray(axes.T / max(length, 1e-12), np.float32)
