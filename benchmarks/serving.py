"""Throughput and latency of `egcf serve` under wrk, on loopback, as shares of the same server's /healthz.

python benchmarks/serving.py steam
python benchmarks/serving.py wide          # a synthetic model of 200,000 items
python benchmarks/serving.py MODEL.egcf

Each request is for a user drawn at random, or carries ten reviews drawn at random from the model's own, with their
text. Every case runs on 32 connections, for throughput, and on one, for the latency of an idle server.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote
from urllib.request import urlopen

import numpy as np
import psutil
from scipy.sparse import block_diag

import data_sets
import egcf
from egcf.models.default import FALLBACK_WEIGHTS
from egcf.reviews.strings import Vocabulary
from synthetic import synthetic_reviews

_HISTORIES = 2_000
# Each line of the file is a path, or a path, a tab and a body.
_SCRIPT = """
local requests = {}
function init(args)
  for line in io.lines(args[1]) do
    local path, body = line:match("([^\\t]+)\\t?(.*)")
    local headers = {["Content-Type"] = "application/json"}
    requests[#requests + 1] = body == "" and wrk.format("GET", path) or wrk.format("POST", path, headers, body)
  end
end
function request() return requests[math.random(#requests)] end
function done(all, latency)
  local e = all.errors
  local failed = e.connect + e.read + e.write + e.status + e.timeout
  print(all.requests, all.duration / 1e6, latency:percentile(50) / 1e3, latency:percentile(99) / 1e3, failed)
end
"""


def wide_model(items: int = 200_000) -> egcf.Recommender:
    """A short fit of 1,000 items, with every term of the blend, laid side by side until there are enough.

    Its arrays have the shapes of a large model's, so it costs as much to ask. Its lists mean nothing.
    """
    weights = dict.fromkeys(["disliked", "next", "together", "rare", "graph"], 0.1) | FALLBACK_WEIGHTS
    model = egcf.EGCF(steps=10, dense_limit=0, weights=weights, ridge=500, text_weight=250).fit(
        synthetic_reviews(50_000)
    )
    reviews, blend, graph = model.reviews, model.scorer, model.scorer.graph
    each = np.arange(items) % len(reviews.items)
    copies = items // len(reviews.items)
    spread = reviews.item + len(reviews.items) * (reviews.user % copies)
    blend = replace(
        blend,
        **{name: block_diag([getattr(blend, name)] * copies, "csr") for name in ("hop", "together", "following")},
        **{name: {term: v[each] for term, v in getattr(blend, name).items()} for name in ("lifts", "biases")},
        graph=replace(graph, item_layers=graph.item_layers[:, each], item=graph.item[each]),
        said=None,
    )
    reviews = replace(reviews, items=Vocabulary.of(map(str, range(items))), item=spread)
    return replace(model, reviews=reviews, scorer=blend, popular=model.popular[each])


def request_lines(model: egcf.Recommender) -> dict[str, list[str]]:
    reviews, rng = model.reviews, np.random.default_rng(0)

    def review(row: int) -> dict[str, object]:
        numbers = {"rating": float(reviews.rating[row]), "timestamp": float(reviews.time[row])}
        words = {"item_id": reviews.items.ids[reviews.item[row]], "text": reviews.text[row]}
        return words | {name: value for name, value in numbers.items() if not np.isnan(value)}

    def history() -> str:
        rows = {reviews.item[row]: row for row in rng.integers(len(reviews), size=100)}  # Of distinct items.
        return json.dumps({"history": [review(row) for row in list(rows.values())[:10]]})

    return {
        "health": ["/healthz"],
        "users": [f"/v1/users/{quote(user, safe='')}/recommendations?k=10" for user in reviews.users],
        "histories": [f"/v1/recommendations\t{history()}" for _ in range(_HISTORIES)],
    }


@contextmanager
def serving(model: Path, *options: str) -> Iterator[tuple[str, psutil.Process]]:
    command = [sys.executable, "-m", "egcf", "serve", str(model), "--port", "0", *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            if not (said := server.stderr.readline()).startswith("Serving"):
                sys.exit(said + server.stderr.read())
            yield said.split()[-1], psutil.Process(server.pid)
        finally:
            server.terminate()


def wrk(url: str, lines: Path, connections: int, seconds: int) -> tuple[float, float, float, float]:
    """Requests, seconds, and the 50th and 99th percentiles in milliseconds."""
    script = lines.with_name("requests.lua")
    command = f"wrk -t1 -c{connections} -d{seconds}s --timeout 60s -s".split()
    printed = subprocess.run([*command, script, url, "--", lines], capture_output=True, text=True, check=True).stdout
    requests, elapsed, p50, p99, failed = map(float, printed.splitlines()[-1].split())
    if failed:
        sys.exit(f"{failed:.0f} requests failed.")
    return requests, elapsed, p50, p99


def measure(label: str, url: str, server: psutil.Process, lines: Path, seconds: int, health: float | None) -> float:
    wrk(url, lines, 32, 1)
    _, _, *alone = wrk(url, lines, 1, max(seconds // 2, 1))
    before = sum(server.cpu_times()[:2])
    requests, elapsed, *loaded = wrk(url, lines, 32, seconds)
    rate, cpu = requests / elapsed, (sum(server.cpu_times()[:2]) - before) / requests
    latencies = " | ".join(f"{p50:.2f} / {p99:.2f}" for p50, p99 in (loaded, alone))
    print(f"| {label} | {rate:,.0f} | {rate / (health or rate):.2f} | {cpu * 1e6:,.0f} | {latencies} |", flush=True)
    return rate


def main(name: str, seconds: int, folder: Path) -> None:
    path = folder / "model.egcf"
    if name == "steam":
        egcf.EGCF().fit(*(data_sets.path(f"reviews/steam{end}") for end in (".parquet", "_items.csv"))).save(path)
    elif name == "wide":
        wide_model().save(path)
    else:
        shutil.copy(name, path)
    lines = request_lines(model := egcf.load(path))
    (folder / "requests.lua").write_text(_SCRIPT)
    for kind, requests in lines.items():
        (folder / kind).write_text("\n".join(requests))
    print(f"{model}, one worker\n")
    print("| Request | A second | Of /healthz | CPU µs | p50 / p99 ms, 32 connections | p50 / p99 ms, one |")
    print("|---|---|---|---|---|---|")
    with serving(path, "--cache", "0") as server:
        health = measure("`/healthz`", *server, folder / "health", seconds, None)
        measure("Known user, never cached", *server, folder / "users", seconds, health)
        measure("History of ten reviews", *server, folder / "histories", seconds, health)
    with serving(path) as server:
        for user in lines["users"]:
            urlopen(server[0] + user).close()
        health = measure("`/healthz`", *server, folder / "health", seconds, None)
        measure("Known user, asked for before", *server, folder / "users", seconds, health)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Times `egcf serve` with wrk.")
    parser.add_argument("model", help="steam, wide, or a model file")
    parser.add_argument("--seconds", type=int, default=10, help="of load for each case")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(given.model, given.seconds, Path(scratch))
