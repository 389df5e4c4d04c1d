"""Real workers: on a Ray that the command starts, and on two nodes that are started here."""

import ipaddress
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from unittest.mock import patch

import pandas as pd
import psutil
import pyarrow.csv
import pyarrow.parquet
import pytest
import ray.cluster_utils

import egcf
from egcf.cluster.connecting import kept_to_this_machine
from egcf.cluster.training import run_on_workers
from egcf.reviews.fingerprint import fingerprint

pytestmark = pytest.mark.slow
EGCF = [sys.executable, "-m", "egcf"]
# The command, with a checkpoint every second. A shell starts its background jobs deaf to an interrupt.
HASTY_MAIN = """
import signal, egcf.cli.main, egcf.training.checkpoint
signal.signal(signal.SIGINT, signal.default_int_handler)
egcf.training.checkpoint.SECONDS_BETWEEN = 1
egcf.cli.main.main()
"""
HASTY = [sys.executable, "-c", HASTY_MAIN]


@pytest.fixture(autouse=True)
def _in_a_shop_folder(tmp_path, monkeypatch, shop_tables):
    pyarrow.csv.write_csv(shop_tables[0], tmp_path / "reviews.csv")
    monkeypatch.chdir(tmp_path)


def run(*words, program=EGCF):
    return subprocess.run([*program, *words], capture_output=True, text=True, timeout=400)


def descendants(process, title):
    for child in process.children(recursive=True):
        with suppress(psutil.Error):
            if title in " ".join(child.cmdline()):
                yield child


def wait_for_a_checkpoint(fit, folder):
    seen = set()
    while len(seen) < 2:  # So that the first is complete.
        assert fit.poll() is None, fit.stderr.read()
        seen.update(folder.glob("shop.egcf.work/*/checkpoints/checkpoint_2*"))
        time.sleep(0.01)


def test_a_killed_worker_costs_the_model_nothing_and_only_loopback_is_used(shop, tmp_path):
    settings = {"steps": 120, "patience": 500}
    words = [
        "fit",
        "reviews.csv",
        "-o",
        "shop.egcf",
        "--workers",
        "2",
        *(f"--set={k}={v}" for k, v in settings.items()),
    ]
    with psutil.Popen([*HASTY, *words], stderr=subprocess.PIPE, text=True) as fit:
        wait_for_a_checkpoint(fit, tmp_path)
        [*_, worker] = descendants(fit, "ray::RayTrainWorker")
        sockets = [each for process in [fit, *descendants(fit, "")] for each in process.net_connections()]
        assert (tmp_path / "shop.egcf.work").stat().st_mode & 0o077 == 0
        assert not list(descendants(fit, "dashboard.py"))
        worker.kill()
        said = fit.communicate(timeout=300)[1]
    assert fit.returncode == 0, said
    assert "Going on from the last checkpoint" in said
    addresses = {
        ipaddress.ip_address(end.ip.removeprefix("::ffff:")) for s in sockets for end in (s.laddr, s.raddr) if end
    }
    assert len(sockets) > 10
    assert all(address.is_loopback for address in addresses)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["reviews.csv", "shop.egcf"]
    with egcf.Cluster(2) as cluster:
        undisturbed = cluster.fit(egcf.EGCF(**settings), "reviews.csv")
    resumed = egcf.load("shop.egcf")
    assert fingerprint(resumed.reviews) == fingerprint(shop)
    assert resumed.held_out == undisturbed.held_out
    pd.testing.assert_frame_equal(resumed.recommend(), undisturbed.recommend())


def test_an_interrupted_command_fails_and_goes_on_when_it_is_given_again(tmp_path):
    words = "fit", "reviews.csv", "-o", "shop.egcf", "--workers", "2", "--model", "lightgcn", "--set", "steps=200"
    with psutil.Popen([*HASTY, *words], stderr=subprocess.PIPE, text=True) as fit:
        wait_for_a_checkpoint(fit, tmp_path)
        started = list(descendants(fit, ""))
        fit.send_signal(signal.SIGINT)
        assert fit.wait(60) != 0
    assert all(left.status() == psutil.STATUS_ZOMBIE for left in psutil.wait_procs(started, 10)[1])
    again = run(*words)
    assert again.returncode == 0
    assert "Going on from the last checkpoint" in again.stderr


def test_two_workers_on_steam_are_as_accurate_as_one_process(data):
    split = egcf.split(egcf.read_reviews(data / "reviews/steam.parquet"))
    with egcf.Cluster(2) as cluster:
        ours = egcf.evaluate(egcf.EGCF(), split, cluster=cluster)
    assert ours.curve
    assert ours.metrics["ndcg@10"] == pytest.approx(egcf.evaluate(egcf.EGCF(), split).metrics["ndcg@10"], rel=0.02)


def test_a_cluster_that_is_not_there_is_named_at_once():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        done = run("fit", "reviews.csv", "-o", "m", "--cluster", f"127.0.0.1:{unused.getsockname()[1]}")
    assert done.returncode == 2
    assert "Cannot join the cluster" in done.stderr


@pytest.fixture(scope="class")
def address():
    with (
        kept_to_this_machine() as options,
        tempfile.TemporaryDirectory(prefix="ray") as folder,  # A socket's path must be short.
        patch.dict(os.environ, RAY_TMPDIR=folder),
    ):
        nodes = ray.cluster_utils.Cluster(True, head_node_args={"num_cpus": 2} | options)
        nodes.add_node(num_cpus=2, **options)
        yield nodes.address
        nodes.shutdown()


class TestOnTwoNodes:
    def test_a_fit_uses_both_and_its_lists_are_spread_too(self, address, shop_tables, shop, tmp_path):
        pyarrow.parquet.write_to_dataset(shop_tables[0], "parts", ["rating"])
        words = ["fit", "parts", "-o", "shop.egcf", "--cluster", address, "--set", "steps=25", "--no-text"]
        parents = set()
        with subprocess.Popen([*EGCF, *words], stderr=subprocess.PIPE, text=True) as fit:
            while fit.poll() is None:
                with suppress(psutil.Error):
                    parents |= {worker.ppid() for worker in descendants(psutil.Process(), "ray::RayTrainWorker")}
                time.sleep(0.5)
            assert fit.returncode == 0, fit.stderr.read()
        assert len(parents) == 2  # Each node's raylet has started one.
        model = egcf.load("shop.egcf")
        assert fingerprint(model.reviews) == fingerprint(egcf.MostPop().fit(shop).without_text().reviews)
        assert model.held_out["model"]["ndcg"] > 3 * model.held_out["mostpop"]["ndcg"]
        (tmp_path / "deny.txt").write_text("item-013\n")
        words = "recommend", "shop.egcf", "--all", "-k", "3", "--deny", "deny.txt", "--reasons", "-o"
        assert (
            run(*words, "alone.parquet").returncode
            == run(*words, "spread.parquet", "--cluster", address).returncode
            == 0
        )
        pd.testing.assert_frame_equal(pd.read_parquet("spread.parquet"), pd.read_parquet("alone.parquet"), rtol=1e-4)

    @pytest.mark.parametrize("workers", [2, 3])
    def test_workers_give_the_loss_and_gradients_of_one_process(self, workers, address, shop, check_a_step, tmp_path):
        def work(team):
            for model in egcf.EGCFPaper(), egcf.LightGCN(loss="softmax", negatives=20):
                check_a_step(model, shop, team)
            assert team.dealt([(team.rank, to) for to in range(workers)]) == [(by, team.rank) for by in range(workers)]
            (tmp_path / f"checked by {team.rank}").touch()

        with egcf.Cluster(workers, address) as cluster:
            run_on_workers(work, cluster.crew, tmp_path)
        assert len(list(tmp_path.glob("checked by *"))) == workers

    @pytest.mark.parametrize(
        ("more", "said"),
        [
            (["--workers", "5"], "too few for 5 workers"),
            (["--user-col", "nobody"], "nobody"),
            (["--set", "memory_gib=1e-6"], "a worker"),
        ],
    )
    def test_a_workers_refusal_is_the_commands(self, address, more, said):
        done = run("fit", "reviews.csv", "-o", "m", "--model", "mostpop", "--cluster", address, *more)
        assert done.returncode == 2
        assert said in done.stderr
        assert "Traceback" not in done.stderr
