"""The data sets and splits that the benchmarks share. They are read from the folder in `EGCF_DATA`."""

import os
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

import egcf
from egcf.reviews.reviews import Reviews
from egcf.reviews.splits import Split, last_rows
from egcf.reviews.strings import Strings

PAPER = ("baby", "boys_girls", "men")
_REVIEWS = {"steam": "reviews/steam.parquet", "music": "reviews/musical_instruments.json.gz"}


def path(name: str) -> Path:
    if "EGCF_DATA" not in os.environ:
        sys.exit("Set EGCF_DATA to the folder of data sets; docs/benchmarks.md gives its layout.")
    return Path(os.environ["EGCF_DATA"]) / name


@cache
def read(name: str) -> Reviews:
    return egcf.read_reviews(path(name))


def load(name: str, seed: int) -> Split:
    """`baby`, `boys_girls`, `men`, `gowalla`, or `steam` or `music` with an optional variant after a dash.

    - `time`: one global time cut, in place of leave-one-out.
    - `thin`: 80% of users keep one review, drawn at random.
    - `orders`: 85% of rows lose their text and rating.
    """
    if name in PAPER:
        return Split(*(read(f"paper/{name}/{part}.tsv.gz") for part in ("train", "validation", "test")))
    if name == "gowalla":
        return Split(read("gowalla/train.parquet"), None, read("gowalla/test.parquet"))
    source, _, variant = name.partition("-")
    reviews, rng = read(_REVIEWS[source]), np.random.default_rng(seed)
    if variant == "thin":
        kept = (rng.random(len(reviews.users)) >= 0.8)[reviews.user]
        kept[reviews.user_start[:-1] + rng.integers(reviews.user_degree)] = True
        reviews = reviews.take(kept)
    elif variant == "orders":
        bare, text = rng.random(len(reviews)) < 0.85, reviews.text
        text = Strings(text.data, text.starts, np.where(bare, text.starts, text.ends))
        reviews = replace(reviews, text=text, rating=np.where(bare, np.nan, reviews.rating))
    elif variant not in ("", "time"):
        sys.exit(f"Unknown variant {variant!r}.")
    return egcf.split(reviews, "time" if variant == "time" else "last", seed)


def rehearsal(name: str, seed: int) -> Split:
    """The same protocol one step earlier: validation rows are scored, and rows cut from training choose settings.

    Scoring the rows that chose the settings would flatter any design with more of them.
    """
    split = load(name, seed)
    if split.validation is None:
        return egcf.split(split.train, "last", seed)
    if name.endswith("-time"):
        latest = split.train.time > np.quantile(split.train.time, 7 / 8)
    else:
        latest = last_rows(split.train, seed)
    return Split(split.train.take(~latest), split.train.take(latest), split.validation)
