"""Lists that another tool made, judged as ours are."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from egcf.errors import DataError
from egcf.experiments.evaluation import Evaluation, Protocol
from egcf.recommender.held_out import HeldOut
from egcf.reviews.reading import read_table
from egcf.reviews.splits import Split
from egcf.reviews.strings import Strings


def score(
    lists: Any, split: Split, k: int = 10, *, min_rating: float | None = None, mask_validation: bool = False
) -> Evaluation:
    """Scores a file or table of user and item columns, ordered by its `rank`, or else `score`, or else as it is.

    Items that our own lists could not hold are passed over: the user's training items, repeats, and items without
    training rows. A test user without a list scores 0. `passed_over` counts each case.
    """
    name = Path(lists).name if isinstance(lists, str | Path) else "lists"
    return score_lists(name, lists, Protocol(split, k, min_rating, mask_validation))


def score_lists(name: str, lists: Any, protocol: Protocol) -> Evaluation:
    table, train = read_table(lists, numbers=("rank", "score")), protocol.split.train.trimmed()
    held_out, items = HeldOut.of(train, protocol.test), len(train.items)
    order = [key for key in [("rank", "ascending"), ("score", "descending")] if key[0] in table.column_names]
    table = table.sort_by(order) if order else table
    user = train.users.find(Strings.from_arrow(table["user_id"])).astype(np.int64)
    item = train.items.find(Strings.from_arrow(table["item_id"]))
    rows = np.flatnonzero(np.isin(user, held_out.users))
    rows = rows[np.argsort(user[rows], kind="stable")]
    user, item = user[rows], item[rows]
    if not (known := item >= 0).any():
        raise DataError(f"No row of {name} has both a test user and a training item. Do the ids match?")
    pair, masked = user * items + item, np.zeros(len(user), bool)
    for part in filter(None, [train, protocol.seen(train)]):
        masked |= known & np.isin(pair, part.user.astype(np.int64) * items + part.item)
    rows = np.flatnonzero(known & ~masked)
    kept = np.sort(rows[np.unique(pair[rows], return_index=True)[1]])
    user, item = user[kept], item[kept]
    place = np.arange(len(user)) - np.searchsorted(user, user)
    best = np.full((len(held_out.users), min(protocol.k, items)), -1)
    listed = place < best.shape[1]
    best[np.searchsorted(held_out.users, user[listed]), place[listed]] = item[listed]
    passed_over = {
        "unknown_item": int((~known).sum()),
        "already_had": int(masked.sum()),
        "repeated": len(rows) - len(kept),
        "users_without_list": int((best[:, 0] < 0).sum()),
    }
    return replace(protocol.judge(name, held_out, best), passed_over=passed_over)
