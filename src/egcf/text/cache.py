"""Vectors from pretrained models, kept on disk by model and text so that nothing is encoded twice."""

import hashlib
import os
import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from egcf.errors import SettingError
from egcf.reviews.strings import digest

_FILE = "vectors.sqlite"
_SCHEMA = """
PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB);
CREATE TABLE IF NOT EXISTS writers (writer TEXT, key BLOB, PRIMARY KEY (writer, key)) WITHOUT ROWID;
"""


class VectorCache:
    """Holds a digest of each text and of who wrote it, never the text or the id."""

    def __init__(self, model: str) -> None:
        self._model, self._db = model, _connect()

    def _key(self, text: str) -> bytes:
        return hashlib.sha256(f"{self._model}\0{text}".encode()).digest()

    def get(self, text: str) -> np.ndarray | None:
        row = self._db.execute("SELECT vector FROM vectors WHERE key = ?", [self._key(text)]).fetchone()
        return None if row is None else np.frombuffer(row[0], np.float32)

    def put(self, texts: Sequence[str], vectors: np.ndarray) -> None:
        rows = zip(map(self._key, texts), (row.tobytes() for row in vectors.astype(np.float32)), strict=True)
        with self._db:
            self._db.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", rows)

    def credit(self, texts: Iterable[str], writers: Iterable[str]) -> None:
        rows = zip(map(digest, writers), map(self._key, texts), strict=True)
        with self._db:
            self._db.executemany("INSERT OR IGNORE INTO writers VALUES (?, ?)", rows)

    def close(self) -> None:
        self._db.close()


def forget(digests: Iterable[str]) -> None:
    """Overwrites the vectors of all that these users wrote, under every model."""
    if not (cache_folder() / _FILE).is_file():
        return
    with closing(_connect()) as db, db:
        for writer in digests:
            db.execute("DELETE FROM vectors WHERE key IN (SELECT key FROM writers WHERE writer = ?)", [writer])
            db.execute("DELETE FROM writers WHERE writer = ?", [writer])


def cache_folder() -> Path:
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("EGCF_CACHE") or home / "egcf")


def _connect() -> sqlite3.Connection:
    path = cache_folder() / _FILE
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        db = sqlite3.connect(path, timeout=60)
        db.executescript(_SCHEMA)
    except (OSError, sqlite3.Error) as error:
        raise SettingError(
            f"Cannot keep review vectors in {path.parent}: {error}. Set EGCF_CACHE to a folder you can write."
        ) from error
    return db
