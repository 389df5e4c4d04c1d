"""How a default `fit` grows with the rows, on synthetic reviews. Each fit is a new process, from file to saved model.

python benchmarks/scale.py [--rows 100000 1000000] [--capped 10000000] [--steps 4]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any

BUILD = Path(__file__).resolve().parents[1] / "build" / "synthetic"


def file_of(rows: int) -> Path:
    """Made by another process, since a child's peak memory starts from its parent's."""
    path, generator = BUILD / f"{rows}.parquet", Path(__file__).with_name("synthetic.py")
    if not path.exists() or path.stat().st_mtime < generator.stat().st_mtime:
        BUILD.mkdir(parents=True, exist_ok=True)
        subprocess.run([sys.executable, generator, str(rows), path.with_suffix(".draft")], check=True)
        path.with_suffix(".draft").replace(path)
    return path


def fit(path: str, settings: dict[str, Any]) -> None:
    """Prints the seconds that each training step took, and the peak that `fit` expected."""
    import psutil

    import egcf
    from egcf.training.loop import _Run

    steps, take_step = [], _Run.take_step

    def timed_step(*arguments: Any) -> float:
        start, loss = time.perf_counter(), take_step(*arguments)
        steps.append(time.perf_counter() - start)
        return loss

    _Run.take_step = timed_step
    with tempfile.TemporaryDirectory(dir=BUILD) as folder:
        model, reviews = egcf.EGCF(**settings), egcf.read_reviews(path)
        estimate = psutil.Process().memory_info().rss + model.bytes_needed(reviews)
        model.fit(reviews).save(Path(folder) / "model")
    print(json.dumps([steps, estimate / 2**30]))


def measure(rows: int, **settings: Any) -> dict[str, float]:
    command = [sys.executable, __file__, "--fit", file_of(rows), json.dumps(settings)]
    start, child = time.perf_counter(), subprocess.Popen(command, stdout=subprocess.PIPE)
    printed = child.stdout.read()
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"The fit of {rows:,} rows failed.")
    seconds, (steps, estimate) = time.perf_counter() - start, json.loads(printed)
    return {
        "rows": rows,
        "seconds": seconds,
        "gib": usage.ru_maxrss / 2**20,
        "estimate": estimate,
        "steps": len(steps),
        "step": median(steps),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="*", default=[100_000, 1_000_000], help="sizes to fit whole")
    parser.add_argument("--capped", type=int, nargs="*", default=[10_000_000], help="sizes to fit with capped steps")
    parser.add_argument("--steps", type=int, default=4, help="the cap")
    parser.add_argument("--fit", nargs=2, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.fit:
        fit(given.fit[0], json.loads(given.fit[1]))
        return
    for settings in ({}, {"dense_limit": 0, "loss": "softmax"}):  # Compiles the kernels of small and large catalogues.
        measure(5_000, steps=2, **settings)
    print("| Rows | Seconds | Peak GiB | Estimated | Steps | Median step, ms |\n|---|---|---|---|---|---|")
    last, last_capped = None, False
    for rows, capped in [(rows, False) for rows in given.rows] + [(rows, True) for rows in given.capped]:
        run = measure(rows, **{"steps": given.steps} if capped else {})
        growth = {key: f" ({run[key] / last[key]:.1f}×)" if last else "" for key in run}
        print(
            f"| {rows:,}{', capped' * capped} | {run['seconds']:.0f}{growth['seconds'] * (capped == last_capped)} "
            f"| {run['gib']:.2f}{growth['gib']} | {run['estimate']:.2f} | {run['steps']} "
            f"| {run['step'] * 1e3:.0f}{growth['step']} |",
            flush=True,
        )
        last, last_capped = run, capped


if __name__ == "__main__":
    main()
