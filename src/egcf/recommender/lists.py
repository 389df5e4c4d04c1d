"""Ranked lists as blocks of columns: for users, and of the items most like an item."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral, Real
from typing import TYPE_CHECKING

import numpy as np

from egcf.errors import SettingError
from egcf.ranking.choosing import choose
from egcf.recommender.asking import Audience
from egcf.recommender.reasons import top_reasons
from egcf.recommender.scorers import blocks
from egcf.reviews.strings import Strings

if TYPE_CHECKING:
    from egcf.recommender.recommender import Recommender

Block = dict[str, np.ndarray]
_ROWS_A_BLOCK = 200_000
_MAX_VARIED = 1_000
_SOURCES = np.array(["popular", "model"], object)


@dataclass(eq=False)
class Lists:
    """How one request's lists are cut: `k` items, none `barred`, and at most one of each `group`."""

    model: Recommender
    k: int
    barred: np.ndarray
    group: np.ndarray | None
    diversity: float = 0

    def __post_init__(self) -> None:
        if not isinstance(self.k, Integral) or self.k < 1:
            raise SettingError(f"k must be a whole number of at least 1, not {self.k!r}.")
        self.k = min(self.k, len(self.model.reviews.items))
        if not isinstance(self.diversity, Real) or not 0 <= self.diversity <= 1:
            raise SettingError(f"diversity must be a number from 0 to 1, not {self.diversity!r}.")
        if self.diversity and self.k > _MAX_VARIED:
            raise SettingError(f"With diversity, k can be at most {_MAX_VARIED:,}.")

    def for_users(self, audience: Audience, include_seen: bool, reasons: bool) -> Iterator[Block]:
        model = self.model
        for block, best, score in self._blocks(len(audience.index)):
            personal = audience.has_reviews(block)
            if len(members := block.start + personal.nonzero()[0]):
                ranked = self._ranked(audience, members, include_seen)
                best[personal], score[personal] = map(np.concatenate, zip(*ranked, strict=True))
            if not personal.all():
                best[~personal], score[~personal] = self._cut(np.maximum(model.popular, 0)[None])
            user, columns = self._columns(best, score, source=_SOURCES[personal.astype(int)])
            columns = {"user_id": _pick(audience.ids.take(block), user)} | columns
            yield columns | top_reasons(model, audience, block.start, best, personal) if reasons else columns

    def like(self, items: np.ndarray) -> Iterator[Block]:
        """No item is listed as like itself, or like another of its own group."""
        model = self.model
        for block, best, score in self._blocks(len(items)):
            for some in blocks(np.arange(len(best)), len(model.popular)):
                own = items[block][some]
                scores = model.scorer.likeness(model.reviews, own)
                scores[np.arange(len(own)), own] = -np.inf
                if self.group is not None:
                    scores[self.group[own, None] == self.group] = -np.inf
                best[some], score[some] = self._cut(scores)
            row, columns = self._columns(best, score)
            yield {"similar_to": _pick(model.reviews.items.ids, items[block][row])} | columns

    def _ranked(
        self, audience: Audience, members: np.ndarray, include_seen: bool
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        scorer, reviews = self.model.scorer, self.model.reviews
        if audience.fresh is None and self.group is None and not (self.diversity or include_seen):
            yield from scorer.rank(reviews, audience.index[members], self.k, self.barred)
            return
        for some in blocks(members, len(reviews.items)):
            histories = audience.histories(some)
            scores = scorer.scores(histories)
            if not include_seen:
                scores[histories.owner, histories.item] = -np.inf
            yield self._cut(scores)

    def _blocks(self, count: int) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        """Slices of so many lists, with room for their items and scores. There is one even if there is no list."""
        size = max(_ROWS_A_BLOCK // self.k, 1)
        for first in range(0, max(count, 1), size):
            shape = min(size, count - first), self.k
            yield slice(first, first + size), np.empty(shape, np.int64), np.empty(shape)

    def _cut(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scores[:, self.barred] = -np.inf
        best = choose(scores, self.k, self.group, self.diversity, self._likeness)
        return best, scores[np.arange(len(best))[:, None], best]

    def _likeness(self, items: np.ndarray) -> np.ndarray:
        return self.model.scorer.likeness(self.model.reviews, items, items)

    def _columns(self, best: np.ndarray, score: np.ndarray, **by_list: np.ndarray) -> tuple[np.ndarray, Block]:
        """The list that each row belongs to, and the rows."""
        row, place = (best >= 0).nonzero()
        item, items = best[row, place], self.model.items
        columns = {"item_id": _pick(self.model.reviews.items.ids, item), "rank": place + 1, "score": score[row, place]}
        columns |= {name: values[row] for name, values in by_list.items()}
        return row, columns if items is None else columns | {"title": _pick(items.title, item)}


def _pick(strings: Strings, rows: np.ndarray) -> np.ndarray:
    distinct, which = np.unique(rows, return_inverse=True) if len(rows) > 100 else (rows, slice(None))
    return np.array(list(strings.take(distinct)), object)[which]
