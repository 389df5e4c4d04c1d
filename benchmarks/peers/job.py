"""One library's piece of work, as its own process sees it. The process and the suite exchange lines of JSON."""

import json
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from statistics import median
from typing import Any

MARK = "@peers "  # Libraries print too.


@dataclass(frozen=True)
class Job:
    """`grid` has the settings of each trial. `every` counts the epochs between checks, or the steps to time."""

    library: str
    model: str
    task: str
    folder: str
    threads: int
    repeats: int
    grid: list[dict[str, Any]]
    k: int = 10
    every: int = 1
    warm_up: bool = False

    def file(self, name: str) -> Path:
        return Path(self.folder) / name

    @property
    def lists(self) -> Path:
        return self.file("lists.parquet")

    def say(self, **facts: Any) -> None:
        print(f"\n{MARK}{json.dumps(facts)}", flush=True)

    def ask(self, **facts: Any) -> bool:
        """Has the lists scored, and returns whether to stop."""
        self.say(**facts, asks=True)
        return json.loads(input())

    def time(self, work: Callable[[], Any], repeats: int | None = None) -> tuple[float, Any]:
        """The median seconds, and the result."""
        rounds = []
        for _ in range(repeats or self.repeats):
            start, result = time.perf_counter(), work()
            rounds.append(time.perf_counter() - start)
        return median(rounds), result


if __name__ == "__main__":
    job = Job(**json.loads(sys.argv.pop()))
    import_module(f"peers.libraries.{job.library}").main(job)
    # `ru_maxrss` would start from the memory of the process that started this one.
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    job.say(peak_gib=int(status["VmHWM"].split()[0]) / 2**20)
