"""Scores waiting requests together, since a call to the model costs far more than one more user in it."""

import asyncio
from collections.abc import Callable, Hashable
from concurrent.futures import Executor
from typing import Generic, TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")
_MAX_JOBS = 128


class Batcher(Generic[Job, Result]):
    """Nothing waits for a batch to fill: a batch is what arrived while the last one was being scored."""

    def __init__(self, work: Callable[[list[Job]], list[Result]], thread: Executor) -> None:
        self._work, self._thread = work, thread
        self._waiting: list[tuple[Hashable, Job, asyncio.Future[Result]]] = []
        self._draining: asyncio.Task[None] | None = None

    async def run(self, group: Hashable, job: Job) -> Result:
        """Only jobs of one `group` share a batch."""
        answer: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._waiting.append((group, job, answer))
        if self._draining is None or self._draining.done():
            self._draining = asyncio.create_task(self._drain())
        return await answer

    async def _drain(self) -> None:
        while self._waiting:
            groups: dict[Hashable, list[tuple[Job, asyncio.Future[Result]]]] = {}
            for group, job, answer in self._waiting[:_MAX_JOBS]:
                groups.setdefault(group, []).append((job, answer))
            del self._waiting[:_MAX_JOBS]
            for batch in groups.values():
                await self._answer(batch)

    async def _answer(self, batch: list[tuple[Job, asyncio.Future[Result]]]) -> None:
        jobs = [job for job, _ in batch]
        try:
            results = await asyncio.get_running_loop().run_in_executor(self._thread, self._work, jobs)
        except Exception as error:
            if len(batch) > 1:  # One bad request must not fail its neighbours.
                for each in batch:
                    await self._answer([each])
            elif not batch[0][1].done():
                batch[0][1].set_exception(error)
        else:
            for (_, answer), result in zip(batch, results, strict=True):
                if not answer.done():
                    answer.set_result(result)
