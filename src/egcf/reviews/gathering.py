"""The usable rows of one or more files in, one `Reviews` out."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pyarrow as pa

from egcf.reviews import values
from egcf.reviews.cells import BATCH_ROWS, about
from egcf.reviews.columns import plain
from egcf.reviews.edges import merged_and_repeats, stacked_vectors, united
from egcf.reviews.orders import overlap
from egcf.reviews.reviews import Reviews
from egcf.reviews.rows import Rows
from egcf.reviews.strings import Strings, Vocabulary


def gathered(parts: list[Rows]) -> Reviews:
    reviews, repeated = merged_and_repeats(unmerged(parts))
    shares = np.split(repeated, np.cumsum([len(part.user) for part in parts[:-1]], dtype=np.int64))
    return replace(reviews, sources=tuple(part.source(share) for part, share in zip(parts, shares, strict=True)))


def unmerged(parts: list[Rows]) -> Reviews:
    """The rows as they come, with every repeat of a pair."""
    users, user = united([_used(part.users, part.user) for part in parts])
    items, item = united([_used(part.items, part.item) for part in parts])
    first = parts[0]
    for part in parts[1:]:
        for role, ours, theirs in ("user", first.users, part.users), ("item", first.items, part.items):
            if plain(part.roles[role]) != plain(first.roles[role]):
                overlap(ours, theirs, role, part.cells.name)
    rating, time = np.concatenate([part.rating for part in parts]), np.concatenate([part.time for part in parts])
    return Reviews(users, items, user, item, rating, time, _text(parts), stacked_vectors(parts))


def _used(ids: Vocabulary, index: np.ndarray) -> tuple[Vocabulary, np.ndarray]:
    used = np.bincount(index, minlength=len(ids)) > 0
    return Vocabulary(Strings.from_arrow(ids.ids.to_arrow().filter(used))), (np.cumsum(used) - 1)[index]


def _text(parts: list[Rows]) -> Strings:
    """Empties the parts' tables. Text is most of a file, so each batch is let go as soon as it has been copied."""
    data, lengths = bytearray(), [np.zeros(1, np.int64)]
    for part in parts:
        names, start = part.roles["text"], 0
        batches = pa.table([part.cells.column(name) for name in names], names).to_batches(BATCH_ROWS)[::-1]
        part.cells.table = pa.table({})
        if not names:
            lengths.append(np.zeros(len(part.user), np.int64))
        while batches:
            batch = batches.pop()
            keep = part.keep[start : (start := start + len(batch))]
            with about(f"{part.cells.name}: in column {' or '.join(map(repr, names))}, "):
                words = values.joined([values.texts(cells) for cells in batch.columns])
            piece = Strings.from_arrow(words if keep.all() else words.filter(keep)).packed()
            data += piece.data.data
            lengths.append(piece.ends - piece.starts)
            if len(batches) % 32 == 31:
                pa.default_memory_pool().release_unused()
    offsets = np.cumsum(np.concatenate(lengths))
    return Strings(np.frombuffer(data, np.uint8), offsets[:-1], offsets[1:])
