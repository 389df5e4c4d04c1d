"""Wall time and peak memory of whole commands on Steam, each in a new process.

python benchmarks/commands.py
"""

import os
import subprocess
import sys
import tempfile
import time

import data_sets


def measure(label: str, folder: str, *arguments: object) -> float:
    start = time.perf_counter()
    quiet = subprocess.DEVNULL
    process = subprocess.Popen(
        [sys.executable, "-m", "egcf", *map(str, arguments)], cwd=folder, stdout=quiet, stderr=quiet
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"egcf {' '.join(map(str, arguments))} failed.")
    seconds = time.perf_counter() - start
    print(f"| {label} | {seconds:.1f} | {usage.ru_maxrss / 2**20:.2f} |", flush=True)
    return seconds


if __name__ == "__main__":
    reviews, items = (data_sets.path(f"reviews/{name}").resolve() for name in ("steam.parquet", "steam_items.csv"))
    print("| Command | Seconds | Peak GiB |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        fit = "fit", reviews, "--items", items, "-o", "model"
        paper = measure("`fit --model egcf-paper`", scratch, *fit, "--model", "egcf-paper")
        default = measure("`fit`", scratch, *fit)
        measure("`inspect`", scratch, "inspect", reviews)
        measure("`recommend --user`", scratch, "recommend", "model", "--user", "S497792")
        measure("`recommend --all -o lists.parquet`", scratch, "recommend", "model", "--all", "-o", "lists.parquet")
        measure("`--help`", scratch, "--help")
    print(f"\nThe default fit takes {default / paper:.2f}× the time of egcf-paper's.")
