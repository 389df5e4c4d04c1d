"""A process of its own for each run: a crash costs only that run, and its memory can be told from the others'."""

import logging
import os
import sys
import threading
import time
from collections.abc import Callable
from typing import Any, TypeVar

import psutil
from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

from egcf.errors import EgcfError
from egcf.threads import thread_limit, threads

R = TypeVar("R")
_SECONDS_A_LOOK = 0.01


def isolated(jobs: int, function: Callable[..., R], *arguments: Any) -> tuple[R, float]:
    """The result and the process's peak memory in GiB, on one share of the threads when so many `jobs` run."""
    env = {}
    if jobs > 1:
        env = thread_limit(max(threads() // jobs, 1))
        env["TTY_COMPATIBLE"] = "0"  # Progress bars would draw over each other.
    pool, level = ProcessPoolExecutor(1, env=env), logging.getLogger("egcf").getEffectiveLevel()
    try:
        return pool.submit(_watched, os.getpid(), level, function, *arguments).result()
    except BrokenProcessPool as error:
        raise EgcfError(f"Its process ended early, as it would for want of memory. {error}".split("\n")[0]) from error
    finally:
        pool.shutdown(kill_workers=True)


def _watched(parent: int, level: int, function: Callable[..., R], *arguments: Any) -> tuple[R, float]:
    logging.basicConfig(format="%(message)s", stream=sys.stderr)
    logging.getLogger("egcf").setLevel(level)
    process, peak = psutil.Process(), 0

    def watch() -> None:
        nonlocal peak
        while os.getppid() == parent:
            peak = max(peak, process.memory_info().rss)
            time.sleep(_SECONDS_A_LOOK)
        os._exit(1)  # Nobody is left to want the result.

    threading.Thread(target=watch, daemon=True).start()
    return function(*arguments), max(peak, process.memory_info().rss) / 2**30
