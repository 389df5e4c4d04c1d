"""Users left out of training and scored from their history, against the same users trained on.

Each fifth of the users is left out in turn, from the choice of settings too. Without `--test`, the protocol is
rehearsed one step earlier.

python benchmarks/histories.py --test
"""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd

import data_sets
import egcf
from egcf.reviews.strings import Strings


def ndcg(lists: pd.DataFrame, split: egcf.Split) -> pd.Series:
    """Each user's nDCG@10 for their one test row, from lists of 11 that may hold their validation row."""

    def among(rows: egcf.Reviews) -> np.ndarray:
        pairs = [list(rows.users.ids.take(rows.user)), list(rows.items.ids.take(rows.item))]
        return pd.MultiIndex.from_frame(lists[["user_id", "item_id"]]).isin(pd.MultiIndex.from_arrays(pairs))

    lists = lists[~among(split.validation)]
    rank = lists.groupby("user_id").cumcount() + 1
    return (among(split.test) * (rank <= 10) / np.log2(1 + rank)).groupby(lists["user_id"]).sum()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--test", action="store_true")
    parser.add_argument("--data", default="steam", choices=["steam", "music"])
    parser.add_argument("--folds", type=int, default=5)
    given = parser.parse_args()
    split = (data_sets.load if given.test else data_sets.rehearsal)(given.data, 0)
    train, found = split.train.trimmed(), {"history": [], "bare item ids": []}
    trained = ndcg(egcf.EGCF().fit(train, validation=split.validation).recommend(k=11), split)
    fold = np.random.default_rng(0).permutation(len(train.users)) % given.folds
    for left_out in range(given.folds):
        theirs = fold[train.user] == left_out
        model = egcf.EGCF().fit(train.take(~theirs), validation=split.validation)
        history = train.take(theirs).trimmed()
        unknown = np.full(len(history), np.nan)
        bare = replace(history, text=Strings.blank(len(history)), rating=unknown, time=unknown)
        for name, rows in zip(found, (history, bare), strict=True):
            found[name].append(ndcg(model.recommend(k=11, history=rows), split))
    print(f"trained on: nDCG@10 {trained.mean():.4f} over {len(trained):,} users")
    for name, parts in found.items():
        print(f"{name}: {pd.concat(parts).mean():.4f}, {pd.concat(parts).mean() / trained.mean():.1%} of that")
