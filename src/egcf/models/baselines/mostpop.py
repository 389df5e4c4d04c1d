"""MostPop: `s_ui = d_i`, the item's number of training rows."""

from collections.abc import Callable
from typing import Any

from egcf.models.searched import SearchedModel
from egcf.ranking.fallback import recent_counts
from egcf.recommender.scorers import ItemScores, Scorer
from egcf.reviews.reviews import Reviews
from egcf.settings import Settings, setting


class MostPopSettings(Settings):
    recency: bool = setting(False, "Count recent rows for more, as `half_life` says.")
    half_life: float | None = setting(
        None, "The share of later rows that halves a row's weight.", (0.003, 0.01, 0.03, 0.1, 0.3, 1), gt=0
    )


class MostPop(SearchedModel[MostPopSettings]):
    name = "mostpop"
    Settings = MostPopSettings
    on_workers = True

    def start(self, settings: MostPopSettings) -> dict[str, Any]:
        return {"half_life": 0.1} if settings.recency else {}

    def solver(self, reviews: Reviews, settings: MostPopSettings) -> Callable[[MostPopSettings], Scorer]:
        return lambda s: ItemScores(recent_counts(reviews, s.half_life)[0] if s.half_life else reviews.item_degree)
