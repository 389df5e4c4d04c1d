"""The time and peak memory of reading synthetic reviews, each file in a new process.

python benchmarks/reading.py 1000000 10000000
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

_READ = """
import resource, sys, time, egcf
start = time.perf_counter()
reviews = egcf.read_reviews(sys.argv[1])
used = resource.getrusage(resource.RUSAGE_SELF)
print(time.perf_counter() - start, time.process_time(), used.ru_maxrss / 2**20, len(reviews.text.data) / 2**30)
"""
_WRITE = """
import sys, pyarrow.csv, pyarrow.parquet, synthetic
table = synthetic.synthetic_reviews(int(sys.argv[1]))
pyarrow.parquet.write_table(table, sys.argv[2] + "/reviews.parquet")
pyarrow.csv.write_csv(table, sys.argv[2] + "/reviews.csv")
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=int, nargs="+")
    print("| Rows | File | Seconds | CPU seconds | Peak GiB | Text GiB |\n|---|---|---|---|---|---|")
    for rows in parser.parse_args().rows:
        with tempfile.TemporaryDirectory() as folder:
            # In a process of its own, since a child starts with its parent's peak memory.
            subprocess.run([sys.executable, "-c", _WRITE, str(rows), folder], cwd=Path(__file__).parent, check=True)
            for path in sorted(Path(folder).iterdir()):
                figures = subprocess.check_output([sys.executable, "-c", _READ, path]).split()
                print(
                    f"| {rows:,} | {path.suffix[1:]} | {' | '.join(f'{float(x):.2f}' for x in figures)} |", flush=True
                )


if __name__ == "__main__":
    main()
