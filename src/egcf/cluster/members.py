"""A `Team` of several processes, on torch.distributed."""

from datetime import timedelta
from pathlib import Path
from typing import Any, TypeVar

import torch
import torch.distributed as dist

from egcf.team import Team

T = TypeVar("T")


class Members(Team):
    """They find each other through the file `meeting`, which must be new. `nearby` of them share this machine."""

    def __init__(self, meeting: Path, rank: int, size: int, nearby: int) -> None:
        self.rank, self.size, self.nearby = rank, size, nearby
        # PyTorch's usual store would listen on every address. Ray notices a lost member, so waits may be long.
        dist.init_process_group(
            "gloo", store=dist.FileStore(str(meeting), size), rank=rank, world_size=size, timeout=timedelta(days=1)
        )

    def leave(self) -> None:
        """Raises unless the others are leaving too, for they would wait for this one in vain."""
        dist.monitored_barrier(timeout=timedelta(seconds=10))

    def add_up(self, values: Any) -> None:
        dist.all_reduce(torch.as_tensor(values))

    def told(self, value: T, by: int = 0) -> T:
        dist.broadcast_object_list(box := [value], by)
        return box[0]

    def dealt(self, values: list[T]) -> list[T]:
        received = list(values)
        for member, value in enumerate(values):
            dist.gather_object(value, received if member == self.rank else None, member)
        return received
