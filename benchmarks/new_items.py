"""Steam with every tenth game's reviews held out, so that the model knows those games only by their titles.

python benchmarks/new_items.py
"""

import argparse

import numpy as np

import data_sets
import egcf
from egcf.reviews.splits import Split

if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    runs = []
    for seed in range(3):
        split = data_sets.load("steam", seed)
        hidden = set(np.random.default_rng(seed).permutation(list(split.train.items))[::10])
        train = split.train.take(~np.isin(list(split.train.items), list(hidden))[split.train.item])
        items = data_sets.path("reviews/steam_items.csv")
        runs.append(
            egcf.evaluate(egcf.EGCF(seed=seed), Split(train, split.validation, split.test), items=items).new_items
        )
    for name in runs[0] or ():
        print(f"{name}: {np.mean([run[name] for run in runs if run]):.4f}")
