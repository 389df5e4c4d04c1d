"""A scorer brought up to date with new reviews and items, under the settings that `fit` chose."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from egcf.models import MODELS, model_class
from egcf.models.base import Task
from egcf.recommender.blend import Blend
from egcf.recommender.growing import Growth
from egcf.recommender.hops import FrozenHops
from egcf.recommender.scorers import Scorer, Unsupported
from egcf.reviews.reviews import Items
from egcf.text.edges import vector_type

if TYPE_CHECKING:
    from egcf.recommender.recommender import Recommender

# Of the steps that `fit` took, the branches take this many times the share of the rows that changed.
_STEPS = 2.0
# At the full rate, the first steps of a new optimiser undo more than they teach.
_RATE = 0.25


def relearn(model: Recommender, growth: Growth, items: Items | None) -> Scorer:
    if model.model not in MODELS:
        raise Unsupported.job("take in new reviews")
    # The machine that updates need not have the GPU that fitted.
    learner = model_class(model.model)(**model.settings | {"device": "cpu"})
    old, settings, task = model.scorer, learner.settings, Task(growth.reviews, items, None)
    if isinstance(old, FrozenHops):
        return _warm_start(old, growth, settings)
    if not isinstance(old, Blend):
        return learner.learn(task, settings)[0]
    from egcf.models.default import item_side

    if old.said is None and old.graph is None and settings.encoder not in ("tfidf", "none"):
        raise Unsupported("This model's file is too old to hold its encoder, so it cannot be updated. Fit it again.")
    said = model.said.reindexed(growth.items).changed(growth.added, growth.removed)
    graph = old.graph and _warm_start(old.graph, growth, settings)
    return replace(item_side(task, settings, said)[0], graph=graph)


def _warm_start(old: FrozenHops, growth: Growth, settings: Any) -> FrozenHops:
    """Trains on from the old parameters, with new users and items at zero, and passes every hop again."""
    import torch

    from egcf.models.baselines.lightgcn import LightGCNNetwork
    from egcf.models.egcf import EGCFNetwork
    from egcf.training.loop import train

    reviews, gating = growth.reviews, old.gating
    layer = np.concatenate([_moved(old.user, growth.users), _moved(old.item_layers[0], growth.items)])
    state = {"embeddings": layer.swapaxes(0, 1)} | ({"W": gating.projection, "b": gating.bias} if gating else {})
    network: Any = (
        EGCFNetwork(reviews, settings, gating.encoder, gating.r(growth.histories).astype(vector_type(reviews)))
        if gating
        else LightGCNNetwork(reviews, settings)
    )
    network.weights = old.weights
    network.load_state_dict({name: torch.tensor(values) for name, values in state.items()})
    if steps := math.ceil(settings.steps * min(_STEPS * growth.changed_rows / len(reviews), 1)):
        train(network, settings.changed(steps=steps, learning_rate=_RATE * settings.learning_rate), len(reviews), None)
    return network.finished()


def _moved(values: np.ndarray, source: np.ndarray) -> np.ndarray:
    moved = np.zeros((len(source), *values.shape[1:]), values.dtype)
    moved[source >= 0] = values[source[source >= 0]]
    return moved
