"""GF-CF (Shen et al., 2021). With `R̃ = D_U^-½ R D_I^-½` and `V` its top right singular vectors:

s_u = r_u R̃ᵀR̃ + α r_u D_I^-½ V Vᵀ D_I^½
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from sklearn.utils.extmath import randomized_svd

from egcf.models.searched import SearchedModel
from egcf.recommender.scorers import Filters, Scorer
from egcf.reviews.reviews import Reviews
from egcf.settings import Settings, setting


class GFCFSettings(Settings):
    factors: int | None = setting(None, "Singular vectors in the low-pass filter.", (16, 32, 64, 128, 256, 512), ge=1)
    low_pass: float | None = setting(None, "α, that filter's weight.", (0, 0.1, 0.3, 0.6, 1), ge=0)


class GFCF(SearchedModel[GFCFSettings]):
    name = "gfcf"
    Settings = GFCFSettings

    def start(self, settings: GFCFSettings) -> dict[str, Any]:
        return {"factors": 256, "low_pass": 0.3}

    def solver(self, reviews: Reviews, settings: GFCFSettings) -> Callable[[GFCFSettings], Scorer]:
        degrees = reviews.user_degree[reviews.user] * reviews.item_degree[reviews.item]
        rows = reviews.matrix((degrees**-0.5).astype(np.float32))
        linear, root = (rows.T.tocsr(), rows), np.sqrt(reviews.item_degree).astype(np.float32)

        @cache
        def axes(count: int) -> np.ndarray:
            return randomized_svd(rows, max(min(count, min(rows.shape) - 1), 1), random_state=settings.seed)[2]

        def solve(chosen: Any) -> Scorer:
            v = axes(chosen.factors)
            return Filters([linear, (np.ascontiguousarray((v / root).T), chosen.low_pass * v * root)])

        return solve
