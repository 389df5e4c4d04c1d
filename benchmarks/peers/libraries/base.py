"""What the peers share: reading the rows, training in stages and writing lists."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

from peers.job import Job


class Peer(ABC):
    """One model, set up on rows that were already read. `users` and `items` are the ids of its indexes."""

    users: np.ndarray
    items: np.ndarray

    @abstractmethod
    def train(self, epochs: int) -> None:
        """Goes on from where it stopped."""

    @abstractmethod
    def top_k(self, k: int) -> np.ndarray:
        """For each of `users`, the best items that they lack."""

    def steps(self, count: int) -> int:
        """Takes so many steps, and returns the number in an epoch."""
        raise NotImplementedError

    def write(self, best: np.ndarray, path: Path) -> None:
        codes = {
            "user_id": (np.arange(len(best)).repeat(best.shape[1]), self.users),
            "item_id": (best.ravel(), self.items),
        }
        pd.DataFrame({name: pd.Categorical.from_codes(*pair) for name, pair in codes.items()}).to_parquet(path)


class Rows:
    """The two id columns of the training file; a peer reads no others."""

    def __init__(self, job: Job) -> None:
        table = pd.read_parquet(job.file("train.parquet"), columns=["user_id", "item_id"])
        (user, self.users), (item, self.items) = (pd.factorize(table[name]) for name in table)
        self.matrix = csr_matrix((np.ones(len(table), np.float32), (user, item)))


def run(job: Job, read: Callable[[Job], Any], make: Callable[..., Peer]) -> None:
    {"lists": _lists, "curve": _curves, "steps": _steps}[job.task](job, read(job), make)


def _lists(job: Job, rows: Any, make: Callable[..., Peer]) -> None:
    settings = dict(job.grid[0])
    epochs = settings.pop("epochs")
    peer = make(rows, **settings)
    peer.train(epochs)
    peer.write(peer.top_k(job.k), job.lists)


def _curves(job: Job, rows: Any, make: Callable[..., Peer]) -> None:
    """The clock runs while a model is set up, trains and ranks, and stops while its lists are written and scored."""
    if job.warm_up:
        make(rows, **job.grid[0]).steps(1)
    job.say(ready=True)
    for number, settings in enumerate(job.grid):
        start, epochs, stop = time.perf_counter(), 0, False
        peer = make(rows, **settings)
        while not stop:
            peer.train(job.every)
            best, epochs, paused = peer.top_k(job.k), epochs + job.every, time.perf_counter()
            peer.write(best, job.lists)
            stop = job.ask(trial=number, epochs=epochs, seconds=paused - start)
            start += time.perf_counter() - paused


def _steps(job: Job, rows: Any, make: Callable[..., Peer]) -> None:
    for settings in job.grid:
        peer, rounds = make(rows, **settings), []
        an_epoch = peer.steps(1)
        for _ in range(3):
            start = time.perf_counter()
            peer.steps(job.every)
            rounds.append((time.perf_counter() - start) / job.every)
        job.say(settings=settings, step_seconds=median(rounds), steps_timed=3 * job.every, steps_an_epoch=an_epoch)
