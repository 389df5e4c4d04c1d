"""Writes the splits, starts each library's process and scores the lists that come back."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import data_sets
from egcf.ranking.metrics import user_metrics
from egcf.recommender.held_out import HeldOut
from egcf.reviews.reviews import Reviews
from peers import environments
from peers.contenders import Contender
from peers.job import MARK, Job

Facts = dict[str, Any]
_THREADS = "OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"


class Data:
    """One split, as Parquet with all its columns and as RecBole's own files. Writing them is on no one's clock."""

    def __init__(self, name: str) -> None:
        split, self.folder = data_sets.load(name, 0), environments.BUILD / "data" / name
        (self.folder / "rows").mkdir(parents=True, exist_ok=True)
        train = split.train.trimmed()
        parts = {"validation": split.validation, "test": split.test}
        self.held_out = {part: HeldOut.of(train, rows) for part, rows in parts.items() if rows is not None}
        for part, rows in ({"train": train} | {part: held.rows for part, held in self.held_out.items()}).items():
            table = _frame(rows)
            table.to_parquet(self.folder / f"{part}.parquet")
            inter = table[["user_id", "item_id"]].add_suffix(":token")
            inter.to_csv(self.folder / "rows" / f"rows.{part}.inter", sep="\t", index=False)

    def score(self, part: str, k: int = 10) -> dict[str, float]:
        """Recall and nDCG of the lists last written, in which each user's `k` rows are adjacent and in order."""
        held_out, table = self.held_out[part], pd.read_parquet(self.folder / "lists.parquet").astype("category")
        train, lists = held_out.train, np.full((len(held_out.train.users), k), -1)
        user, item = (
            ids.find(column.cat.categories.tolist())[column.cat.codes].reshape(-1, k)
            for ids, column in ((train.users, table.user_id), (train.items, table.item_id))
        )
        lists[user[:, 0]] = item
        if (user != user[:, :1]).any() or lists.min() < 0 or train.matrix()[user.ravel(), item.ravel()].any():
            sys.exit("These lists miss a user, or hold an unknown item or one that its user has.")
        values = user_metrics(lists[held_out.users], k, held_out.rows, train)
        return {name: float(values[name].mean()) for name in ("recall", "ndcg")}


def _frame(rows: Reviews) -> pd.DataFrame:
    ids = {"user_id": np.array(list(rows.users))[rows.user], "item_id": np.array(list(rows.items))[rows.item]}
    text = {"text": list(rows.text)} if rows.text.filled.any() else {}
    return pd.DataFrame(ids | {"rating": rows.rating, "timestamp": rows.time} | text).dropna(axis=1, how="all")


data = cache(Data)


@dataclass
class Bench:
    """`quick` cuts every run short, to check that the suite works. `ours` overrides the settings of our `lightgcn`."""

    results: Path
    threads: int
    quick: bool
    ours: dict[str, Any] = field(default_factory=dict)

    @property
    def repeats(self) -> int:
        return 1 if self.quick else 3

    def grid(self, who: Contender) -> list[Facts]:
        grid = who.grid[:2] if self.quick else who.grid
        if who.library != "egcf" or who.model not in ("lightgcn", "egcf"):
            return grid
        changes = ({"steps": 20} if self.quick else {}) | (self.ours if who.model == "lightgcn" else {})
        return [settings | changes for settings in grid]

    def run(
        self, who: Contender, name: str, task: str, judge: Callable[[Facts], bool] | None = None, **job: Any
    ) -> Facts:
        """What the process `said`, its `seconds` from start to exit and its `peak_gib`. `judge` answers it."""
        print(f"{who.name} on {name}: {task}", file=sys.stderr)
        folder, job = data(name).folder, {"grid": self.grid(who), "every": 1 if self.quick else who.every} | job
        order = Job(who.library, who.model, task, str(folder), self.threads, self.repeats, **job)
        order.lists.unlink(missing_ok=True)
        command = [environments.python(who.library), "-m", "peers.job", json.dumps(asdict(order))]
        # Every library gets cached bytecode, as an installed one has.
        settings = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1]), "PYTHONDONTWRITEBYTECODE": ""}
        settings |= dict.fromkeys(_THREADS, str(self.threads))
        said, pipe, log, start = [], subprocess.PIPE, folder / "log.txt", time.perf_counter()
        with (
            log.open("w") as errors,
            subprocess.Popen(
                command, stdin=pipe, stdout=pipe, stderr=errors, text=True, cwd=folder, env=settings
            ) as child,
        ):
            for line in child.stdout:
                if line.startswith(MARK):
                    said.append(facts := json.loads(line.removeprefix(MARK)))
                    if "ready" in facts:
                        facts["ready"] = time.perf_counter() - start
                    if facts.pop("asks", False):
                        print(json.dumps(judge(facts)), file=child.stdin, flush=True)
        if child.returncode:
            sys.exit(f"{log.read_text()[-3000:]}\n{who.name} failed.")
        return {"seconds": time.perf_counter() - start, "peak_gib": said.pop()["peak_gib"], "said": said}

    def trials(self, who: Contender, name: str, warm_up: bool = False) -> list[Facts]:
        """For each of its settings, a curve of validation nDCG@10 and that curve's `best` point."""
        reached: dict[int, list[float]] = {}

        def judge(point: Facts) -> bool:
            point["ndcg"] = data(name).score("validation")["ndcg"]
            (so_far := reached.setdefault(point["trial"], [])).append(point["ndcg"])
            stale = len(so_far) - 1 - int(np.argmax(so_far))
            return stale >= who.patience or point["epochs"] >= who.most or (self.quick and len(so_far) == 2)

        run, trials = self.run(who, name, "curve", judge, warm_up=warm_up), []
        ready, *points = run["said"]
        for number, settings in enumerate(self.grid(who)):
            curve = [point for point in points if point["trial"] == number]
            facts = {"name": who.name, "settings": settings, "start_up": ready["ready"], "peak_gib": run["peak_gib"]}
            trials.append(facts | {"best": max(curve, key=lambda point: point["ndcg"]), "curve": curve})
        return trials

    def save(self, part: str, results: Any) -> None:
        self.results.mkdir(parents=True, exist_ok=True)
        (self.results / f"{part}.json").write_text(json.dumps({"threads": self.threads, "results": results}, indent=1))

    def load(self, part: str) -> Any:
        path = self.results / f"{part}.json"
        return json.loads(path.read_text())["results"] if path.exists() else None
