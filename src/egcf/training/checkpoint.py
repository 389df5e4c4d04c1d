"""What a long fit has done so far, kept in a file so that the same fit can go on from there."""

from __future__ import annotations

import json
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from egcf.recommender.storage import write_arrays

SECONDS_BETWEEN = 60.0
State = tuple[dict[str, Any], dict[str, np.ndarray]]


class Checkpoint:
    """`chosen` is what the held-out rows decided, once they have. `loop` is the state of the run in progress.

    A file left by another `job`, which names the data and settings, is not used. Without a `path` nothing is kept.
    """

    def __init__(self, path: Path | None = None, job: str = "") -> None:
        self._path, self._job, self._saved = path, job, time.monotonic()
        self.chosen: dict[str, Any] | None = None
        self.loop: State | None = None
        if path is not None and path.exists():
            self.read(path)

    def read(self, path: Path) -> None:
        with suppress(SafetensorError), safe_open(path, "np") as file:
            notes = file.metadata() or {}
            if notes.get("job") == self._job:
                self.chosen, loop = json.loads(notes["chosen"]), json.loads(notes["loop"])
                self.loop = loop and (loop, {name: file.get_tensor(name) for name in file.offset_keys()})
                logging.getLogger("egcf").warning("Going on from %s.", self._path or "the last checkpoint")

    def write(self, arrays: dict[str, np.ndarray], notes: dict[str, str]) -> None:
        assert self._path is not None
        write_arrays(self._path, arrays, notes)

    @property
    def old(self) -> bool:
        return time.monotonic() - self._saved >= SECONDS_BETWEEN

    def due(self) -> bool:
        return self._path is not None and self.old

    def offer(self, loop: Callable[[], State] | None = None) -> None:
        """Saves, if the last save is long enough ago; so a short fit writes nothing."""
        if self.due():
            values, arrays = loop() if loop else (None, {})
            self.write(arrays, {"job": self._job, "chosen": json.dumps(self.chosen), "loop": json.dumps(values)})
            self._saved = time.monotonic()

    @contextmanager
    def in_use(self) -> Iterator[None]:
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)


_current: ContextVar[Checkpoint | None] = ContextVar("checkpoint", default=None)


def current() -> Checkpoint:
    return _current.get() or Checkpoint()
