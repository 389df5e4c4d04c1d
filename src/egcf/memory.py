"""Refusing a job that would not fit in memory, before the system kills it for trying."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import psutil

from egcf.errors import SettingError

if TYPE_CHECKING:
    from egcf.team import Team

GIB = 2**30
_LIMITS = Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes")


def free_bytes() -> int:
    """What the machine has free or, in a container, what its limit leaves this process."""
    free = psutil.virtual_memory().available + psutil.swap_memory().free
    for limit in _LIMITS:
        with suppress(OSError, ValueError):  # No container, the other version of cgroups, or "max".
            free = min(free, int(limit.read_text()) - psutil.Process().memory_info().rss)
    return free


def check_memory(job: str, needed: float, allowed_gib: float | None, advice: str, team: "Team") -> None:
    """What is `needed` and allowed is a member's own. If one is short, all refuse."""
    allowed = free_bytes() / GIB / team.nearby if allowed_gib is None else allowed_gib
    needed, allowed = max(team.each((needed / GIB, allowed)), key=lambda both: both[0] - both[1])
    if needed > allowed:
        have = f"{allowed:.3g} GiB is free" if allowed_gib is None else f"memory_gib is {allowed:g}"
        each = " a worker" * (team.size > 1)
        raise SettingError(
            f"{job} needs about {needed:.3g} GiB{each}, and {have}. {advice} To try anyway, raise memory_gib."
        )
