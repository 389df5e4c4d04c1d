"""New reviews and items laid over those of a model, and when so much is new that a full fit is due."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace
from pkgutil import resolve_name
from typing import TYPE_CHECKING

import numpy as np

from egcf.ranking.fallback import popular_scores
from egcf.recommender.blend import Blend
from egcf.recommender.histories import Histories
from egcf.recommender.reasons import additive
from egcf.reviews.reviews import Items, Reviews
from egcf.reviews.strings import Strings, Vocabulary

if TYPE_CHECKING:
    from egcf.recommender.recommender import Recommender

# The shares of the rows and of the items that may be newer than the fit, and of new ratings off its scale.
_NEW_ROWS, _NEW_ITEMS, _OFF_SCALE = 0.25, 0.25, 0.05


@dataclass(frozen=True, eq=False)
class Growth:
    """`reviews` are all the rows, and `histories` tells where each came from. Both `added` and `removed` are reviews
    whose text or vector came or went. `users` and `items` give each index's old one, or -1.
    """

    reviews: Reviews
    histories: Histories
    added: Reviews
    removed: Reviews
    users: np.ndarray
    items: np.ndarray
    changed_rows: int


def grown(model: Recommender, parts: list[Reviews], items: Items | None) -> Recommender:
    """The model after these reviews and this item file; the same object if they hold nothing new."""
    old, parts = model.reviews, [part.trimmed() for part in parts if len(part)]
    if parts:
        additive(model, "take in new reviews")
    ids = [name for part in parts for name in part.items]
    if items is not None and isinstance(model.scorer, Blend):
        ids += items.ids.ids.take(items.text.filled)
    users = _with(old.users, [name for part in parts for name in part.users])
    growth = _growth(old, _stacked(parts or [old.take(np.arange(0))], users, _with(old.items, ids)), model.stores_text)
    reviews = growth.reviews
    if items is not None:
        items.check_matches(old.items)
    described = (known := items or model.items) and known.indexed_by(reviews.items)
    if not growth.changed_rows and reviews.items is old.items:
        return model if _same(described, model.items) else replace(model, items=described)
    scorer = resolve_name("egcf.models.updating:relearn")(model, growth, described)
    counts = {"rows": growth.changed_rows, "users": len(users) - len(old.users), "items": int((growth.items < 0).sum())}
    counts["off_scale"] = _off_scale(old, growth.added.rating)
    reviews = reviews if model.stores_text else replace(reviews, text=Strings.blank(len(reviews)))
    since_fit = dict(Counter(model.since_fit) + Counter(counts))
    changes = {"reviews": reviews, "items": described, "scorer": scorer, "since_fit": since_fit}
    return replace(model, **changes, popular=popular_scores(reviews))


def advice(model: Recommender) -> str | None:
    new, rows, items = Counter(model.since_fit), max(len(model.reviews), 1), len(model.reviews.items)
    if new["off_scale"] > _OFF_SCALE * new["rows"]:
        cause = f"{new['off_scale']:,} new ratings lie outside the scale that the model was fitted on"
    elif new["rows"] > _NEW_ROWS * rows:
        cause = f"{min(new['rows'] / rows, 1):.0%} of the rows came after the settings were chosen"
    elif new["items"] > _NEW_ITEMS * items:
        cause = f"{new['items'] / items:.0%} of the items came after the settings were chosen"
    else:
        return None
    return f"The data has drifted: {cause}. Run `egcf fit` on all of it."


def _with(known: Vocabulary, ids: list[str]) -> Vocabulary:
    return Vocabulary.of([*known, *new]) if (new := known.lacks(ids)) else known


def _stacked(parts: list[Reviews], users: Vocabulary, items: Vocabulary) -> Reviews:
    if len(parts) == 1:
        return parts[0].indexed_by(users, items)
    from egcf.reviews.edges import merged, stacked

    return merged(stacked(parts)).indexed_by(users, items)


def _growth(old: Reviews, fresh: Reviews, compare_text: bool) -> Growth:
    stored, everyone = old.indexed_by(fresh.users, fresh.items), np.arange(len(fresh.users))
    joined = Histories.of(stored, everyone).joined(Histories.of(fresh, everyone))
    width = len(fresh.items)
    kept = (joined.owner * width + joined.item).searchsorted(stored.user.astype(np.int64) * width + stored.item)
    same = _equal(joined.time[kept], stored.time) & _equal(joined.rating[kept], stored.rating)
    rewritten = np.flatnonzero(joined.rows[kept] < 0)
    for row in rewritten.tolist() if compare_text else ():
        same[row] &= fresh.text[~joined.rows[kept[row]]] == stored.text[row]
    joined.rows[kept[same]] = np.flatnonzero(same)
    new = joined.rows < 0
    text = Strings.concatenate([stored.text, fresh.text]).take(np.where(new, len(stored) + ~joined.rows, joined.rows))
    user = joined.owner.astype(np.int32)
    return Growth(
        Reviews(fresh.users, fresh.items, user, joined.item, joined.rating, joined.time, text),
        joined,
        added=fresh.take(~joined.rows[new]),
        removed=stored.take(new[kept]),
        users=old.users.find(fresh.users.ids),
        items=old.items.find(fresh.items.ids),
        changed_rows=len(user) - int(same.sum()),
    )


def _equal(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return (a == b) | np.isnan(a) & np.isnan(b)


def _same(a: Items | None, b: Items | None) -> bool:
    def cells(items: Items) -> list[list[str]]:
        return [list(items.fields), *map(list, (items.title, items.text, *items.fields.values()))]

    return a is b or (a is not None and b is not None and cells(a) == cells(b))


def _off_scale(old: Reviews, rating: np.ndarray) -> int:
    seen = old.rating[~np.isnan(old.rating)]
    return int(np.count_nonzero((rating < seen.min(initial=np.inf)) | (rating > seen.max(initial=-np.inf))))
