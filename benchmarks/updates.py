"""An update against a full fit: in accuracy on Steam, and in time on synthetic reviews.

python benchmarks/updates.py accuracy --test    # fit 80%, update with 10%, score the last 10%; or else 70, 10 and 10
python benchmarks/updates.py time --rows 1000000
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import data_sets
import egcf
from egcf.models import model_class
from egcf.ranking.metrics import user_metrics
from egcf.recommender.held_out import HeldOut
from egcf.reviews.strings import Strings
from synthetic import synthetic_reviews


def by_time(reviews: egcf.Reviews, *shares: float) -> list[egcf.Reviews]:
    """Each part gets its own copy of its text, as if it were read from its own file."""
    part = np.searchsorted(np.quantile(reviews.time, shares, method="lower"), reviews.time)
    parts = [reviews.take(part == number).trimmed() for number in range(len(shares) + 1)]
    return [replace(rows, text=Strings.of(rows.text)) for rows in parts]


def accuracy(test: bool, name: str) -> None:
    reviews, last = data_sets.read("reviews/steam.parquet"), 0.9 if test else 0.8
    old, new, scored = by_time(reviews, last - 0.1, last, last + 0.1)[:3]
    learner = model_class(name)()
    stale, whole = learner.fit(old), learner.fit(by_time(reviews, last)[0])
    models = {"full fit": whole, "updated": stale.update(new)}
    found = {kind: HeldOut.of(m.reviews, scored).accuracy(m.scorer)["ndcg"] for kind, m in models.items()}
    # The stale model is scored on the same users, who bring their new reviews as a history.
    held_out = HeldOut.of(whole.reviews, scored)
    lists = stale.recommend(list(whole.reviews.users.ids.take(held_out.users)), history=new)
    best = whole.reviews.items.find(lists["item_id"].tolist()).reshape(-1, 10)
    found["histories only"] = user_metrics(best, 10, held_out.rows, whole.reviews)["ndcg"].mean()
    for kind, ndcg in found.items():
        print(f"{kind}: nDCG@10 {ndcg:.4f}, {ndcg / found['full fit']:.1%} of the full fit's")


def seconds(rows: int) -> None:
    """Both start from reviews that are already read, and end with the model saved. An update also opens it."""

    def timed(job: str, run: Callable[[], egcf.Recommender]) -> float:
        start, cpu = time.perf_counter(), time.process_time()
        run().save(path)
        spent = time.perf_counter() - start
        print(f"{job}: {spent:.1f} s ({time.process_time() - cpu:.1f} s of CPU), {path.stat().st_size / 2**20:.0f} MiB")
        return spent

    old, new = by_time(egcf.read_reviews(synthetic_reviews(rows)), 0.99)
    with TemporaryDirectory() as folder:
        path = Path(folder) / "model.egcf"
        fit = timed("fit", lambda: egcf.EGCF().fit(old))
        update = timed("update with 1%", lambda: egcf.load(path).update(new))
        timed("erase one user", lambda: egcf.load(path).update(erase=old.users.ids[0]))
    print(f"update / fit: {update / fit:.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["accuracy", "time"])
    parser.add_argument("--test", action="store_true")
    parser.add_argument("--model", default="egcf")
    parser.add_argument("--rows", type=int, default=100_000)
    given = parser.parse_args()
    accuracy(given.test, given.model) if given.measure == "accuracy" else seconds(given.rows)
