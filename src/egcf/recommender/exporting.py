"""Tables for other systems: lists for every user and item, the fallback list, and the vectors."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, suppress
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from egcf.errors import SettingError
from egcf.files import make_folder, replacing
from egcf.recommender.asking import VISITOR
from egcf.recommender.histories import Histories
from egcf.recommender.lists import Block
from egcf.recommender.scorers import Unsupported
from egcf.reviews.strings import Strings
from egcf.writing import write_rows

if TYPE_CHECKING:
    from egcf.recommender.recommender import Recommender

_TABLES = "recommendations", "popular", "similar", "user_vectors", "item_vectors"
_FORMS = "parquet", "csv"
_MARKER = ".egcf-export"
_VECTORS_A_BLOCK = 10_000


def export(model: Recommender, folder: Path, k: int, form: str, filters: dict[str, Any]) -> list[Path]:
    if form not in _FORMS:
        raise SettingError(f"Tables are exported as parquet or csv, not {form!r}.")
    popular = model.recommend_blocks(VISITOR, k, **filters)
    tables: dict[str, Iterator[Block]] = {
        "recommendations": model.recommend_blocks(None, k, **filters),
        "popular": ({name: block[name] for name in block if name not in ("user_id", "source")} for block in popular),
    }
    with suppress(Unsupported):
        similar = model.similar_blocks(None, k, **filters)
        tables["similar"] = chain([next(similar)], similar)
    barred = model.item_filter.barred(filters.get("allow"), filters.get("deny"), filters.get("where"))
    tables |= _vectors(model, np.setdiff1d(np.arange(len(model.reviews.items)), barred))
    return _write({folder / f"{name}.{form}": table for name, table in tables.items()}, folder, form)


def earlier_files(folder: Path) -> list[Path]:
    """The tables that an earlier export left in `folder`, which the next replaces. Refuses anyone else's folder."""
    if not folder.exists():
        return []
    if not folder.is_dir() or (not (folder / _MARKER).exists() and any(folder.glob("[!.]*"))):
        raise SettingError(f"{folder} exists, and is not the folder of an earlier export. Name a new or empty one.")
    return [path for name in _TABLES for form in _FORMS if (path := folder / f"{name}.{form}").exists()]


def _write(tables: dict[Path, Iterator[Block]], folder: Path, form: str) -> list[Path]:
    """No table replaces an earlier one until all are complete."""
    stale = set(earlier_files(folder)) - set(tables)
    make_folder(folder)
    if not (folder / _MARKER).exists():
        (folder / _MARKER).write_text(f"The next `egcf export` replaces these tables: {', '.join(_TABLES)}.\n")
    with ExitStack() as drafts:
        for path, table in tables.items():
            write_rows(table, form, drafts.enter_context(replacing(path)))
    for path in stale:
        path.unlink()
    return list(tables)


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
