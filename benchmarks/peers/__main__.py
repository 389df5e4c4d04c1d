"""egcf beside RecBole, implicit, Cornac and PyTorch Geometric: the same files, threads and scorer.

Each peer is installed on first use in an environment of its own under build/peers, 3.6 GB in all. Needs Linux.
"""

# ruff: noqa: E402
import argparse
import json
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

sys.path[0] = str(Path(__file__).resolve().parents[1])

from peers import environments, plot, tables
from peers.bench import Bench
from peers.parts import PARTS


def setting(text: str) -> tuple[str, Any]:
    name, value = text.split("=", 1)
    with suppress(ValueError):
        return name, json.loads(value)
    return name, value


def main() -> None:
    parts = "parts:\n" + "\n".join(f"  {name:9}{part.__doc__}" for name, part in PARTS.items())
    parser = argparse.ArgumentParser(
        "python benchmarks/peers", description=__doc__, epilog=parts, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("parts", nargs="*", help="all of them by default")
    parser.add_argument("--report", action="store_true", help="measure nothing; redraw from the saved results")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--set", type=setting, action="append", default=[], help="key=value, for our lightgcn")
    parser.add_argument("--quick", action="store_true", help="a few steps of everything, to check that it runs")
    parser.add_argument("--results", type=Path, help="the folder for the JSON and the plot")
    given = parser.parse_args()
    if unknown := set(given.parts) - set(PARTS):
        parser.error(f"no part is called {unknown.pop()!r}; choose from {', '.join(PARTS)}")
    folder = given.results or environments.BUILD / ("quick" if given.quick else "results")
    bench = Bench(folder, given.threads, given.quick, dict(given.set))
    for name in given.parts or PARTS:
        if not given.report:
            bench.save(name, PARTS[name](bench))
        if results := bench.load(name):
            print(f"\n## {name}\n", *getattr(tables, name)(results), sep="\n", flush=True)
    if curves := bench.load("curves"):
        plot.draw(curves, bench.load("lists"), folder / "peers.png")
        print(f"\nThe plot is in {folder / 'peers.png'}")


main()
