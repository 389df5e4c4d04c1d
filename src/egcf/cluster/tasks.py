"""Independent pieces of work, done by Ray Data, which does one again if its worker is lost."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
import ray.data
from ray import cloudpickle

from egcf.cluster.connecting import Crew
from egcf.errors import EgcfError
from egcf.progress import progress

T = TypeVar("T")
R = TypeVar("R")


def mapped(function: Callable[[T], R], things: Sequence[T], crew: Crew, task: str) -> Iterator[R]:
    """In order, and no faster than the results are taken."""

    def call(batch: dict[str, np.ndarray]) -> dict[str, Any]:
        results: list[Any] = []
        for number in batch["id"].tolist():
            try:
                results.append(function(things[number]))
            except (EgcfError, OSError) as error:
                results.append(error)
        return {"result": np.array(list(map(cloudpickle.dumps, results)), object)}

    if not things:
        return
    numbers = ray.data.range(len(things), override_num_blocks=len(things))
    results = numbers.map_batches(
        call,
        batch_size=None,
        compute=ray.data.TaskPoolStrategy(size=min(crew.workers, len(things))),
        num_cpus=crew.threads,
        runtime_env=crew.environment,
    )
    with progress(task, len(things)) as advance:
        for row in results.iter_rows():
            if isinstance(result := cloudpickle.loads(row["result"]), Exception):
                raise result
            advance(1)
            yield result
