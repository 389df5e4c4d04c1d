"""An update against a full fit, in accuracy on Steam. `commands.py` times them.

python benchmarks/updates.py --test    # fit 80%, update with 10%, score the last 10%; or else 70, 10 and 10
"""

import argparse
from dataclasses import replace

import numpy as np

import data_sets
import egcf
from egcf.models import model_class
from egcf.ranking.metrics import user_metrics
from egcf.recommender.held_out import HeldOut
from egcf.reviews.strings import Strings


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


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--test", action="store_true")
    parser.add_argument("--model", default="egcf")
    given = parser.parse_args()
    accuracy(given.test, given.model)
