import json
import subprocess
import sys

import pyarrow.csv
import pytest

import egcf
from egcf.files import remove_dead_drafts, replacing

# Forks each run from one process that has its imports and kernels loaded, which makes fifty of them cheap. Half are
# killed at any moment of the command, and half within milliseconds of its draft appearing.
KILLER = """
import json, os, random, shutil, signal, sys, time
from pathlib import Path
import egcf
from egcf.cli.main import app

def run(command):
    app(command.split(), standalone_mode=False)

def drafts():
    return set(Path().glob(".*.egcf-draft/draft"))

rng, outcomes = random.Random(0), []
shutil.copy("shop.egcf", "before")
for command in sys.argv[1:]:
    for _ in range(2):
        shutil.copy("before", "shop.egcf")
        start = time.monotonic()
        run(command)
    seconds = time.monotonic() - start
    for kill in range(25):
        shutil.copy("before", "shop.egcf")
        old, deadline = drafts(), time.monotonic() + 3 * seconds
        if not (child := os.fork()):
            run(command)
            os._exit(0)
        while kill % 2 and drafts() <= old and time.monotonic() < deadline:
            time.sleep(0.0005)
        time.sleep(rng.uniform(0, [seconds, 0, seconds, 0.01][kill % 4]))
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
        outcomes.append([len(egcf.load("shop.egcf").reviews), bool(drafts() - old)])
    run(command)
Path("outcomes").write_text(json.dumps(outcomes))
"""


@pytest.mark.slow
def test_fifty_kills_of_fit_and_update_leave_a_whole_model(path, shop, shop_tables, monkeypatch):
    monkeypatch.chdir(path.parent)
    for library in ("OMP", "NUMBA", "OPENBLAS"):
        monkeypatch.setenv(f"{library}_NUM_THREADS", "1")  # Threads do not survive a fork.
    pyarrow.csv.write_csv(shop_tables[0].slice(1), "reviews.csv")
    path.with_name("more.csv").write_text("user,item\nann,item-001\n")
    commands = ["fit reviews.csv --model ease -o shop.egcf", "update shop.egcf more.csv"]
    subprocess.run([sys.executable, "-c", KILLER, *commands], check=True, capture_output=True, timeout=300)
    outcomes = json.loads(path.with_name("outcomes").read_text())
    for kills, rows_after in ((outcomes[:25], len(shop) - 1), (outcomes[25:], len(shop) + 1)):
        assert {rows for rows, _ in kills} <= {len(shop), rows_after}
        assert sum(while_writing for _, while_writing in kills) >= 2
    assert egcf.load(path).reviews_of("ann")
    assert not list(path.parent.glob(".*.egcf-draft/draft"))


def test_a_dead_writers_draft_is_removed_and_a_live_ones_is_not(tmp_path):
    (dead := tmp_path / ".dead.egcf-draft").mkdir()
    for name in ("draft", "lock", ".tmp-of-a-library"):
        (dead / name).write_text("left behind")
    with replacing(tmp_path / "new") as draft:
        draft.write_text("whole")
        remove_dead_drafts(tmp_path)
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"new": "whole"}
