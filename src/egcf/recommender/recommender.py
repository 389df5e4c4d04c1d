"""What `fit` and `load` return."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from egcf.errors import SettingError
from egcf.ranking.topk import top_k
from egcf.recommender import storage
from egcf.recommender.scorers import Scorer
from egcf.reviews.reviews import Items, Reviews
from egcf.reviews.strings import Strings

if TYPE_CHECKING:
    import pandas as pd

_ROWS_A_BLOCK = 200_000


@dataclass(frozen=True, eq=False, repr=False)
class Recommender:
    """A fitted model.

    `settings` include the values that `fit` chose. `held_out` is its accuracy beside MostPop's on the rows it
    chose them on, or None if the data was too small to hold any out. `popular` scores items for unknown users.
    """

    model: str
    settings: dict[str, Any]
    held_out: dict[str, Any] | None
    reviews: Reviews
    items: Items | None
    scorer: Scorer
    popular: np.ndarray

    def __repr__(self) -> str:
        return f"<Recommender: {self.model}, {len(self.reviews.users):,} users, {len(self.reviews.items):,} items>"

    def recommend(self, users: str | int | Iterable[str | int] | None = None, k: int = 10) -> pd.DataFrame:
        """The best `k` items that each user has not reviewed; for every known user if none is given.

        Columns: `user_id`, `item_id`, `rank`, `score`, `source` ("model", or "popular" for an unknown user) and,
        if `fit` had an item file, `title`. A list is short when too few items are left.
        """
        import pandas as pd

        return pd.concat(map(pd.DataFrame, self.recommend_blocks(users, k)), ignore_index=True)

    def recommend_blocks(
        self, users: str | int | Iterable[str | int] | None = None, k: int = 10
    ) -> Iterator[dict[str, np.ndarray]]:
        """The columns of `recommend`, a block of users at a time, so that memory stays bounded."""
        if not isinstance(k, Integral) or k < 1:
            raise SettingError(f"k must be a whole number of at least 1, not {k!r}.")
        if users is None:
            ids, index = self.reviews.users.ids, np.arange(len(self.reviews.users))
        else:
            ids = Strings.of(dict.fromkeys(map(_as_id, users if _is_many(users) else [users])))
            index = self.reviews.users.find(ids)
        k = min(k, len(self.reviews.items))
        size = max(_ROWS_A_BLOCK // k, 1)
        for first in range(0, max(len(index), 1), size):
            block = slice(first, first + size)
            yield self._block(ids.take(block), index[block], k)

    def _block(self, ids: Strings, index: np.ndarray, k: int) -> dict[str, np.ndarray]:
        known = index >= 0
        best, score = np.empty((len(index), k), np.int64), np.empty((len(index), k), np.float32)
        if known.any():
            ranked = self.scorer.rank(self.reviews, index[known], k, barred=np.zeros(0, int))
            best[known], score[known] = map(np.concatenate, zip(*ranked, strict=True))
        if not known.all():
            popular = top_k(self.popular[None], k)
            best[~known], score[~known] = popular, self.popular[popular]
        user, place = np.nonzero(best >= 0)
        item = best[user, place]
        columns = {
            "user_id": _pick(ids, user),
            "item_id": _pick(self.reviews.items.ids, item),
            "rank": place + 1,
            "score": score[user, place].astype(float),
            "source": np.array(["popular", "model"], object)[known[user].astype(int)],
        }
        return columns if self.items is None else columns | {"title": _pick(self.items.title, item)}

    def save(self, path: str | Path) -> None:
        """Writes one file. An existing one is replaced only once the new one is complete."""
        storage.write(Path(path), {field.name: getattr(self, field.name) for field in fields(self)})


def load(path: str | Path) -> Recommender:
    """Opens a saved model. It needs neither the training file nor the network, and runs no stored code."""
    return Recommender(**storage.read(Path(path)))


def _is_many(users: Any) -> bool:
    return isinstance(users, Iterable) and not isinstance(users, str)


def _as_id(value: Any) -> str:
    """A number gives its plain digits, as it does in a numeric column."""
    return str(int(value)) if isinstance(value, float | np.floating) and value.is_integer() else str(value)


def _pick(strings: Strings, rows: np.ndarray) -> np.ndarray:
    distinct, which = np.unique(rows, return_inverse=True)
    return np.array(list(strings.take(distinct)), object)[which]
