"""`Model.fit` on every worker at once, under Ray Train, which starts them again if one is lost."""

from __future__ import annotations

import os
import secrets
import tempfile
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import psutil
import ray.train
from ray.train.collective import broadcast_from_rank_zero
from ray.train.v2.api.config import CheckpointConfig, FailureConfig, RunConfig
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer
from ray.util.queue import Queue

from egcf.cluster import news
from egcf.cluster.connecting import Crew
from egcf.cluster.joining import save_part
from egcf.cluster.shares import Shares
from egcf.errors import EgcfError
from egcf.models.base import Model
from egcf.recommender.storage import write_arrays
from egcf.reviews.reviews import Items
from egcf.team import Team
from egcf.training import checkpoint

if TYPE_CHECKING:
    from egcf.cluster.members import Members

RESTARTS = 3


@dataclass(frozen=True)
class Job:
    """`folder` is named after the data and the settings, and gets the checkpoints and the workers' parts."""

    model: Model[Any]
    shares: Shares
    items: Items | None
    folder: Path

    def run(self, crew: Crew) -> list[Path]:
        """The files of the parts."""
        parts = [self._part(rank) for rank in range(crew.workers)]
        if all(part.exists() for part in parts):
            return parts
        self.folder.mkdir(exist_ok=True)
        seconds = checkpoint.SECONDS_BETWEEN
        with news.listening() as queue:
            run_on_workers(lambda team: self._work(team, queue, seconds), crew, self.folder)
        return parts

    def _part(self, rank: int) -> Path:
        return self.folder / f"part-{rank}"

    def _work(self, team: Members, queue: Queue, seconds: float) -> None:
        checkpoint.SECONDS_BETWEEN = seconds
        with nullcontext() if team.rank else news.telling(queue):
            try:
                reviews, validation = self.shares.of(team)
                saved = _Reported(team)
                save_part(
                    self.model.fit(reviews, self.items, validation=validation, checkpoint=saved), self._part(team.rank)
                )
            except EgcfError as error:  # Starting again would not mend it.
                queue.put(error)
                team.leave()


def run_on_workers(work: Callable[[Members], None], crew: Crew, folder: Path) -> None:
    """Calls `work(team)` on each worker. `folder` is on the shared disk."""
    run = RunConfig(
        "checkpoints",
        str(folder),
        failure_config=FailureConfig(max_failures=RESTARTS, controller_failure_limit=RESTARTS),
        checkpoint_config=CheckpointConfig(num_to_keep=1),
        worker_runtime_env=crew.environment,
    )
    scale = ray.train.ScalingConfig(num_workers=crew.workers, resources_per_worker={"CPU": crew.threads})
    try:
        _Trainer(lambda: work(_team(folder)), scaling_config=scale, run_config=run).fit()  # type: ignore[arg-type]
    except ray.train.TrainingFailedError as error:
        raise ChildProcessError(f"The workers failed, or found no free CPUs, {RESTARTS + 1} times. {error}") from error


class _Trainer(DataParallelTrainer):
    def _create_default_callbacks(self) -> list[Any]:
        """One of Ray's asks the dashboard about the run, and without a dashboard delays its end by 12 seconds."""
        return [each for each in super()._create_default_callbacks() if "Cleaner" not in type(each).__name__]

    def _register_sigint_handler(self, controller: Any) -> None:
        """Ray's would make an interrupted fit exit as if it had succeeded."""


def _team(folder: Path) -> Members:
    from egcf.cluster.members import Members

    # Gloo would listen wherever the host's name leads, which need not be the address that Ray's nodes use.
    own, context = ray.util.get_node_ip_address(), ray.train.get_context()
    for name, addresses in psutil.net_if_addrs().items():
        if any(each.address == own and each.family != psutil.AF_LINK for each in addresses):
            os.environ.setdefault("GLOO_SOCKET_IFNAME", name)
    meeting = folder / f"meeting-{broadcast_from_rank_zero(secrets.token_hex(8))}"
    return Members(meeting, context.get_world_rank(), context.get_world_size(), context.get_local_world_size())


class _Reported(checkpoint.Checkpoint):
    """Each member's file goes to Ray Train, which keeps the last set that is complete."""

    def __init__(self, team: Team) -> None:
        self._team, last = team, ray.train.get_checkpoint()
        super().__init__()
        if last:
            self.read(Path(last.path) / str(team.rank))

    def due(self) -> bool:
        return self._team.told(self.old)

    def write(self, arrays: dict[str, np.ndarray], notes: dict[str, str]) -> None:
        with tempfile.TemporaryDirectory() as folder:
            write_arrays(Path(folder) / str(self._team.rank), arrays, notes)
            ray.train.report({}, ray.train.Checkpoint.from_directory(folder))
