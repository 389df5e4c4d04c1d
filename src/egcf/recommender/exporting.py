"""Tables for other systems: lists for every user and item, the fallback list, and the vectors."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from egcf.errors import SettingError
from egcf.recommender.asking import VISITOR
from egcf.recommender.histories import Histories
from egcf.recommender.lists import Block
from egcf.recommender.scorers import Unsupported
from egcf.reviews.strings import Strings
from egcf.writing import write_rows

if TYPE_CHECKING:
    from egcf.recommender.recommender import Recommender

_VECTORS_A_BLOCK = 10_000


def export(model: Recommender, folder: Path, k: int, form: str, filters: dict[str, Any]) -> list[Path]:
    if form not in ("parquet", "csv"):
        raise SettingError(f"Tables are exported as parquet or csv, not {form!r}.")
    popular = model.recommend_blocks(VISITOR, k, **filters)
    tables: dict[str, Iterator[Block]] = {
        "recommendations": model.recommend_blocks(None, k, **filters),
        "popular": ({name: block[name] for name in block if name not in ("user_id", "source")} for block in popular),
    }
    try:
        similar = model.similar_blocks(None, k, **filters)
        tables["similar"] = chain([next(similar)], similar)
    except Unsupported:
        pass
    barred = model.item_filter.barred(filters.get("allow"), filters.get("deny"), filters.get("where"))
    tables |= _vectors(model, np.setdiff1d(np.arange(len(model.reviews.items)), barred))
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise SettingError(f"Cannot make the folder {folder}: {error.strerror}. Name another.") from error
    for name, table in tables.items():
        write_rows(table, form, folder / f"{name}.{form}")
    return [folder / f"{name}.{form}" for name in tables]


def _vectors(model: Recommender, items: np.ndarray) -> dict[str, Iterator[Block]]:
    reviews = model.reviews

    def of(users: np.ndarray) -> Any:
        return model.scorer.vectors(Histories.of(reviews, users))

    if not len(reviews.users) or (found := of(np.arange(1))) is None:
        return {}
    users = _pieces(np.arange(len(reviews.users)))
    return {
        "user_vectors": (_block("user_id", reviews.users.ids.take(some), of(some)[0]) for some in users),
        "item_vectors": (_block("item_id", reviews.items.ids.take(some), found[1][some]) for some in _pieces(items)),
    }


def _pieces(rows: np.ndarray) -> list[np.ndarray]:
    return np.array_split(rows, len(rows) // _VECTORS_A_BLOCK + 1)


def _block(name: str, ids: Strings, vectors: np.ndarray) -> Block:
    return {name: np.array(list(ids), object)} | {f"v{n}": column for n, column in enumerate(vectors.T.copy())}
