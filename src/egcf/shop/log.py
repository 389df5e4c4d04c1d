"""The SQLite file beside a model that holds posted reviews, and a digest of each erased user."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from egcf.errors import ModelFileError
from egcf.reviews.strings import digest

# User, item, text, rating and Unix seconds, as `history_of` takes them.
Row = tuple[str, str, str, float | None, float | None]
_VERSION = 1
# Rows stay once a model has taken them in, since an older or refitted model may take its place.
_SCHEMA = f"""
PRAGMA journal_mode = WAL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS reviews (
    number INTEGER PRIMARY KEY AUTOINCREMENT, writer TEXT NOT NULL,
    user_id TEXT NOT NULL, item_id TEXT NOT NULL, text TEXT NOT NULL, rating REAL, timestamp REAL NOT NULL,
    UNIQUE (writer, item_id, timestamp)
);
CREATE TABLE IF NOT EXISTS erased (writer TEXT PRIMARY KEY, finished INTEGER NOT NULL DEFAULT 0) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS unfinished ON erased (writer) WHERE NOT finished;
CREATE TABLE IF NOT EXISTS taken (stamp TEXT PRIMARY KEY, number INTEGER NOT NULL);
PRAGMA user_version = {_VERSION};
COMMIT;
"""
_TAKEN = "coalesce((SELECT number FROM taken WHERE stamp = :stamp), 0)"
_WAITING = f"SELECT number, user_id, item_id, text, rating, timestamp FROM reviews WHERE number > {_TAKEN}"
_OF_USER = f"{_WAITING} AND writer = :writer UNION ALL SELECT -1, 0, 0, 0, 0, 0 FROM erased WHERE writer = :writer"


class Waiting(NamedTuple):
    """The rows that a model has not taken in. `last` is the latest one's number, or -1 for an erased user."""

    rows: list[Row]
    last: int

    @classmethod
    def of(cls, found: list[tuple]) -> Waiting:
        return cls([row[1:] for row in found if row[0] > 0], max((row[0] for row in found), default=0))

    @property
    def erased(self) -> bool:
        return self.last < 0


class Log:
    """Safe to share between threads and processes. A model is named by the `stamp` of its file."""

    def __init__(self, path: Path, mode: int = 0o600) -> None:
        self.path = path
        if not path.exists():
            path.touch(mode)
        with self._opened() as db:
            if (version := db.execute("PRAGMA user_version").fetchone()[0]) > _VERSION:
                raise ModelFileError(f"{path} was written by a newer egcf. Upgrade egcf.")
            if not version:
                db.executescript(_SCHEMA)

    def add(self, rows: Iterable[Row]) -> int:
        """Returns, once they are on disk, how many rows were stored: all but those of erased users."""
        insert = """INSERT OR REPLACE INTO reviews SELECT NULL, ?1, ?2, ?3, ?4, ?5, ?6
                    WHERE NOT EXISTS (SELECT 1 FROM erased WHERE writer = ?1)"""
        with self._opened() as db:
            return db.executemany(insert, [(digest(row[0]), *row) for row in rows]).rowcount

    def waiting(self, stamp: str) -> Waiting:
        with self._opened() as db:
            return Waiting.of(db.execute(_WAITING, {"stamp": stamp}).fetchall())

    def of_user(self, user: str, stamp: str) -> Waiting:
        return Waiting.of(self._reader.execute(_OF_USER, {"stamp": stamp, "writer": digest(user)}).fetchall())

    def mark_taken(self, new: str, stamp: str, last: int = 0) -> None:
        """Notes that the model `new` holds what the model `stamp` does, and the rows up to number `last`."""
        with self._opened() as db:
            values = {"new": new, "stamp": stamp, "last": last}
            db.execute(f"INSERT OR REPLACE INTO taken VALUES (:new, max(:last, {_TAKEN}))", values)

    def erase(self, digests: Iterable[str]) -> None:
        """Drops these users' rows, and refuses any more. Traces stay in the file until `finish`."""
        writers = [[writer] for writer in digests]
        with self._opened() as db:
            db.executemany("INSERT OR IGNORE INTO erased (writer) VALUES (?)", writers)
            db.executemany("DELETE FROM reviews WHERE writer = ?", writers)

    def erased(self, unfinished: bool = False) -> set[str]:
        with self._opened() as db:
            return {
                writer for (writer,) in db.execute(f"SELECT writer FROM erased{' WHERE NOT finished' * unfinished}")
            }

    def finish(self, digests: Iterable[str]) -> None:
        """Rewrites the file and empties its journal, in both of which deleted rows linger."""
        with self._opened() as db:
            db.execute("VACUUM")
            if db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                raise sqlite3.OperationalError("another program is reading it")
            db.executemany("UPDATE erased SET finished = 1 WHERE writer = ?", [[writer] for writer in digests])

    def close(self) -> None:
        if reader := vars(self).pop("_reader", None):
            reader.close()

    @cached_property
    def _reader(self) -> sqlite3.Connection:
        """Stays open, because every request for a list reads."""
        return sqlite3.connect(self.path, check_same_thread=False)

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path, timeout=30, isolation_level="IMMEDIATE")) as db, db:
                db.executescript("PRAGMA synchronous = FULL; PRAGMA secure_delete = ON")
                yield db
        except sqlite3.OperationalError as error:
            raise OSError(f"Cannot use the log {self.path}: {error}.") from error
        except sqlite3.DatabaseError as error:
            raise ModelFileError(
                f"{self.path} is damaged or is not a log of posted reviews ({error}). Restore it, or move it away."
            ) from error
