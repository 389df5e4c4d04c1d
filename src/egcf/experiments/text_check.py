"""Do my reviews help? The same model with real, shuffled and no text."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from egcf.errors import DataError
from egcf.experiments.evaluation import Evaluation, evaluate
from egcf.experiments.significance import paired_difference
from egcf.models.base import Model
from egcf.reviews.reviews import Reviews
from egcf.reviews.splits import Split


def check_text(model: Model[Any], split: Split, k: int = 10, **options: Any) -> Evaluation:
    """`evaluate`, with `text_check` filled in: each rival's nDCG, and what real text gains over it.

    Shuffling keeps every text but gives it to another review, so it shows what is owed to what the reviews
    say rather than to the mere presence of more inputs. Ratings, times and the item file stay as they are.
    """
    train, seed = split.train, model.settings.seed
    if "encoder" not in type(model.settings).model_fields:
        raise DataError(f"The model {model.name} does not read reviews, so there is no text to check.")
    if not train.text.filled.any() and train.vectors is None:
        raise DataError("These reviews have no text to check. Name its column with --text-col.")
    real, metric = evaluate(model, split, k, **options), f"ndcg@{k}"
    if real.users < 2:
        raise DataError("Checking the text needs at least two test users.")
    blind = type(model)(**model.settings.model_dump(exclude_unset=True) | {"encoder": "none"})
    rivals = {
        "shuffled": evaluate(model, replace(split, train=shuffled_text(train, seed)), k, **options),
        "none": evaluate(blind, split, k, **options),
    }
    found = {
        name: {metric: rival.metrics[metric], "gain": asdict(paired_difference(*pair, seed))}
        for name, rival in rivals.items()
        for pair in [(real.per_user[metric], rival.per_user[metric])]
    }
    return replace(real, text_check=found)


def shuffled_text(reviews: Reviews, seed: int) -> Reviews:
    """Deals the texts, and any given vectors, out again among the rows that have one."""
    written = reviews.text.filled if reviews.vectors is None else reviews.text.filled | reviews.vectors.any(axis=1)
    rows = np.arange(len(reviews))
    rows[written] = np.random.default_rng(seed).permutation(rows[written])
    return replace(
        reviews,
        text=reviews.text.take(rows),
        vectors=reviews.vectors if reviews.vectors is None else reviews.vectors[rows],
    )
