"""implicit's ALS and BPR, and its batch `recommend`."""

from functools import partial
from typing import Any

import numpy as np
from implicit.cpu.als import AlternatingLeastSquares
from implicit.cpu.bpr import BayesianPersonalizedRanking
from threadpoolctl import threadpool_limits

from peers.job import Job
from peers.libraries import base

_MODELS = {"ALS": AlternatingLeastSquares, "BPR": BayesianPersonalizedRanking}


class Peer(base.Peer):
    def __init__(self, job: Job, rows: base.Rows, **settings: Any) -> None:
        self.matrix, self.users, self.items = rows.matrix, rows.users, rows.items
        self.model = _MODELS[job.model](num_threads=job.threads, random_state=np.random.default_rng(0), **settings)

    def train(self, epochs: int) -> None:
        self.model.iterations = epochs
        with threadpool_limits(1, "blas"):  # As its manual asks: its own threads share out the users.
            self.model.fit(self.matrix, show_progress=False)

    def top_k(self, k: int) -> np.ndarray:
        return self.model.recommend(np.arange(len(self.users)), self.matrix, N=k)[0]


def rank(job: Job) -> None:
    """Trains the vectors that every library ranks with, and ranks with them."""
    peer = Peer(job, base.Rows(job), **job.grid[0])
    peer.train(job.every)
    model, ids = peer.model, {"users": np.array(peer.users, str), "items": np.array(peer.items, str)}
    unit = model.item_factors / np.linalg.norm(model.item_factors, axis=1, keepdims=True)
    for kind, item in {"trained": model.item_factors, "unit": unit}.items():
        np.savez(job.file(f"{kind}.npz"), user=model.user_factors, item=item, **ids)
        model.item_factors, rounds = item, []
        for threads in {1, job.threads}:  # It gets whichever BLAS setting suits it.
            with threadpool_limits(threads, "blas"):
                rounds.append(job.time(partial(peer.top_k, job.k)))
        seconds, best = min(rounds, key=lambda each: each[0])
        np.save(job.file(f"{kind} lists.npy"), best)
        job.say(vectors=kind, top_k=seconds)


def main(job: Job) -> None:
    if job.task == "rank":
        rank(job)
    else:
        base.run(job, base.Rows, partial(Peer, job))
