"""The default model: the paper's two branches, a review-aware item-to-item hop, recency and trends, blended.

`recommender.blend.Blend` has the score's formula, and `items.ridge` the hop's.
"""

from dataclasses import replace

import numpy as np

from egcf.items.profiles import Profiles
from egcf.items.ridge import RIDGES, DenseRidge, SparseRidge
from egcf.items.sequences import sequences
from egcf.models.base import Model, Task
from egcf.models.egcf import EGCFNetwork, PaperSettings
from egcf.ranking.fallback import item_quality, recent_counts
from egcf.recommender.blend import Blend
from egcf.reviews.reviews import Reviews
from egcf.reviews.strings import Strings
from egcf.settings import setting
from egcf.text.edges import EdgeEncoder
from egcf.timing import timed
from egcf.training.blending import fit_weights
from egcf.training.loop import train
from egcf.training.search import climb

# Where the search for weights starts, and what data too small for one gets.
FALLBACK_WEIGHTS = {"all": 0.5, "recent": 0.5}


class DefaultSettings(PaperSettings):
    text_weight: float | None = setting(None, "α, the weight of what reviews say in the hop.", (0, *RIDGES), ge=0)
    ridge: float | None = setting(None, "λ, the hop's penalty.", RIDGES, ge=1e-2)
    weights: dict[str, float] | None = setting(None, "The blend: a weight for each term of the score.")
    without: str = setting("", "Terms to leave out of the blend, with commas between them.")
    dense_limit: int = setting(2_500, "The most items for which the hop is solved exactly.", ge=0, le=20_000)


class EGCF(Model[DefaultSettings]):
    name = "egcf"
    Settings = DefaultSettings
    preset = {"learning_rate": 0.04, "patience": 50}
    scores_new_items = True

    def learn(self, task: Task, settings: DefaultSettings) -> tuple[Blend, DefaultSettings]:
        reviews, held_out = task.reviews, task.held_out
        with timed("encode"):
            encoder, r = EdgeEncoder.fit(settings.encoder, reviews, settings.text_width, settings.seed)
            profiles = _profiles(task, settings, r[:, : r.shape[1] - len(encoder.levels)])
        blend, settings = self._item_side(task, settings, profiles)
        wanted = settings.weights.get("graph") if settings.weights else held_out and "graph" not in settings.without
        if wanted:
            network = EGCFNetwork(reviews, settings, encoder, r)
            settings = settings.changed(steps=train(network, settings, len(reviews), held_out))
            blend = replace(blend, graph=network.finished())
        if held_out and not settings.weights:
            blend = fit_weights(blend, held_out, settings.seed, settings.without.split(","))
        return blend, settings.changed(weights=blend.weights)

    def _item_side(self, task: Task, settings: DefaultSettings, profiles: Profiles) -> tuple[Blend, DefaultSettings]:
        reviews = task.reviews
        solver = (DenseRidge if len(reviews.items) <= settings.dense_limit else SparseRidge)(reviews.matrix(), profiles)
        together, following = sequences(reviews)
        weights = settings.weights or FALLBACK_WEIGHTS

        def blend(chosen: DefaultSettings) -> Blend:
            hop = solver.solve(chosen.text_weight, chosen.ridge)
            return Blend(weights, _liking(reviews), hop, following, together, *terms, graph=None)

        terms = _item_terms(reviews)
        if profiles.empty:
            settings = settings.changed(text_weight=0)
        degree = len(reviews) / np.count_nonzero(reviews.item_degree)
        return climb(settings, {"text_weight": 5 * degree, "ridge": 10 * degree}, blend, task.held_out)


def _profiles(task: Task, settings: DefaultSettings, vectors: np.ndarray) -> Profiles:
    """The `tfidf` vectors are only a reduction of the words, and `none` reads no review."""
    reviews = task.reviews
    if settings.encoder == "none":
        reviews = replace(reviews, text=Strings.blank(len(reviews)))
    return Profiles.of(reviews, task.items, vectors[:, :0] if settings.encoder == "tfidf" else vectors)


def _liking(reviews: Reviews) -> tuple[float, float]:
    """On five stars, one is a dislike and three or more a like. The scale is taken to start at 0 or 1."""
    lowest, highest = np.nanmin(np.append(reviews.rating, 1)), np.nanmax(np.append(reviews.rating, 1))
    return (float(lowest), float(lowest + highest) / 2) if lowest < highest else (-1.0, 0.0)


def _item_terms(reviews: Reviews) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """What multiplies an item's score from the hop, and what is added to it."""
    count = reviews.item_degree

    def share(half_life: float, floor: float) -> np.ndarray:
        recent = recent_counts(reviews, half_life)
        return np.sqrt(recent + floor)

    lifts = {"trending": share(0.05, 0.3) / np.sqrt(count + 3), "rare": (count + 3) ** -0.25}
    biases = {
        "popular": np.sqrt(count + 1),
        "popular_lately": share(0.1, 0.5),
        "popular_now": share(0.01, 0.3),
        "well_rated": item_quality(reviews),
    }
    return {name: lift - np.average(lift, weights=count) for name, lift in lifts.items()}, biases
