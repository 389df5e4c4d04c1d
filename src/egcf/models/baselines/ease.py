"""EASE (Steck, 2019): `P = (RᵀR + λI)⁻¹`, `B_ij = −P_ij / P_jj`, `B_jj = 0`, `s_u = r_u B`."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from egcf.items.ridge import RIDGES, co_occurrence, ridge
from egcf.models.searched import SearchedModel
from egcf.recommender.scorers import ItemToItem, Scorer
from egcf.reviews.reviews import Reviews
from egcf.settings import Settings, setting


class EASESettings(Settings):
    ridge: float | None = setting(None, "λ, the penalty on `B`.", RIDGES, gt=0)
    recency: bool = setting(False, "Weigh a user's recent rows more, as `decay` says.")
    decay: float | None = setting(
        None, "A row's weight is this to the number of its user's later rows.", (0.5, 0.7, 0.8, 0.9, 1), gt=0, le=1
    )
    memory_gib: float = setting(8, "Refuse a catalogue whose dense solve needs more than this.", gt=0)


class EASE(SearchedModel[EASESettings]):
    name = "ease"
    Settings = EASESettings
    on_workers = True
    memory_advice = "Use itemknn, gfcf or egcf, whose memory is linear in the items."

    def bytes_needed(self, reviews: Reviews) -> float:
        return 24 * len(reviews.items) ** 2

    def start(self, settings: EASESettings) -> dict[str, Any]:
        return {"ridge": 100} | ({"decay": 0.8} if settings.recency else {})

    def solver(self, reviews: Reviews, settings: EASESettings) -> Callable[[EASESettings], Scorer]:
        gram = co_occurrence(reviews.matrix(), reviews.team).astype(float)
        solve = lru_cache(3)(lambda l2: ridge(gram.toarray(order="C"), l2))
        return lambda chosen: ItemToItem(solve(chosen.ridge), chosen.decay or 1)
