"""ItemKNN: `sim_ij = (RᵀR)_ij / (√(d_i d_j) + h)`, and `s_ui` sums it over the user's items among `i`'s nearest."""

from collections.abc import Callable
from typing import Any

import numpy as np

from egcf.items.neighbours import Neighbours, strongest_of_all
from egcf.models.searched import SearchedModel
from egcf.recommender.scorers import ItemToItem, Scorer
from egcf.reviews.reviews import Reviews
from egcf.settings import Settings, setting


class ItemKNNSettings(Settings):
    neighbours: int | None = setting(None, "Nearest items kept for each item.", (5, 10, 30, 100, 300, 1_000), ge=1)
    shrink: float | None = setting(None, "h, which damps rare items.", (0, 3, 10, 30, 100, 300, 1_000), ge=0)


class ItemKNN(SearchedModel[ItemKNNSettings]):
    name = "itemknn"
    Settings = ItemKNNSettings
    on_workers = True

    def start(self, settings: ItemKNNSettings) -> dict[str, Any]:
        return {"neighbours": 100, "shrink": 10}

    def solver(self, reviews: Reviews, settings: ItemKNNSettings) -> Callable[[ItemKNNSettings], Scorer]:
        rows, root = reviews.matrix(), np.sqrt(reviews.item_degree)

        def solve(chosen: Any) -> Scorer:
            near = strongest_of_all(rows.T, rows, root, chosen.neighbours, chosen.shrink, reviews.team)
            similarity = near.value / (root[:, None] * root[near.column] + chosen.shrink)
            return ItemToItem(Neighbours(near.column, similarity.astype(np.float32)).matrix().T.tocsr())

        return solve
