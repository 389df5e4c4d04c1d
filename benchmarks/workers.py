"""A default fit in one process of one thread against one on workers of one thread each, on synthetic reviews.

python benchmarks/workers.py [--rows 1000000] [--workers 2] [--steps 8]

The settings are given, so that nothing is searched. Steps and memory are those of the pass over all rows.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from statistics import median
from typing import Any
from unittest.mock import patch

import psutil

import scale
from egcf.threads import thread_limit


def watched(model: type, folder: Path) -> type:
    """The model, with each process noting what its steps cost."""

    class Watched(model):
        def learn(self, task: Any, settings: Any) -> Any:
            import resource

            from egcf.graph import kernels
            from egcf.text import counts
            from egcf.training.loop import _Run

            team, steps, take_step, pull_edges, found = task.reviews.team, [], _Run.take_step, kernels.pull_edges, {}

            def timed_step(run: Any, *arguments: Any) -> float:
                graph, reviews, text = run.network.graph, task.reviews, task.reviews.text
                word_counts = counts.Counts.of(text).matrix if not steps else None
                if word_counts is not None:
                    held = [reviews.user, reviews.item, reviews.rating, reviews.time, text.data, text.starts, text.ends]
                    held += [graph.user, graph.item, graph.neighbour, graph.edge, graph.weight, run.network.r]
                    found["held"] = sum(each.nbytes for each in [*held, word_counts.data, word_counts.indices])
                sent, start = psutil.net_io_counters(True)["lo"].bytes_sent, time.perf_counter()
                loss = take_step(run, *arguments)
                steps.append((time.perf_counter() - start, psutil.net_io_counters(True)["lo"].bytes_sent - sent))
                return loss

            def weighed(*arguments: Any) -> None:
                """The last kernel of a step is handed its gates, `p` and the gradient of `p`."""
                found["passing"] = arguments[3].nbytes + arguments[4].nbytes + arguments[-1].nbytes
                pull_edges(*arguments)

            with patch.object(_Run, "take_step", timed_step), patch.object(kernels, "pull_edges", weighed):
                learned = super().learn(task, settings)
            figures = {
                "rows": len(task.reviews),
                "edges": (found["held"] + found["passing"]) / 2**30,
                "peak": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20,
                "estimate": self.bytes_needed(task.reviews) / 2**30,
                "step": median(seconds for seconds, _ in steps),
                "sent": median(sent for _, sent in steps) / team.size / 1e6,
            }
            (folder / f"{team.rank}.json").write_text(json.dumps(figures))
            return learned

    return Watched


def fit(path: str, workers: int, steps: int, folder: Path) -> None:
    """Also notes the most memory, other than mapped files, that this process held."""
    import egcf
    from egcf.models.default import FALLBACK_WEIGHTS

    def watch() -> None:
        while True:
            memory = psutil.Process().memory_info()
            own[0] = max(own[0], (memory.rss - memory.shared) / 2**30)
            time.sleep(0.05)

    own, weights = [0.0], FALLBACK_WEIGHTS | {"graph": 0.1}
    threading.Thread(target=watch, daemon=True).start()
    model = watched(egcf.EGCF, folder)(steps=steps, ridge=3_000, text_weight=300, weights=weights)
    if workers:
        with egcf.Cluster(workers) as cluster:
            cluster.fit(model, path).save(folder / "model")
    else:
        model.fit(path).save(folder / "model")
    print(own[0], (folder / "model").stat().st_size / 2**30)


def measure(rows: int, workers: int, steps: int) -> tuple[list[dict[str, float]], float, float, float]:
    with tempfile.TemporaryDirectory(dir=scale.file_of(rows).parent) as folder:
        command = [sys.executable, __file__, "--fit", scale.file_of(rows), str(workers), str(steps), folder]
        start = time.perf_counter()
        own, size = map(float, subprocess.check_output(command, env=os.environ | thread_limit(1)).split())
        members = [json.loads(path.read_text()) for path in sorted(Path(folder).glob("*.json"))]
        return members, time.perf_counter() - start, own, size


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--steps", type=int, default=8)
    parser.add_argument("--fit", nargs=4, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.fit:
        fit(given.fit[0], int(given.fit[1]), int(given.fit[2]), Path(given.fit[3]))
        sys.exit()
    # What a fit of next to nothing takes is the libraries'.
    [idle], *_ = measure(5_000, 0, 2)
    [idle_worker, *_], _, idle_driver, _ = measure(5_000, given.workers, 2)
    [alone], one, *_ = measure(given.rows, 0, given.steps)
    members, several, driver, size = measure(given.rows, given.workers, given.steps)
    print("| Process | Rows | Edge GiB | Peak GiB | Less the libraries | Estimated | A step, s | Sent a step, MB |")
    print("|---" * 8 + "|")
    for name, found in [("Alone", alone), *((f"Worker {n}", member) for n, member in enumerate(members))]:
        own = found["peak"] - (idle if found is alone else idle_worker)["peak"]
        print(
            f"| {name} | {found['rows']:,} | {found['edges']:.2f} ({found['edges'] / alone['edges']:.0%}) "
            f"| {found['peak']:.2f} | {own:.2f} | {found['estimate']:.2f} "
            f"| {found['step']:.2f} ({alone['step'] / found['step']:.2f}× as fast) | {found['sent']:.0f} |"
        )
    print(f"\nThe whole fit: {one:.0f} s alone, {several:.0f} s on workers.")
    print(f"For a model of {size:.2f} GiB, the driver held {driver - idle_driver:.2f} GiB more than for a tiny one.")
