"""A model that is changed in place: one writer at a time, with its log taken in and its erased users kept out."""

from __future__ import annotations

import logging
import shutil
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from egcf.errors import ModelFileError
from egcf.files import check_writable, remove_dead_drafts, replacing, stamp_of
from egcf.recommender.asking import history_of
from egcf.recommender.erasing import without_users
from egcf.recommender.recommender import Recommender, load
from egcf.recommender.storage import looks_like_model
from egcf.reviews.reviews import Reviews
from egcf.reviews.strings import digest
from egcf.shop.log import Log, Waiting

WORK_MARKER, WORK_LOCK = ".egcf-work", ".lock"


@dataclass(frozen=True)
class Update:
    """`posted` counts the rows that came from the log."""

    before: Recommender
    after: Recommender
    posted: int


@dataclass(frozen=True)
class ModelFile:
    """`on_wait` is called when another writer has to finish first."""

    path: Path
    on_wait: Callable[[], None] = lambda: None

    def beside(self, ending: str) -> Path:
        return self.path.with_name(f"{self.path.name}.{ending}")

    @cached_property
    def log(self) -> Log:
        """Made on first use, and readable by no more people than the model is."""
        check_writable(path := self.beside("posted"))
        return Log(path, self.path.stat().st_mode & 0o666 | 0o600 if self.path.exists() else 0o600)

    def read(self) -> tuple[Recommender, str]:
        """The model, which no later change to the file can harm, and the file's stamp."""
        stamp, model = stamp_of(self.path), load(self.path)
        self._check_unchanged(stamp)
        return model, stamp

    def without_erased(self, model: Recommender) -> Recommender:
        """The log and the model each learn of the users that the other has erased."""
        erased = self.log.erased()
        if new := set(model.erased) - erased:
            self.log.erase(new)
        return model.update(erase_digests=erased.difference(model.erased))

    def kept_out(self) -> tuple[set[str], tuple[str, ...]]:
        """The digests of erased users and the ids of retired items, from whichever of the files there are."""
        erased = self.log.erased() if self.beside("posted").exists() else set()
        with suppress(ModelFileError):
            model = load(self.path, mapped=True)
            return erased.union(model.erased), model.retired
        return erased, ()

    def update(self, reviews: Reviews | None = None, *, erase: Sequence[str] = (), **changes: Any) -> Update:
        """`Recommender.update`, with the log's waiting rows too. An erasure holds even if the rest then fails."""
        if not (self.path.is_file() and looks_like_model(self.path)):
            load(self.path)  # Says what is wrong, before a lock is left beside a mistyped name.
        with self.locked():
            before, stamp = self.read()
            self.log.erase(map(digest, erase))
            model, stamp = self._scrubbed(before, stamp)
            waiting = self.log.waiting(stamp) if model.scores_histories else Waiting([], 0)
            parts = ([] if reviews is None else [reviews]) + ([history_of(waiting.rows)] if waiting.rows else [])
            after = model.update(parts or None, **changes)
            after, _ = self._scrubbed(after, stamp, changed=after is not model, last=waiting.last)
        return Update(before, after, len(waiting.rows))

    def scrub(self, wait: float = -1) -> bool:
        """Takes the log's erased users out of every file; unless another writer is busy for over `wait` seconds."""
        with suppress(Timeout), self.locked(wait):
            self._scrubbed(*self.read())
            return True
        return False

    def _scrubbed(
        self, model: Recommender, stamp: str, changed: bool = False, last: int = 0
    ) -> tuple[Recommender, str]:
        """Saves the model if it has `changed` or holds an erased user. It has the log's rows up to number `last`."""
        clean = self.without_erased(model)
        unfinished = self.log.erased(unfinished=True).intersection(clean.erased)
        if changed or clean is not model:
            with replacing(self.path) as draft:
                clean.save(draft)
                self._check_unchanged(stamp)
                self.log.mark_taken(new := stamp_of(draft), stamp, last)
            stamp = new
        elif last:
            self.log.mark_taken(stamp, stamp, last)
        if unfinished:
            self.remove_unfinished_fit()
            remove_dead_drafts(self.path.resolve().parent)
            self.log.finish(unfinished)
        return clean, stamp

    def remove_unfinished_fit(self) -> None:
        """The checkpoint of one process, and the folder of several workers, which holds the reviews."""
        self.beside("checkpoint").unlink(missing_ok=True)
        if ((work := self.beside("work")) / WORK_MARKER).exists():
            with suppress(Timeout), FileLock(work / WORK_LOCK, blocking=False):  # A running fit sees to its own.
                shutil.rmtree(work)

    def _check_unchanged(self, stamp: str) -> None:
        if stamp_of(self.path) != stamp:
            raise ModelFileError(f"Another program replaced {self.path} meanwhile, and that file stays. Try again.")

    def locked(self, wait: float = -1) -> AbstractContextManager[Any]:
        """Raises `Timeout` after `wait` seconds. A killed holder's lock is released by the system."""
        check_writable(self.path)
        lock = FileLock(self.beside("lock"))
        try:
            return lock.acquire(blocking=False)
        except Timeout:
            self.on_wait()
            return lock.acquire(wait)


def without_erased(reviews: Reviews, output: Path) -> Reviews:
    """What a fit that will be saved as `output` may learn from."""
    kept = without_users(reviews, ModelFile(output).kept_out()[0])
    if len(kept) < len(reviews):
        logging.getLogger("egcf").warning(f"Left out {len(reviews) - len(kept):,} rows of users erased from {output}.")
    return kept


def save(fitted: Recommender, output: Path) -> None:
    """Saves a new fit. Whoever was erased from the model that it replaces stays so, and so does what was retired."""
    file = ModelFile(output)
    with file.locked() if file.beside("posted").exists() else nullcontext():
        erased, retired = file.kept_out()
        fitted.update(erase_digests=erased, retire=retired).save(output)
    if retired:
        logging.getLogger("egcf").warning(f"Retired items stay so ({len(retired):,}), until `egcf update --restore`.")
