"""The learning curve, for whoever is watching: a report draws it, and a search cuts poor runs short."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Point = dict[str, float]
_watcher: ContextVar[Callable[[Point], None] | None] = ContextVar("watcher", default=None)


@contextmanager
def watching(watcher: Callable[[Point], None]) -> Iterator[None]:
    """Calls `watcher` at each check of held-out accuracy, with its `step`, `loss`, `recall` and `ndcg`."""
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


def report(point: Point) -> None:
    if watcher := _watcher.get():
        watcher(point)
