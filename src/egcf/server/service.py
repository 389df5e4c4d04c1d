"""What the routes of one worker share."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any, TypeVar

from fastapi import Request

from egcf.server.batching import Batcher
from egcf.server.guard import Keys
from egcf.server.live import Live
from egcf.server.served import Person, Question, Record, Served, answer

T = TypeVar("T")


class Service:
    def __init__(self, live: Live, keys: Keys) -> None:
        self.live, self._keys = live, keys
        self._batcher = Batcher(answer, live.scoring)

    def check_key(self, request: Request, lists_only: bool) -> None:
        if self._keys.full:
            self._keys.check(request.headers.get("authorization", ""), lists_only)

    async def lists(self, served: Served, people: list[Person], options: Record) -> list[Record]:
        return await self._batcher.run((served, repr(options)), Question(served, people, options))

    async def score(self, work: Callable[..., T], *arguments: Any) -> T:
        return await asyncio.get_running_loop().run_in_executor(self.live.scoring, work, *arguments)

    @asynccontextmanager
    async def running(self, _: Any) -> AsyncIterator[None]:
        stop = threading.Event()
        watcher = threading.Thread(target=self.live.watch, args=[stop], daemon=True)
        watcher.start()
        try:
            yield
        finally:
            stop.set()
            watcher.join()
            self.live.scoring.shutdown()
            self.live.file.log.close()
