import copy
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from egcf.models.base import Task
from egcf.reviews.reviews import Reviews
from egcf.reviews.strings import Vocabulary
from egcf.team import ALONE, Team


class Threads(Team):
    """Members that take turns in one process. One that skips a call breaks the barrier."""

    def __init__(self, rank, board, barrier, turn):
        self.rank, self.size, self.board, self.barrier, self.turn = rank, len(board), board, barrier, turn

    def _wait(self):
        self.turn.release()
        try:
            self.barrier.wait(20)
        finally:
            self.turn.acquire()

    def _all(self, value):
        self.board[self.rank] = value
        self._wait()
        values = copy.deepcopy(self.board)
        self._wait()
        return values

    def add_up(self, values):
        tensor = torch.as_tensor(values)
        assert tensor.is_contiguous()
        tensor.copy_(sum(self._all(tensor.clone())))

    def told(self, value, by=0):
        return self._all(value if by == self.rank else None)[by]

    def dealt(self, values):
        return [theirs[self.rank] for theirs in self._all(values)]


@pytest.fixture
def together(monkeypatch):
    """Returns what `work(team)` gives on each of so many members."""
    for each in vars(Reviews).values():
        if isinstance(each, cached_property):  # Python 3.11 lets one thread at a time fill one.
            monkeypatch.setattr(each, "lock", nullcontext(), raising=False)

    def run(size, work):
        shared = [None] * size, threading.Barrier(size), threading.Lock()

        def member(rank):
            try:
                with shared[2]:
                    return work(Threads(rank, *shared))
            except threading.BrokenBarrierError:
                return None
            except BaseException:
                shared[1].abort()
                raise

        with ThreadPoolExecutor(size) as pool:
            results = list(pool.map(member, range(size)))
        assert not shared[1].broken
        return results

    return run


@pytest.fixture(scope="session")
def check_a_step():
    """Holds a member's loss and gradients to those of one process with the same parameters and pairs."""

    def step(model, reviews, first, everyone, r):
        own = np.arange(first, first + len(reviews.users))
        task = SimpleNamespace(reviews=reviews, encoded=lambda settings: (None, r))
        network, nodes = model.network(task, model.settings), np.append(own, everyone + np.arange(len(reviews.items)))
        rng = np.random.default_rng(0)
        for name, value in network.named_parameters():
            shape = (len(value), nodes[-1] + 1, value.shape[-1]) if name == "embeddings" else value.shape
            drawn = torch.tensor(rng.normal(0, 0.3, shape), dtype=torch.float32)
            value.data = drawn[:, nodes] if name == "embeddings" else drawn
        picked = (reviews.user + first + reviews.item) % 3 > 0
        items = network.sampler.items
        network.sampler.pairs = lambda *_, **__: (reviews.user[picked].astype(int), reviews.item[picked].astype(int))
        network.sampler.lacked = lambda user: items[(user + first) * 7 % len(items)]
        network.rng = SimpleNamespace(choice=lambda _, count: np.resize(items[::2][: model.settings.negatives], count))
        loss = network.learn_together(1)
        return loss, nodes, {name: value.grad for name, value in network.named_parameters()}

    def check(model, reviews, team):
        r = Task(reviews, None, None).encoded(SimpleNamespace(encoder="tfidf", text_width=8, seed=0))[1]
        everyone = len(reviews.users)
        first, last = (everyone * rank // team.size for rank in (team.rank, team.rank + 1))
        users, rows = Vocabulary(reviews.users.ids.take(slice(first, last))), slice(*reviews.user_start[[first, last]])
        own = replace(reviews.indexed_by(users, reviews.items), team=team)
        loss, nodes, gradients = step(model, own, first, everyone, r[rows])
        expected_loss, _, expected = step(model, replace(reviews, team=ALONE), 0, everyone, r)
        np.testing.assert_allclose(loss, expected_loss, rtol=1e-5)
        for name, gradient in gradients.items():
            whole = expected[name][:, nodes] if name == "embeddings" else expected[name]
            assert whole.abs().max() > 0
            np.testing.assert_allclose(gradient, whole, rtol=1e-4, atol=1e-5 * float(whole.abs().max()))

    return check
