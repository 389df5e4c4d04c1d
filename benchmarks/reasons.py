"""How much of a score the reasons account for, whether the top one matters, and what exported vectors alone lose.

python benchmarks/reasons.py --test
"""

import argparse
from dataclasses import replace

import numpy as np

import data_sets
import egcf
from egcf.ranking.metrics import user_metrics
from egcf.recommender.held_out import HeldOut
from egcf.recommender.histories import Histories


def score_without(model: egcf.Recommender, user: str, item: str, reviewed: str) -> float:
    """The item's score, worked out afresh from the user's other reviews. The item side stays as it was trained."""
    reviews = model.reviews
    own = Histories.of(reviews, reviews.users.find([user]))
    kept = own.item != reviews.items.find([reviewed])
    columns = {name: getattr(own, name)[kept] for name in ("rows", "owner", "item", "rating", "time")}
    return model.scorer.scores(replace(own, start=np.array([0, kept.sum()]), **columns))[
        0, reviews.items.find([item])[0]
    ]


def reasons(model: egcf.Recommender, users: int) -> None:
    """Over the top ten of so many users who have two reviews or more."""
    rng, returning = np.random.default_rng(0), list(model.reviews.users.ids.take(model.reviews.user_degree > 1))
    lists, rows = model.recommend(rng.permutation(returning)[:users]), []
    for user, item in zip(lists["user_id"], lists["item_id"], strict=True):
        found = model.explain(user, item)
        removed = found.reasons[0], found.reasons[rng.integers(len(found.reasons))]
        drops = [found.score - score_without(model, user, item, reason.item_id) for reason in removed]
        rows.append(np.array([abs(found.other), *drops]) / abs(found.score))
    other, top, random = np.transpose(rows)
    print(f"  median remainder: {np.median(other):.1%}; at rank 1, {np.median(other[lists['rank'] == 1]):.1%}")
    print(f"  mean fall without the top reason: {top.mean():.1%}; without a random review: {random.mean():.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--test", action="store_true")
    parser.add_argument("--users", type=int, default=500)
    given = parser.parse_args()
    print("Fitted on all rows, as `egcf fit` does:")
    reasons(egcf.EGCF().fit(data_sets.read("reviews/steam.parquet")), given.users)
    print("Leave-one-out:")
    split = (data_sets.load if given.test else data_sets.rehearsal)("steam", 0)
    model = egcf.EGCF().fit(split.train, validation=split.validation)
    reasons(model, given.users)
    held_out = HeldOut.of(model.reviews, split.test)
    for name, scorer in (("the model", model.scorer), ("its vectors alone", model.scorer.graph)):
        best = held_out.lists(scorer, 10, split.validation.indexed_by(model.reviews.users, model.reviews.items))
        print(f"  nDCG@10 of {name}: {user_metrics(best, 10, held_out.rows, model.reviews)['ndcg'].mean():.4f}")
