"""The model that a worker answers from, kept in step with its files."""

from __future__ import annotations

import gc
import multiprocessing
import os
import signal
import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from egcf.errors import EgcfError, ModelFileError
from egcf.files import stamp_of
from egcf.recommender.recommender import Recommender
from egcf.reviews.reading import read_items
from egcf.reviews.reviews import Items
from egcf.server.metrics import Metrics
from egcf.server.served import Cache, Served
from egcf.shop.model_file import ModelFile
from egcf.writing import say

_SECONDS_BETWEEN_LOOKS, _SECONDS_BEFORE_RETRY = 0.2, 10


@dataclass(frozen=True)
class Files:
    """What to serve. The item file, if there is one, overrides the model's titles and fields."""

    model: Path
    items: Path | None = None
    item_col: str | None = None
    cache_bytes: int = 64 * 2**20


class Live:
    """A request takes `served` once and keeps to it, so a swap never changes the model under it."""

    def __init__(self, files: Files) -> None:
        self.file, self.metrics, self._files = ModelFile(files.model), Metrics(), files
        self.scoring = ThreadPoolExecutor(1)
        self._item_file: Items | None = None
        self._seen, self._retry_at = (stamp_of(files.model), files.items and stamp_of(files.items)), 0.0
        self._take_model()
        if files.items:
            self._take_items()
        gc.freeze()  # Or each full collection walks the libraries' objects, and holds every request up.

    def watch(self, stop: threading.Event) -> None:
        parent = multiprocessing.parent_process()
        while not stop.wait(_SECONDS_BETWEEN_LOOKS):
            if parent and not parent.is_alive():  # Or the workers of a killed server would keep its port.
                os.kill(os.getpid(), signal.SIGTERM)
            self.refresh()

    def refresh(self) -> None:
        """Swaps in files that have changed, and finishes erasures that were cut short or that a swap undid."""
        files, seen = self._files, self._seen
        self._seen = stamp_of(files.model), files.items and stamp_of(files.items)
        if self._seen[0] != seen[0]:
            self._swap(files.model, self._take_model)
        if self._seen[1] != seen[1]:
            self._swap(files.items, self._take_items)
        if self._seen[0] == self.served.stamp and time.monotonic() >= self._retry_at:
            try:
                if self._file_holds_erased or self.file.log.erased(unfinished=True):
                    self.file.scrub(wait=0)
            except Exception as error:
                self._retry_at = time.monotonic() + _SECONDS_BEFORE_RETRY
                say(f"An erasure is not finished, and will be tried again. {without_ids(error)}")

    def _swap(self, path: Path | None, take: Callable[[], None]) -> None:
        try:
            take()
        except Exception as error:
            self.metrics.reloads.labels("refused").inc()
            say(f"Refused the new {path}, and kept the last good one. {without_ids(error)}")
        else:
            self.metrics.reloads.labels("swapped").inc()
            say(f"Swapped in the new {path}")

    def _take_model(self) -> None:
        stored, stamp = self.file.read()
        model = self.file.without_erased(stored)
        self._serve(model, stamp, self._item_file)
        self._file_holds_erased = model is not stored

    def _take_items(self) -> None:
        items = read_items(self._files.items, item_col=self._files.item_col)
        self._serve(self.served.model, self.served.stamp, items)
        self._item_file = items

    def _serve(self, model: Recommender, stamp: str, items: Items | None) -> None:
        model = model if items is None else model.with_items(items)
        self.scoring.submit(model.warm_up).result()  # Which also shows that the model works.
        self.served = Served(model, stamp, self.file.log, Cache(self._files.cache_bytes))


def without_ids(error: Exception) -> str:
    """An error for the server's own log. Only errors about whole files are sure to quote no id and no review."""
    if isinstance(error, ModelFileError | OSError):
        return str(error)
    if isinstance(error, EgcfError):
        return "Run `egcf recommend` with the same files to see why."
    return f"{type(error).__name__}, at:\n{''.join(traceback.format_tb(error.__traceback__))}"
