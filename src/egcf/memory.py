"""Refusing a job that would not fit in memory, before the system kills it for trying."""

from contextlib import suppress
from pathlib import Path

import psutil

from egcf.errors import SettingError

GIB = 2**30
_CGROUP = Path("/sys/fs/cgroup")


def free_bytes() -> int:
    """What the machine has free or, in a container, what its limit leaves this process."""
    free = psutil.virtual_memory().available + psutil.swap_memory().free
    with suppress(OSError, ValueError):  # No container, or "max".
        free = min(free, int((_CGROUP / "memory.max").read_text()) - psutil.Process().memory_info().rss)
    return free


def check_memory(job: str, needed: float, allowed_gib: float | None, advice: str) -> None:
    allowed = free_bytes() / GIB if allowed_gib is None else allowed_gib
    if needed / GIB > allowed:
        have = f"{allowed:.3g} GiB is free" if allowed_gib is None else f"memory_gib is {allowed:g}"
        raise SettingError(
            f"{job} needs about {needed / GIB:.3g} GiB, and {have}. {advice} To try anyway, raise memory_gib."
        )
