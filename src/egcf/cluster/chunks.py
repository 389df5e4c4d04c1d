"""Reviews as chunks on the shared disk: cleaned, sorted by user and encoded. A chunk that is there is not made again.

A chunk's name is a digest of all that went into it.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from egcf.errors import DataError, ModelFileError
from egcf.files import replacing
from egcf.recommender import storage
from egcf.recommender.erasing import without_users
from egcf.reviews.fingerprint import fingerprint
from egcf.reviews.pieces import Piece
from egcf.reviews.reading import read_unmerged
from egcf.reviews.reviews import Reviews, Source, summed
from egcf.reviews.strings import Strings, Vocabulary
from egcf.text.counts import count
from egcf.text.encoders import pretrained_name

# A pretrained model takes minutes over a few thousand reviews, and what it has done of a chunk is lost with its worker.
_ROWS_A_CHUNK, _ROWS_A_SLOW_CHUNK = 50_000, 4_000
_MARKS_A_CHUNK = 64


@dataclass(frozen=True)
class Chunk:
    """`marks` are the users of some evenly spaced rows, with the first and the last."""

    name: str
    rows: int
    marks: list[str]


@dataclass(frozen=True)
class Chunker:
    """`erased` are the digests of users whose rows are dropped."""

    folder: Path
    encoder: str
    erased: tuple[str, ...] = ()

    def cut(self, source: Piece | Reviews, columns: dict[str, Any] | None) -> tuple[list[Chunk], list[Source]]:
        """Reads one piece of the input; one of orders has no `columns`."""
        identity = source.stamp() if isinstance(source, Piece) else fingerprint(source)
        name = fingerprint(version("egcf"), identity, repr(columns), self.encoder, *self.erased)
        if not (index := self.folder / f"{name}.json").exists():
            rows = source if isinstance(source, Reviews) else read_unmerged(source, columns)
            found = self._write(name, rows) if rows is not None else ([], [])
            with replacing(index) as draft:
                draft.write_text(json.dumps([[vars(each) for each in part] for part in found]))
        chunks, sources = json.loads(index.read_text())
        return [Chunk(**chunk) for chunk in chunks], [Source(**source) for source in sources]

    def _write(self, name: str, read: Reviews) -> tuple[list[Chunk], list[Source]]:
        rows, sources = without_users(read, self.erased), [replace(source, lines={}) for source in read.sources]
        if sources and len(rows) < len(read):
            aside = summed([sources[0].set_aside, {"erased user": len(read) - len(rows)}])
            sources[0] = replace(sources[0], set_aside=aside)
        order, chunks = rows.user.argsort(), list[Chunk]()
        size = _ROWS_A_SLOW_CHUNK if pretrained_name(self.encoder) else _ROWS_A_CHUNK
        for first in range(0, len(rows), size):
            part = _alone(rows.take(order[first : first + size]))
            marked = part.user[np.linspace(0, len(part) - 1, _MARKS_A_CHUNK).astype(int)]
            chunks.append(Chunk(f"{name}-{len(chunks)}", len(part), list(part.users.ids.take(marked))))
            storage.write(self.folder / chunks[-1].name, {"rows": part})
        return chunks, sources

    def encode(self, chunk: Chunk) -> None:
        """Does the part of encoding that needs no other review: counts words, and runs a pretrained model."""
        if self.encoder == "none" or (path := self.folder / f"{chunk.name}.encoded").exists():
            return
        text, vectors = self._read(chunk.name)["rows"].text, None
        words, counts = count(text)
        if (name := pretrained_name(self.encoder)) and text.filled.any():
            from egcf.text.pretrained import embed

            found = embed(name, text.take(text.filled))
            vectors = np.zeros((len(text), found.shape[1]), np.float32)
            vectors[text.filled] = found
        counts = counts if counts.dtype == np.uint8 else counts.astype(np.int32)
        storage.write(path, {"words": words, "counts": counts, "vectors": vectors})

    def rows(self, chunk: Chunk, wanted: Callable[[Vocabulary], slice]) -> tuple[Reviews, tuple[Strings, Any] | None]:
        """The rows of the `wanted` stretch of the chunk's users, with their words and counts."""
        rows = self._read(chunk.name)["rows"]
        users = wanted(rows.users)
        kept = np.arange(*rows.user.searchsorted([users.start, users.stop]))
        if self.encoder == "none":
            return _alone(rows.take(kept)), None
        encoded = self._read(f"{chunk.name}.encoded")
        rows = replace(rows, vectors=encoded["vectors"]) if pretrained_name(self.encoder) else rows
        counts = encoded["counts"][kept]
        used = np.bincount(counts.indices, minlength=counts.shape[1]) > 0
        return _alone(rows.take(kept)), (encoded["words"].take(used).packed(), counts[:, used])

    def _read(self, name: str) -> dict[str, Any]:
        try:
            return storage.read(self.folder / name)
        except ModelFileError as error:
            advice = "Every node must see that folder under the same name. If they do, delete it and fit again."
            raise DataError(f"A worker cannot read {self.folder / name}. {advice}") from error


def _alone(rows: Reviews) -> Reviews:
    """With no id or text but their own."""
    (users, user), (items, item) = (np.unique(index, return_inverse=True) for index in (rows.user, rows.item))
    return replace(
        rows,
        users=Vocabulary(rows.users.ids.take(users).packed()),
        items=Vocabulary(rows.items.ids.take(items).packed()),
        user=user.astype(np.int32),
        item=item.astype(np.int32),
        text=rows.text.packed(),
        sources=(),
    )
