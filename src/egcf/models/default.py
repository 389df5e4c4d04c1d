"""The default model: the paper's two branches, a review-aware item-to-item hop, recency and trends, blended.

`recommender.blend.Blend` has the score's formula, and `items.ridge` the hop's.
"""

from dataclasses import replace
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np
from pydantic import field_validator
from scipy.sparse import diags_array

from egcf.items import popularity
from egcf.items.profiles import Profiles
from egcf.items.ridge import RIDGES, DenseRidge, SparseRidge
from egcf.items.sequences import sequences
from egcf.models.base import Model, Task
from egcf.models.baselines.lightgcn import LightGCNNetwork
from egcf.models.egcf import EGCFNetwork, PaperSettings, network_bytes
from egcf.progress import progress
from egcf.recommender.blend import GRAPH_TERMS, Blend, Term, how_liked
from egcf.recommender.scorers import dense
from egcf.reviews.reviews import Reviews
from egcf.reviews.timeline import Timeline
from egcf.settings import setting
from egcf.text.edges import EdgeEncoder
from egcf.text.encoders import ENCODERS, Pretrained, Tfidf
from egcf.text.said import Said, fit_lexicon
from egcf.timing import timed
from egcf.training.blending import fit_weights
from egcf.training.loop import train
from egcf.training.search import climb

# Where the search for weights starts, and what data too small for a search gets.
FALLBACK_WEIGHTS = {"all": 0.5, "recent": 0.4, "fresh": 0.1, "next_hop": 1.0, "trending": 1.0, "popular_lately": 0.1}
# A longer list has more hits, which steadies the choice of α and λ.
_SEARCH_CUT_OFF = 50
# Among more items than this, one random negative is too easy to teach anything.
_BPR_ITEMS = 10_000


class DefaultSettings(PaperSettings):
    text_weight: float | None = setting(None, "α, the weight of what reviews say in the hop.", (0, *RIDGES), ge=0)
    ridge: float | None = setting(None, "λ, the hop's penalty.", RIDGES, ge=0.1)
    weights: dict[Term, float] | None = setting(None, "The blend: a weight for each term of the score.")
    without: list[Term] = setting([], "Terms to leave out of the blend; with `--set`, commas go between them.")
    dense_limit: int = setting(2_500, "The most items for which the hop is solved exactly.", ge=0, le=20_000)

    @field_validator("without", mode="before")
    @classmethod
    def _split(cls, terms: Any) -> Any:
        return terms.replace(",", " ").split() if isinstance(terms, str) else terms

    @field_validator("without")
    @classmethod
    def _whole_graph(cls, terms: list[Term]) -> list[Term]:
        return list(dict.fromkeys([*terms, *GRAPH_TERMS])) if "graph" in terms else terms


class EGCF(Model[DefaultSettings]):
    """Chooses α and λ, then the stopping step of the two branches, then the weights of the blend."""

    name = "egcf"
    Settings = DefaultSettings
    preset: ClassVar = {"learning_rate": 0.04, "patience": 50}
    scores_new_items = on_workers = True
    memory_advice = "Lower `width` and `text_width`, fit on fewer rows, or use itemknn."

    def bytes_needed(self, reviews: Reviews) -> float:
        items = len(reviews.items)
        solving = 24 * items**2 if items <= self.settings.dense_limit else 25_000 * items
        return max(solving, network_bytes(reviews, self.settings)) + 3_000 * items

    def learn(self, task: Task, settings: DefaultSettings) -> tuple[Blend, DefaultSettings]:
        reviews, held_out = task.reviews, task.held_out
        with timed("encode"), progress("Reading what the reviews say", None):
            encoder, r, said = task.once(_read, reviews, settings.encoder, settings.text_width, settings.seed)
        blend, settings = item_side(task, settings, said)
        search = None if settings.weights else held_out
        if any(map(blend.weights.get, GRAPH_TERMS)) or (search and "graph" not in settings.without):
            if len(reviews.items) > _BPR_ITEMS and not settings.model_fields_set & {"loss", "l2"}:
                settings = settings.changed(loss="softmax", l2=0.03)
            # With neither text nor ratings the gate has nothing to read, and the plain branch is all there is.
            network = EGCFNetwork(reviews, settings, encoder, r) if r.shape[1] else LightGCNNetwork(reviews, settings)
            settings = settings.changed(steps=train(network, settings, reviews.total, held_out))
            blend = replace(blend, graph=network.finished())
        if search:
            with progress("Weighing the terms", None):
                blend = fit_weights(blend, settings.without, search, rounds=2)
        return blend, settings.changed(weights=blend.weights)


def _read(reviews: Reviews, name: str, width: int, seed: int) -> tuple[EdgeEncoder, np.ndarray, Said]:
    """The encoder, each review's vector, and what is said of each item."""
    words, kind = fit_lexicon(reviews, name), ENCODERS.get(name, Pretrained)
    text = Tfidf.of(*words, reviews, width, seed) if kind is Tfidf else kind.fit(name, reviews, width, seed)
    said = Said.of(reviews, *words, *text)
    del words  # As large as the vectors, which are about to be copied.
    return *EdgeEncoder.around(*text, reviews), said


def item_side(task: Task, settings: DefaultSettings, said: Said) -> tuple[Blend, DefaultSettings]:
    """Everything but the two branches."""
    reviews, form = task.reviews, DenseRidge if len(task.reviews.items) <= settings.dense_limit else SparseRidge
    with progress("Relating the items", None):
        profiles = Profiles.of(said, task.items)
        solver, silent = form(reviews.matrix(_row_weights(reviews)), profiles, reviews.team), profiles.empty
        del profiles  # As large as all that is said.
        shared = *sequences(reviews), popularity.lifts(reviews), popularity.biases(reviews)
    weights = {term: w for term, w in (settings.weights or FALLBACK_WEIGHTS).items() if term not in settings.without}

    @lru_cache(1)
    def hop_for(text_weight: float, ridge: float) -> Any:
        # Having a bestseller says less about a user than having a rare item.
        hop = diags_array((reviews.item_degree + 3) ** -0.1, dtype=np.float32) @ solver.solve(text_weight, ridge)
        strongest = np.average(dense(hop.max(axis=1)), weights=reviews.item_degree)
        hop /= max(float(strongest), 1e-12)  # So that one set of weights suits every α and λ.
        return hop

    def solve(chosen: Any) -> Blend:
        return Blend(weights, _liking(reviews), hop_for(chosen.text_weight, chosen.ridge), *shared, None, said)

    degree = reviews.total / np.count_nonzero(reviews.item_degree)
    start = {"text_weight": 5 * degree, "ridge": (2 if silent else 10) * degree}
    settings = settings.changed(text_weight=0) if silent else settings
    if task.held_out and not settings.weights:
        # Under rough weights, α and λ would be bent to make up for them.
        first, _ = climb(settings, start, solve, None)
        weights = fit_weights(first, settings.without, task.held_out, rounds=1).weights
    return climb(settings, start, solve, task.held_out, _SEARCH_CUT_OFF)


def _row_weights(reviews: Reviews) -> np.ndarray:
    """The entries of R, with a mean square of 1. Old rows, a user's early ones and dislikes teach the hop less."""
    later, liked = Timeline.of(reviews.user, reviews.time).later, how_liked(reviews.rating, _liking(reviews))
    weight = 0.5**reviews.age * (1 + later) ** -0.25 * (1 + liked)
    return np.sqrt(weight * reviews.total / reviews.team.sum(weight.sum())).astype(np.float32)


def _liking(reviews: Reviews) -> tuple[float, float]:
    """The bottom of the scale, taken to be 1 or less, is a dislike; its middle and above is a like."""
    lowest, highest = reviews.rating_levels.min(initial=1), reviews.rating_levels.max(initial=1)
    return (float(lowest), float(lowest + highest) / 2) if lowest < highest else (-1.0, 0.0)
