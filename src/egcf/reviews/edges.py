"""Rows in, one edge for each user–item pair out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from egcf.errors import DataError
from egcf.reviews.reviews import Reviews
from egcf.reviews.strings import Strings, Vocabulary


def indexed(ids: pa.Array) -> tuple[Vocabulary, np.ndarray]:
    """The vocabulary that `Vocabulary.of` would give, and each row's index in it."""
    coded = ids.dictionary_encode()
    keys = pa.table({"length": pc.utf8_length(coded.dictionary), "id": coded.dictionary})
    order = _ascending(keys)
    index = np.argsort(order).astype(np.int32)[coded.indices.to_numpy()]
    return Vocabulary(Strings.from_arrow(coded.dictionary.take(order))), index


def _ascending(keys: pa.Table) -> np.ndarray:
    return pc.sort_indices(keys, [(name, "ascending") for name in keys.column_names]).to_numpy()


def merged(rows: Reviews, preferred: np.ndarray | None = None) -> Reviews:
    """Sorts the rows, and gives a repeated pair its latest time and latest text, rating and vector.

    `preferred` rows count as later than all others, except for the time. Ties go by the values themselves.
    """
    return merged_and_repeats(rows, preferred)[0]


def merged_and_repeats(rows: Reviews, preferred: np.ndarray | None = None) -> tuple[Reviews, np.ndarray]:
    """Also marks the rows that have a later one of their pair."""
    pair = rows.user.astype(np.int64) * len(rows.items) + rows.item
    order = np.argsort(pair)
    first = np.diff(pair[order], prepend=-1) != 0
    repeated = ~(first & np.append(first[1:], True))
    tied = order[repeated]
    keys = {
        "pair": pair[tied],
        "preferred": np.zeros(len(tied), bool) if preferred is None else preferred[tied],
        "time": np.nan_to_num(rows.time[tied], nan=-np.inf),
        "has text": rows.text.filled[tied],
        "rating": np.nan_to_num(rows.rating[tied], nan=-np.inf),
        "text": rows.text.take(tied).to_arrow(),
    }
    if rows.vectors is not None:
        keys["vector"] = pa.array([vector.tobytes() for vector in rows.vectors[tied]], pa.large_binary())
    order[repeated] = tied[_ascending(pa.table(keys | {"place": tied}))]
    starts = np.flatnonzero(first)

    def latest(filled: np.ndarray) -> np.ndarray:
        places = np.where(filled[order] | first, np.arange(len(order)), 0)
        return order[np.maximum.reduceat(places, starts)]

    earlier = np.zeros(len(rows), bool)
    earlier[order[:-1][~first[1:]]] = True
    edges = replace(
        rows,
        user=rows.user[order[starts]],
        item=rows.item[order[starts]],
        time=np.fmax.reduceat(rows.time[order], starts),
        rating=rows.rating[latest(~np.isnan(rows.rating))],
        text=rows.text.take(latest(rows.text.filled)),
        vectors=None if rows.vectors is None else rows.vectors[latest(np.count_nonzero(rows.vectors, axis=1) > 0)],
    )
    return edges, earlier


def stacked(parts: Sequence[Reviews]) -> Reviews:
    """All their rows, neither sorted nor merged."""
    users, user = united([(part.users, part.user) for part in parts])
    items, item = united([(part.items, part.item) for part in parts])
    rating, time = (np.concatenate([getattr(part, name) for part in parts]) for name in ("rating", "time"))
    text = Strings.concatenate([part.text for part in parts])
    return Reviews(users, items, user, item, rating, time, text, stacked_vectors(parts), team=parts[0].team)


def united(columns: list[tuple[Vocabulary, np.ndarray]]) -> tuple[Vocabulary, np.ndarray]:
    """One vocabulary of all these, and the rows' indexes in it."""
    vocabulary, places = indexed(pa.concat_arrays([ids.ids.to_arrow() for ids, _ in columns]))
    own = np.split(places, np.cumsum([len(ids) for ids, _ in columns]))
    return vocabulary, np.concatenate([place[index] for place, (_, index) in zip(own, columns, strict=False)])


def stacked_vectors(parts: Sequence[Any]) -> np.ndarray | None:
    """Zero for a part that has none."""
    widths = {part.vectors.shape[1] for part in parts if part.vectors is not None}
    if len(widths) > 1:
        raise DataError(f"The files' review vectors differ in length: {sorted(widths)}. Give them all one length.")
    if not widths or len(parts) == 1:
        return parts[0].vectors
    return np.concatenate([np.zeros((len(p.user), *widths), "f4") if p.vectors is None else p.vectors for p in parts])
