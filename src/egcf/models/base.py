"""What all models share: settings in, and the way from reviews to a `Recommender`."""

from __future__ import annotations

import logging
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Generic, TypeVar

from egcf.errors import DataError
from egcf.ranking.fallback import popular_scores
from egcf.recommender.held_out import HeldOut
from egcf.recommender.recommender import Recommender
from egcf.recommender.scorers import ItemScores, Scorer
from egcf.reviews.reading import read_items, read_reviews
from egcf.reviews.reviews import Items, Reviews
from egcf.reviews.splits import MIN_HELD_OUT_USERS, hold_out
from egcf.reviews.strings import Vocabulary
from egcf.settings import Settings

S = TypeVar("S", bound=Settings)
_FALLBACK = "so accuracy was not checked, and the settings are the fallback values in docs/settings.md."
_UNCHECKED = f"Fewer than {MIN_HELD_OUT_USERS} users have a second row on an item that others have too, {_FALLBACK}"
_NO_VALIDATION = f"No validation row has both a user and an item that the training rows have, {_FALLBACK}"


@dataclass(frozen=True)
class Task:
    """What a model may learn from. `items` follows the order of `reviews.items`.

    `held_out` is for choosing settings only; without it, a model uses the values it was given or its fallbacks.
    """

    reviews: Reviews
    items: Items | None
    held_out: HeldOut | None


class Model(ABC, Generic[S]):
    """A model before fitting. A subclass gives its `name`, its `Settings` class and `learn`."""

    name: ClassVar[str]
    Settings: type[S]
    preset: ClassVar[dict[str, Any]] = {}
    scores_new_items: ClassVar[bool] = False

    def __init__(self, **settings: Any) -> None:
        self.settings = self.Settings.of(self.name, self.preset | self.Settings.implied(settings) | settings)

    def __repr__(self) -> str:
        changed = self.settings.model_dump(exclude_defaults=True)
        return f"{type(self).__name__}({', '.join(f'{key}={value!r}' for key, value in changed.items())})"

    @abstractmethod
    def learn(self, task: Task, settings: S) -> tuple[Scorer, S]:
        """What was learned, and the settings with every value chosen on `task.held_out` filled in."""

    def fit(self, reviews: Any, items: Any = None, *, validation: Any = None) -> Recommender:
        """Chooses what needs choosing on rows it holds out, then learns from all the rows.

        Each argument is a path, a table, or what `read_reviews` or `read_items` returned. If `validation` is
        given, choices are made on those rows instead, and nothing is learned from them.
        """
        reviews = read_reviews(reviews).trimmed()
        items = None if items is None else read_items(items)
        if items is not None and (items.ids.find(reviews.items.ids) < 0).all():
            raise DataError(
                f"The item file shares no id with the reviews: it has ids like {items.ids.ids[0]!r}, and they have "
                f"ids like {reviews.items.ids[0]!r}. Name the column that both have with --item-col."
            )
        settings, report = self.settings, None
        if validation is None:
            parts = hold_out(reviews, settings.seed)
        else:
            parts = reviews, read_reviews(validation), "the validation rows"
        task = self._task(parts[0], items, parts[1]) if parts else self._task(reviews, items)
        scorer, settings = self.learn(task, settings)
        if parts and task.held_out:
            report = {
                "rows": parts[2],
                "users": len(task.held_out.users),
                "model": task.held_out.accuracy(scorer),
                "mostpop": task.held_out.accuracy(ItemScores(task.reviews.item_degree)),
            }
        else:
            logging.getLogger("egcf").warning(_UNCHECKED if validation is None else _NO_VALIDATION)
        if parts and validation is None:
            del scorer
            task = self._task(reviews, items)
            scorer, _ = self.learn(task, settings)
        reviews = replace(task.reviews, vectors=None, sources=())
        return Recommender(
            self.name, settings.model_dump(), report, reviews, task.items, scorer, popular_scores(reviews)
        )

    def _task(self, reviews: Reviews, items: Items | None, validation: Reviews | None = None) -> Task:
        if items is not None:
            if self.scores_new_items:
                described = items.ids.ids.take(items.text.filled)
                reviews = reviews.indexed_by(reviews.users, Vocabulary.of([*reviews.items, *described]))
            items = items.indexed_by(reviews.items)
        held_out = None if validation is None else HeldOut.of(reviews, validation).sample(self.settings.seed)
        return Task(reviews, items, held_out if held_out and len(held_out.rows) else None)
