"""The time of every job through each interface: a command in a new process, a Python call, and an HTTP request.

python benchmarks/commands.py [steam] [ROWS ...]    # by default, Steam and a million synthetic reviews

The model is fitted on the oldest 99% of the rows, and updated with the rest. A quick call's time is a median.
"""

import argparse
import http.client
import json
import multiprocessing
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from pathlib import Path
from statistics import median

import data_sets
import scale

_KNN = "--model itemknn --set neighbours=100 --set shrink=10"
_PARTS = "--train parts/train.parquet --validation parts/validation.parquet --test parts/test.parquet"
COMMANDS = {
    "Start": "--help",
    "Read": "inspect old.parquet",
    "Fit": "fit old.parquet -o model",
    "Open a model": None,
    "Save it": None,
    "One user's list": "recommend model --user {user}",
    "With reasons": "recommend model --user {user} --reasons",
    "A history's list": "recommend model --history history.jsonl",
    "Everyone's lists": "recommend model --all -o lists.parquet",
    "One item's like": "similar model --item {item}",
    "Every item's": "similar model --all -o alike.parquet",
    "Explain": "explain model --user {user} --item {item}",
    "Export": "export model -o tables",
    "Update with 1%": "update changed new.parquet",
    "Erase a user": "update changed --erase user.txt",
    "Split": "split old.parquet -o parts",
    "Evaluate `itemknn`": f"evaluate {_PARTS} {_KNN}",
    "Score lists": f"score lists.parquet {_PARTS}",
    "Tune `mostpop`, 3 trials": f"tune {_PARTS} --model mostpop --set recency=true --trials 3 --work runs",
    "Compare the two": f"compare {_PARTS} {_KNN} --model mostpop --work runs",
}


def prepare(source: Path) -> dict[str, str]:
    """Writes the inputs, and returns a user with ten reviews and a middling item."""
    import pandas as pd

    rows = pd.read_parquet(source).sort_values("timestamp", kind="stable")
    old = rows[: len(rows) * 99 // 100]
    old.to_parquet("old.parquet", index=False, row_group_size=100_000)
    rows[len(old) :].to_parquet("new.parquet", index=False)
    users, items = old["user_id"].value_counts(), old["item_id"].value_counts()
    user, item = str((users - 10).abs().idxmin()), str(items.index[len(items) // 2])
    history = old[old["user_id"].astype(str) == user][["item_id", "text"]].astype(str)
    history.to_json("history.jsonl", orient="records", lines=True)
    Path("user.txt").write_text(user)
    return {"user": user, "item": item}


def command(words: str) -> tuple[float, float]:
    """Seconds and peak GiB."""
    start, quiet = time.perf_counter(), subprocess.DEVNULL
    process = subprocess.Popen([sys.executable, "-m", "egcf", *shlex.split(words)], stdout=quiet, stderr=quiet)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"egcf {words} failed.")
    return time.perf_counter() - start, usage.ru_maxrss / 2**20


def seconds(work: Callable[[], object]) -> float:
    rounds: list[float] = []
    while sum(rounds) < 0.5 or (len(rounds) < 2 and rounds[0] < 3):  # A first call may load libraries.
        start = time.perf_counter()
        work()
        rounds.append(time.perf_counter() - start)
    return median(rounds[1:] or rounds)


def history_rows() -> list[dict[str, str]]:
    return list(map(json.loads, Path("history.jsonl").read_text().splitlines()))


def calls(user: str, item: str) -> dict[str, float]:
    import egcf

    model, reviews, history = egcf.load("model"), egcf.read_reviews("old.parquet"), history_rows()
    split, knn = egcf.split(reviews), egcf.ItemKNN(neighbours=100, shrink=10)
    model.warm_up()
    works = {
        "Read": lambda: egcf.read_reviews("old.parquet"),
        "Open a model": lambda: egcf.load("model"),
        "Save it": lambda: model.save("changed"),
        "One user's list": lambda: model.recommend(user),
        "With reasons": lambda: model.recommend(user, reasons=True),
        "A history's list": lambda: model.recommend(history=history),
        "Everyone's lists": model.recommend,
        "One item's like": lambda: model.similar(item),
        "Every item's": model.similar,
        "Explain": lambda: model.explain(user, item),
        "Export": lambda: model.export("tables"),
        "Update with 1%": lambda: model.update("new.parquet"),
        "Erase a user": lambda: model.update(erase=user),
        "Split": lambda: egcf.split(reviews),
        "Evaluate `itemknn`": lambda: egcf.evaluate(knn, split),
        "Score lists": lambda: egcf.score("lists.parquet", split),
        "Tune `mostpop`, 3 trials": lambda: egcf.tune(egcf.MostPop(recency=True), split, 3),
        "Compare the two": lambda: egcf.compare([knn, egcf.MostPop()], split),
    }
    return {job: seconds(work) for job, work in works.items()}


def requests(user: str, item: str) -> dict[str, float]:
    from serving import serving

    def ask(route: str, body: object = None) -> None:
        method, _, path = route.partition(" ")
        connection.request(method, path, body and json.dumps(body), {"Content-Type": "application/json"})
        reply = connection.getresponse()
        if reply.read() and reply.status != 200:
            sys.exit(f"{route} failed.")

    start, history = time.perf_counter(), {"history": history_rows()}
    with serving(Path("model"), "--cache", "0") as (url, _):
        connection, started = http.client.HTTPConnection(url.removeprefix("http://")), time.perf_counter() - start
        found = {
            "One user's list": seconds(lambda: ask(f"GET /v1/users/{user}/recommendations")),
            "With reasons": seconds(lambda: ask(f"GET /v1/users/{user}/recommendations?reasons=true")),
            "A history's list": seconds(lambda: ask("POST /v1/recommendations", history)),
            "One item's like": seconds(lambda: ask(f"GET /v1/items/{item}/similar")),
            "Explain": seconds(lambda: ask(f"GET /v1/users/{user}/explanations/{item}")),
        }
        start = time.perf_counter()
        ask(f"DELETE /v1/users/{user}")
        return found | {"Start": started, "Erase a user": time.perf_counter() - start}


def apart(function: Callable[..., dict], *arguments: object) -> dict:
    """In another process, since a child's peak memory starts from its parent's."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def shown(seconds: float | None) -> str:
    return "" if seconds is None else f"{seconds * 1e3:.2g} ms" if seconds < 0.0995 else f"{seconds:.1f} s"


def measure(source: Path) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        ids, commands = apart(prepare, source), {}
        for job, words in COMMANDS.items():
            if words and words.startswith("update"):
                subprocess.run(["cp", "model", "changed"], check=True)
            commands[job] = command(words.format(**ids)) if words else (None, None)
        python, served = apart(calls, *ids.values()), apart(requests, *ids.values())
    return {
        job: f"{shown(wall)}{f', {gib:.2f} GiB' if gib else ''} | {shown(python.get(job))} | {shown(served.get(job))}"
        for job, (wall, gib) in commands.items()
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", nargs="*", default=["steam", "1000000"])
    names = parser.parse_args().data
    files = [
        data_sets.path("reviews/steam.parquet").resolve() if n == "steam" else scale.file_of(int(n)) for n in names
    ]
    columns = list(map(measure, files))
    print("| Job |", *(f"{name}: command | Python | HTTP |" for name in names))
    print("|---" * (1 + 3 * len(names)) + "|")
    for job in COMMANDS:
        print(f"| {job} |", *(f"{column[job]} |" for column in columns))
