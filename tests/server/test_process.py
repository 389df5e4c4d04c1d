"""The real program, on a socket."""

import itertools
import os
import random
import re
import shlex
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import httpx2
import psutil
import pytest

import egcf
from egcf.shop.model_file import ModelFile

pytestmark = pytest.mark.slow


def test_twenty_kills_during_posts_lose_no_acknowledged_review(server, path):
    acknowledged, numbers, rng = set(), itertools.count(), random.Random(0)

    def post(url, flowing):
        with httpx2.Client(base_url=url, timeout=60) as client, suppress(httpx2.TransportError):
            while True:
                user = f"poster-{next(numbers)}"
                client.post("/v1/reviews", json=[{"user_id": user, "item_id": "item-001"}]).raise_for_status()
                acknowledged.add(user)
                flowing.set()

    for _ in range(20):
        process, flowing = server(), threading.Event()
        with ThreadPoolExecutor() as pool:
            posters = [pool.submit(post, process.url, flowing) for _ in range(3)]
            was_flowing = flowing.wait(60)
            time.sleep(rng.uniform(0, 0.15))
            process.kill()
        assert was_flowing
        assert [poster.result() for poster in posters] == [None] * 3
    assert acknowledged <= set(ModelFile(path).update().after.reviews.users)


def test_two_workers_swap_models_under_load_without_failing_a_request(server, path, model, eventually):
    process, stop, seen = server("--workers", 2), threading.Event(), []
    best = list(model.recommend("customer-002").item_id)

    def ask():
        # A new connection each time, so that both workers get requests.
        with httpx2.Client(base_url=process.url, headers={"Connection": "close"}, timeout=60) as client:
            while not stop.is_set():
                reply = client.post("/v1/recommendations", json={"users": ["customer-002"]}).raise_for_status()
                seen.append(reply.json()["items"][0]["item_id"])

    def counted(pattern):
        return sum(map(float, re.findall(pattern + r".* (\S+)", httpx2.get(f"{process.url}/metrics", timeout=60).text)))

    with ThreadPoolExecutor() as pool:
        askers = [pool.submit(ask) for _ in range(4)]
        try:
            for swap in range(4):
                eventually(lambda item=best[swap]: seen[-30:] == [item] * 30)
                path.write_bytes(b"broken")
                eventually(lambda least=swap + 1: counted('reloads_total{outcome="refused"') >= least)
                model.update(retire=best[: swap + 1]).save(path)
            eventually(lambda: seen[-30:] == [best[4]] * 30)
        finally:
            stop.set()
    assert [asker.result() for asker in askers] == [None] * 4
    assert counted("request_seconds_count") == len(seen)

    workers = psutil.Process(process.pid).children()
    process.kill()
    assert "customer" not in process.stderr.read()  # This returns once every worker has closed it.
    assert len(workers) >= 2


def test_a_port_in_use_is_a_message(server, path):
    command = [sys.executable, "-m", "egcf", "serve", path, "--port", server().url.rpartition(":")[2]]
    refused = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert refused.returncode == 2
    assert "Choose another --port" in refused.stderr


def test_schemathesis_finds_no_server_error(server, path):
    process = server(EGCF_API_KEY="key")
    options = "--checks not_a_server_error,response_schema_conformance --seed 0 --max-examples 25"
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{process.url}/openapi.json", *options.split()]
    more = ["--phases", "coverage,fuzzing", "--header", "Authorization: Bearer key"]
    ran = subprocess.run([*command, *more], cwd=path.parent, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout
    assert 'route="POST /v1/reviews",status="200"' in httpx2.get(f"{process.url}/metrics").text
    assert ModelFile(path).update().posted  # Whatever the service stored, an update can take in.


def test_the_walk_in_the_manual(server, path, original):
    for name in ("reviews.csv", "items.csv"):
        shutil.copy(original / name, path.parent)
    page = (Path(__file__).parents[2] / "docs/serving.md").read_text()
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    address = None
    for command, shown in re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:[^$`].*\n)*)", page, re.MULTILINE):
        if command.startswith("egcf serve"):
            address = server(*shlex.split(command)[3:]).url
            continue
        if command.startswith("curl"):
            command = command.replace("http://127.0.0.1:8000", address).replace("curl", "curl --fail-with-body")
        ran = subprocess.run(command, shell=True, cwd=path.parent, env=environment, capture_output=True, text=True)
        assert ran.returncode == 0, ran.stdout + ran.stderr
        if command.startswith("curl") and "…" not in shown:
            assert ran.stdout == shown.strip()
    updated = egcf.load(path)
    assert [review["item_id"] for review in updated.reviews_of("dana")] == ["item-026"]
    assert not updated.reviews_of("customer-007")
