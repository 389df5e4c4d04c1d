"""The first worker's progress bars, warnings and learning curve, shown by the driver as if they were its own."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import copy_context
from logging.handlers import QueueHandler
from threading import Thread
from typing import Any

import ray
from ray.util.queue import Queue

from egcf import progress
from egcf.errors import EgcfError
from egcf.training import curve


@contextmanager
def listening() -> Iterator[Queue]:
    """Yields the queue to give to `telling`. An error that was put on it is raised when the block ends."""
    here = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}  # It must outlive any other node.
    queue, errors = Queue(actor_options={"num_cpus": 0, "label_selector": here}), list[EgcfError]()

    def listen() -> None:
        advance: Callable[..., None] = print
        with ExitStack() as bar:
            while (news := queue.get()) is not None:
                match news:
                    case EgcfError():
                        errors.append(news)
                    case logging.LogRecord():
                        logging.getLogger("egcf").handle(news)
                    case dict():
                        curve.report(news)
                    case ("advance", *by):
                        advance(*by)
                    case ("bar", *task):
                        bar.close()
                        advance = bar.enter_context(progress.progress(*task)) if task else advance

    listener = Thread(target=copy_context().run, args=[listen], daemon=True)
    listener.start()
    try:
        yield queue
    finally:
        queue.put(None)
        listener.join()
        queue.shutdown()
        if errors:
            raise errors[0]


@contextmanager
def telling(queue: Queue) -> Iterator[None]:
    @contextmanager
    def bar(*task: Any) -> Iterator[Callable[..., None]]:
        queue.put(("bar", *task))
        yield lambda *by: queue.put(("advance", *by))
        queue.put(("bar",))

    logging.getLogger("egcf").addHandler(QueueHandler(queue))
    with progress.drawn_by(bar), curve.watching(queue.put):
        yield
