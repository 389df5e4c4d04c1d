"""A full disk, Ctrl-C, a kill or a careless -o leaves what was there before."""

import os
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager

import pytest

COMMANDS = {
    "fit": "fit reviews.csv -o shop.egcf --model ease",
    "update": "update shop.egcf new.csv",
    "recommend": "recommend shop.egcf --all -o out/recommendations.parquet",
    "export": "export shop.egcf -o out -k 2",
}
KILLED = """
import os, signal, sys
from egcf.cli.main import main
calls = iter(range(int(sys.argv.pop()), -1, -1))
os.fsync = lambda _: next(calls) or os.kill(os.getpid(), signal.SIGKILL)
main()
"""


@pytest.fixture
def here(run, folder, tmp_path, monkeypatch):
    for name in "reviews.csv", "shop.egcf":
        shutil.copy(folder / name, tmp_path)
    (tmp_path / "new.csv").write_text("user,item\nnew,newer\n")
    monkeypatch.chdir(tmp_path)
    run("export", "shop.egcf", "-o", "out", "-k", 1)
    return tmp_path


def contents(folder, drafts=True):
    """Without the lock and the log that an update keeps beside a model."""
    paths = [path for path in folder.rglob("*") if path.is_file() and not path.name.startswith("shop.egcf.")]
    return {path: path.read_bytes() for path in paths if drafts or "egcf-draft" not in str(path)}


@contextmanager
def room_for(size):
    """A write past this size fails, as on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("command", COMMANDS)
def test_a_full_disk(run, here, command):
    before = contents(here)
    # An export's first tables fit, and its vectors do not.
    with room_for(1000 if command == "recommend" else (here / "out/user_vectors.parquet").stat().st_size // 2):
        printed = run(*COMMANDS[command].split(), status=1)
    assert "too large" in printed.err
    assert contents(here) == before


@pytest.mark.parametrize("command", COMMANDS)
def test_ctrl_c(run, here, command, monkeypatch):
    before, calls = contents(here), iter(range(2 if command == "export" else 0, -1, -1))
    monkeypatch.setattr(os, "fsync", lambda _: next(calls, 1) or signal.raise_signal(signal.SIGINT))
    run(*COMMANDS[command].split(), status=130)
    assert contents(here) == before


@pytest.mark.slow
def test_a_killed_export_leaves_the_earlier_one_and_the_next_clears_its_drafts(run, here):
    before = contents(here)
    killed = subprocess.run([sys.executable, "-c", KILLED, *COMMANDS["export"].split(), "2"], check=False)
    assert killed.returncode == -signal.SIGKILL
    assert contents(here, drafts=False) == before
    run(*COMMANDS["export"].split())
    assert contents(here).keys() == before.keys()


@pytest.mark.parametrize(
    "command",
    [
        "export shop.egcf -o theirs --format csv",
        "export shop.egcf -o reviews.csv",
        "fit reviews.csv -o theirs",
        "inspect theirs -o theirs/recommendations.csv",
        "inspect reviews.csv new.csv -o link.csv",
        "inspect new.csv --set-aside new.csv",
        "recommend shop.egcf --history new.csv -o new.csv",
        "recommend shop.egcf --all --allow new.csv -o new.csv",
        "recommend shop.egcf --all -o shop.db",
    ],
)
def test_an_output_never_overwrites_an_input_or_a_folder_that_is_not_ours(run, here, command):
    (here / "theirs").mkdir()
    shutil.copy("new.csv", "theirs/recommendations.csv")
    (here / "link.csv").symlink_to("new.csv")
    with closing(sqlite3.connect("shop.db")) as database:
        database.execute("CREATE TABLE reviews (text)")
    before = contents(here)
    run(*command.split(), status=2)
    assert contents(here) == before


def test_an_output_never_overwrites_the_file_on_standard_input(here):
    with (here / "new.csv").open() as given:
        call = [sys.executable, "-m", "egcf", "inspect", "-", "-o", "new.csv"]
        done = subprocess.run(call, stdin=given, capture_output=True, text=True, check=False)
    assert (done.returncode, "also an input" in done.stderr) == (2, True)
