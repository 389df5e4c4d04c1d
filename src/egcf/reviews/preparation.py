"""Cutting a collection down as the paper does before it splits one."""

from collections.abc import Iterator

import numpy as np

from egcf.errors import DataError
from egcf.reviews.reviews import Reviews

_ROWS_A_BLOCK = 100_000


def prepare(reviews: Reviews, *, with_text: bool = False, top_items: int | None = None, core: int = 1) -> Reviews:
    """Drops rows without text, then keeps the `top_items` with most rows (ties to the lower id), then the k-core.

    In the `core`, every user and item has at least so many rows.
    """
    if with_text:
        reviews = reviews.take(reviews.text.filled)
        if not len(reviews):
            raise DataError("No row has text. Name its column with --text-col, or leave out --with-text.")
    if top_items is not None:
        reviews = reviews.take(np.isin(reviews.item, np.argsort(-reviews.item_degree, kind="stable")[:top_items]))
    while not (kept := (reviews.user_degree >= core)[reviews.user] & (reviews.item_degree >= core)[reviews.item]).all():
        reviews = reviews.take(kept)
    if not len(reviews):
        raise DataError(f"No users and items are left that have {core} rows each among themselves. Lower --core.")
    return reviews.trimmed()


def statistics(*parts: Reviews) -> dict[str, float]:
    """Of these parts together."""
    users, items = (len({name for part in parts for name in getattr(part, side)}) for side in ("users", "items"))
    rows = sum(map(len, parts))
    counts = {"users": users, "items": items, "interactions": rows}
    return counts | {"density": rows / (users * items), "reviews_a_user": rows / users}


def as_blocks(reviews: Reviews) -> Iterator[dict[str, np.ndarray]]:
    """Columns that `read_reviews` reads back as the same reviews; those that are wholly empty are left out."""
    filled = {"rating": ~np.isnan(reviews.rating), "timestamp": ~np.isnan(reviews.time), "text": reviews.text.filled}
    empty = {name for name, found in filled.items() if not found.any()}
    for rows in np.array_split(np.arange(len(reviews)), len(reviews) // _ROWS_A_BLOCK + 1):
        part = reviews.take(rows)
        words = {
            "user_id": part.users.ids.take(part.user),
            "item_id": part.items.ids.take(part.item),
            "text": part.text,
        }
        block = {name: np.array(list(column), object) for name, column in words.items()}
        block |= {"rating": part.rating, "timestamp": part.time}
        if part.vectors is not None:
            block["vector"] = np.fromiter(part.vectors.tolist(), object)
        yield {name: column for name, column in block.items() if name not in empty}
