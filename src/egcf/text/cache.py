"""Vectors from pretrained models, kept on disk by model and text so that nothing is encoded twice."""

import hashlib
import os
import sqlite3
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from egcf.errors import SettingError


class VectorCache:
    """Holds a digest of each text, never the text itself."""

    def __init__(self, model: str) -> None:
        home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        folder = Path(os.environ.get("EGCF_CACHE") or home / "egcf")
        self._model = model
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._db = sqlite3.connect(folder / "vectors.sqlite", timeout=60)
            self._db.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")
        except (OSError, sqlite3.Error) as error:
            raise SettingError(
                f"Cannot keep review vectors in {folder}: {error}. Set EGCF_CACHE to a folder you can write."
            ) from error

    def _key(self, text: str) -> bytes:
        return hashlib.sha256(f"{self._model}\0{text}".encode()).digest()

    def get(self, text: str) -> np.ndarray | None:
        row = self._db.execute("SELECT vector FROM vectors WHERE key = ?", [self._key(text)]).fetchone()
        return None if row is None else np.frombuffer(row[0], np.float32)

    def put(self, texts: Sequence[str], vectors: np.ndarray) -> None:
        rows = zip(map(self._key, texts), (row.tobytes() for row in vectors.astype(np.float32)), strict=True)
        with self._db:
            self._db.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", rows)

    def close(self) -> None:
        self._db.close()
