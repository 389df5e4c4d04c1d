"""What `fit` and `load` return."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from egcf.errors import DataError, SettingError
from egcf.recommender import erasing, growing, storage
from egcf.recommender.asking import VISITOR, Audience, Ids, as_ids, as_reviews, known_items, unknown_note
from egcf.recommender.blend import Blend, gating_of
from egcf.recommender.exporting import export
from egcf.recommender.filtering import ItemFilter
from egcf.recommender.lists import Block, Lists
from egcf.recommender.reasons import Explanation, additive, explain, listed, rating_scale, said_in
from egcf.recommender.scorers import Additive, Scorer
from egcf.reviews.reviews import Items, Reviews
from egcf.reviews.strings import Strings, digest
from egcf.text.said import Said

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Recommender:
    """A fitted model. Nothing changes it: `update` and its like return another.

    `settings` include the values that `fit` chose. `held_out` is its accuracy beside MostPop's on the rows it
    chose them on, or None if the data was too small to hold any out. `popular` scores items for unknown users.
    `retired` holds item ids, `erased` digests of user ids, and `since_fit` counts what updates have changed.
    """

    model: str
    settings: dict[str, Any]
    held_out: dict[str, Any] | None
    reviews: Reviews
    items: Items | None
    scorer: Scorer
    popular: np.ndarray
    retired: tuple[str, ...] = ()
    erased: tuple[str, ...] = ()
    stores_text: bool = True
    since_fit: dict[str, int] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"<Recommender: {self.model}, {len(self.reviews.users):,} users, {len(self.reviews.items):,} items>"

    def recommend(self, users: Ids | None = None, k: int = 10, *, history: Any = None, **options: Any) -> pd.DataFrame:
        """The best `k` items for each user: those given, or else those of the `history`, or else all who are known.

        Columns: `user_id`, `item_id`, `rank`, `score`, `source` ("model", or "popular" for an unknown user) and,
        if the model has an item file, `title`. `recommend_blocks` has the `options`.
        """
        return _frame(self.recommend_blocks(users, k, history=self._checked(history), **options))

    def recommend_blocks(
        self,
        users: Ids | slice | None = None,
        k: int = 10,
        *,
        history: Any = None,
        allow: Ids | None = None,
        deny: Ids | None = None,
        where: Mapping[str, Any] | None = None,
        one_per: str | None = None,
        include_seen: bool = False,
        diversity: float = 0.0,
        reasons: bool = False,
    ) -> Iterator[Block]:
        """The columns of `recommend`, a block of users at a time, so that memory stays bounded.

        Without a history, `users` may be a slice of the known ones.
        `history` is reviews (a path, a table or a list of dicts) or a list of item ids; it adds to a known user's
        reviews, and is not kept. `where` maps item fields to a value or several, and `one_per` names a field.
        `diversity` runs from 0 to 1. `reasons` adds `reason`, `reason_item_id` and `quote`.
        """
        if history is not None or reasons:
            additive(self, "give reasons" if history is None else "score a history")
        lists = Lists(self, k, self.item_filter.barred(allow, deny, where), self.item_filter.groups(one_per), diversity)
        return lists.for_users(Audience.of(self.reviews, users, history), include_seen, reasons)

    def similar(self, items: Ids | None = None, k: int = 10, **filters: Any) -> pd.DataFrame:
        """The `k` items most like each of these, or like every item: `similar_to`, `item_id`, `rank`, `score`."""
        return _frame(self.similar_blocks(items, k, **filters))

    def similar_blocks(
        self,
        items: Ids | None = None,
        k: int = 10,
        *,
        allow: Ids | None = None,
        deny: Ids | None = None,
        where: Mapping[str, Any] | None = None,
        one_per: str | None = None,
    ) -> Iterator[Block]:
        index = np.arange(len(self.reviews.items)) if items is None else known_items(self.reviews, as_ids(items))
        return Lists(self, k, self.item_filter.barred(allow, deny, where), self.item_filter.groups(one_per)).like(index)

    def explain(self, user: str | int | None, item: str | int, *, history: Any = None) -> Explanation:
        """What each of the user's reviews contributes to the item's score. A one-user `history` needs no `user`."""
        audience, items = Audience.of(self.reviews, user, history), as_ids(item)
        if len(audience.ids) != 1 or len(items) != 1:
            raise SettingError("Name one user and one item to explain.")
        return explain(self, audience, items[0])

    def reviews_of(self, user: str | int, history: Any = None) -> list[dict[str, Any]]:
        """The user's reviews, newest first: `item_id`, `title`, `text`, `rating` and `timestamp`."""
        return listed(self, Audience.of(self.reviews, user, history).histories(np.arange(1)))

    def unknown_items(self, history: Any) -> list[str]:
        """The ids in a history that scoring skips."""
        given = as_reviews(history)
        return self.reviews.items.lacks(given.items.ids.take(given.item_degree > 0))

    def update(
        self,
        reviews: Any = None,
        *,
        items: Any = None,
        retire: Ids = (),
        restore: Ids = (),
        erase: Ids = (),
        erase_digests: Iterable[str] = (),
    ) -> Recommender:
        """The model with these changes, and with the settings that `fit` chose; this one if nothing changes.

        `reviews` is anything that a history can be, or a list of `Reviews`. `items` replaces the item file and
        brings in its new items. `restore` undoes `retire`. Nothing undoes `erase`: those users' rows are dropped.
        """
        many = isinstance(reviews, list) and all(isinstance(part, Reviews) for part in reviews)
        parts = [] if reviews is None else reviews if many else [as_reviews(reviews, history=False)]
        if any(part.users.find([VISITOR])[0] >= 0 for part in parts):
            raise DataError("Every review that updates a model needs a user_id.")
        model, items = self, None if items is None else _read_items(items)
        if digests := {*erase_digests, *map(digest, as_ids(erase))}:
            model = erasing.erased(model, digests)
        if parts or items is not None:
            known = model.reviews
            model = growing.grown(model, [erasing.without_users(part, model.erased) for part in parts], items)
            if model.reviews is not known and model.advice:
                logging.getLogger("egcf").warning(model.advice)
        retired = tuple(sorted({*self.retired, *as_ids(retire)}.difference(as_ids(restore))))
        return model if retired == self.retired else replace(model, retired=retired)

    def with_items(self, items: Any) -> Recommender:
        """With another item file's titles and fields, and the same scores. `update` also takes in its new items."""
        items = _read_items(items)
        items.check_matches(self.reviews.items)
        return replace(self, items=items.indexed_by(self.reviews.items))

    def without_text(self) -> Recommender:
        """Stores no review text, now or after updates. Scores stay the same, and reasons lose their quotes."""
        scorer = replace(self.scorer, said=self.said) if isinstance(self.scorer, Blend) else self.scorer
        reviews = replace(self.reviews, text=Strings.blank(len(self.reviews)))
        return replace(self, reviews=reviews, scorer=scorer, stores_text=False)

    def export(self, folder: str | Path, k: int = 10, format: str = "parquet", **filters: Any) -> list[Path]:
        """Writes the tables that this kind of model has, as "parquet" or "csv", and returns their paths."""
        return export(self, Path(folder), k, format, filters)

    def save(self, path: str | Path) -> None:
        """Writes one file. An existing one is replaced only once the new one is complete."""
        storage.write(Path(path), {field.name: getattr(self, field.name) for field in fields(self)})

    def warm_up(self) -> None:
        """For a process that will answer many requests: loads and compiles now what makes each one quick."""
        if gating := gating_of(self.scorer):
            gating.encoder.text.warm_up()
        history = [{"item_id": self.reviews.items.ids[0], "text": "Good"}] if self.scores_histories else None
        list(self.recommend_blocks(self.reviews.users.ids.take(slice(1)), history=history))

    @property
    def scores_histories(self) -> bool:
        """Whether it can score a history, explain, and update with reviews. Every model can retire and erase."""
        return isinstance(self.scorer, Additive)

    @property
    def advice(self) -> str | None:
        """Why a full `fit` is due, if updates have changed so much that it is."""
        return growing.advice(self)

    @cached_property
    def item_filter(self) -> ItemFilter:
        return ItemFilter(self.reviews.items, self.items, self.retired)

    @cached_property
    def said(self) -> Said:
        return said_in(self)

    @cached_property
    def rating_scale(self) -> tuple[float, float] | None:
        return rating_scale(self.reviews)

    def _checked(self, history: Any) -> Reviews | None:
        history = None if history is None else as_reviews(history)
        if history is not None and (unknown := self.unknown_items(history)):
            logging.getLogger("egcf").warning(unknown_note(unknown, "in the history"))
        return history


def load(path: str | Path, mapped: bool = False) -> Recommender:
    """Opens a saved model. It needs neither the training file nor the network, and runs no stored code.

    A `mapped` model takes next to no memory of its own. Its file must then be replaced only by a rename, as `save`
    does: writing over it would crash the program.
    """
    return Recommender(**storage.read(Path(path), mapped))


def _frame(blocks: Iterable[Block]) -> pd.DataFrame:
    import pandas as pd

    return pd.concat(map(pd.DataFrame, blocks), ignore_index=True)


def _read_items(items: Any) -> Items:
    from egcf.reviews.reading import read_items

    return read_items(items)
