"""What all models share: settings in, and the way from reviews to a `Recommender`."""

from __future__ import annotations

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any, ClassVar, Generic, Literal, Self, TypeVar

import numpy as np

from egcf.errors import DataError, SettingError
from egcf.memory import check_memory
from egcf.ranking.fallback import popular_scores
from egcf.recommender.held_out import HeldOut
from egcf.recommender.recommender import Recommender
from egcf.recommender.scorers import ItemScores, Scorer
from egcf.reviews.fingerprint import fingerprint
from egcf.reviews.reading import read_items, read_reviews
from egcf.reviews.reviews import Items, Reviews
from egcf.reviews.splits import MIN_HELD_OUT_USERS, hold_out
from egcf.reviews.strings import Vocabulary
from egcf.settings import Settings
from egcf.text.edges import EdgeEncoder
from egcf.timing import timed
from egcf.training.checkpoint import Checkpoint

S = TypeVar("S", bound=Settings)
R = TypeVar("R")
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
    _done: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    def once(self, function: Callable[..., R], *arguments: Any) -> R:
        """`function(*arguments)`, remembered, so that all trials of a search share work that no setting changes."""
        if (key := (function, *arguments)) not in self._done:
            self._done[key] = function(*arguments)
        return self._done[key]

    def encoded(self, settings: Any) -> tuple[EdgeEncoder, np.ndarray]:
        """The encoder that `settings` name, fitted on the reviews, and each review's vector."""
        with timed("encode"):
            return self.once(EdgeEncoder.fit, settings.encoder, self.reviews, settings.text_width, settings.seed)


class Model(ABC, Generic[S]):
    """A model before fitting. A subclass gives its `name`, its `Settings` class and `learn`.

    `preset` changes the defaults of settings that it inherits. `needs` lists the columns it cannot do without.
    `on_workers` says that it learns all that depends on every row through `reviews.team`.
    """

    name: ClassVar[str]
    Settings: type[S]
    preset: ClassVar[dict[str, Any]] = {}
    needs: ClassVar[tuple[Literal["text", "rating"], ...]] = ()
    scores_new_items: ClassVar[bool] = False
    on_workers: ClassVar[bool] = False
    memory_advice: ClassVar[str] = "Fit on fewer rows, or use itemknn."

    def __init__(self, **settings: Any) -> None:
        self.given = settings
        self.settings = self.Settings.of(self.name, self.preset | self.Settings.implied(settings) | settings)

    def changed(self, **settings: Any) -> Self:
        return type(self)(**self.given | settings)

    def search_space(self) -> dict[str, list[Any]]:
        """The values worth trying for each setting that declares some and was not given."""
        space = {name: self.Settings.search_values(name) for name in self.Settings.model_fields}
        return {name: values for name, values in space.items() if values and self.given.get(name) is None}

    def __repr__(self) -> str:
        changed = self.settings.model_dump(exclude_defaults=True)
        return f"{type(self).__name__}({', '.join(f'{key}={value!r}' for key, value in changed.items())})"

    @abstractmethod
    def learn(self, task: Task, settings: S) -> tuple[Scorer, S]:
        """What was learned, and the settings with every value chosen on `task.held_out` filled in."""

    def fit(
        self,
        reviews: Any,
        items: Any = None,
        *,
        validation: Any = None,
        checkpoint: str | Path | Checkpoint | None = None,
    ) -> Recommender:
        """Chooses what needs choosing on rows it holds out, then learns from all the rows.

        Each argument is a path, a table, or what `read_reviews` or `read_items` returned. If `validation` is
        given, choices are made on those rows instead, and nothing is learned from them. A long fit keeps its
        progress in the file `checkpoint`, and the same call goes on from there.
        """
        reviews, items = read_reviews(reviews).trimmed(), None if items is None else read_items(items)
        validation = None if validation is None else read_reviews(validation)
        self.check(reviews, items)
        saved = checkpoint if isinstance(checkpoint, Checkpoint) else Checkpoint()
        if isinstance(checkpoint, str | Path):
            job = f"{version('egcf')} {self.name} {self.settings!r}"
            saved = Checkpoint(Path(checkpoint), fingerprint(job, reviews, items, validation))
        with saved.in_use(), _device_memory():
            if saved.chosen:
                settings, report, done = self.Settings(**saved.chosen["settings"]), saved.chosen["report"], None
            else:
                settings, report, done = self._choose(reviews, items, validation)
            if done is None:
                saved.chosen = {"settings": settings.model_dump(), "report": report}
                saved.offer()
                task = self.task(reviews, items)
                done = task, self.learn(task, settings)[0]
        task, scorer = done
        reviews = replace(task.reviews, vectors=None, sources=())
        return Recommender(
            self.name, settings.model_dump(), report, reviews, task.items, scorer, popular_scores(reviews)
        )

    def _choose(
        self, reviews: Reviews, items: Items | None, validation: Reviews | None
    ) -> tuple[S, dict[str, Any] | None, tuple[Task, Scorer] | None]:
        """The chosen settings, their held-out accuracy and, if no rows were taken away for that, what was learned."""
        parts = hold_out(reviews, self.settings.seed) if validation is None else None
        train, held, description = parts or (reviews, validation, "the validation rows")
        task, report = self.task(train, items, held), None
        scorer, settings = self.learn(task, self.settings)
        if task.held_out:
            report = {
                "rows": description,
                "users": task.held_out.user_count,
                "model": task.held_out.accuracy(scorer),
                "mostpop": task.held_out.accuracy(ItemScores(task.reviews.item_degree)),
            }
        else:
            logging.getLogger("egcf").warning(_UNCHECKED if validation is None else _NO_VALIDATION)
        return settings, report, None if parts else (task, scorer)

    def lacks(self, reviews: Reviews) -> str | None:
        """Why this model cannot learn from these reviews, if it cannot."""
        has = {"text": reviews.team.sum(reviews.text.filled.sum()), "rating": len(reviews.rating_levels)}
        for column in self.needs:
            if not has[column]:
                return f"The model {self.name} needs a {column} column, and these reviews have none"
        return None

    def bytes_needed(self, reviews: Reviews) -> float:
        """An estimate of the most memory that a fit takes, beyond the reviews themselves."""
        return 100 * len(reviews)

    def check(self, reviews: Reviews, items: Items | None) -> None:
        if reason := self.lacks(reviews):
            raise DataError(f"{reason}. Name it with --text-col or --rating-col, or choose another model.")
        job = f"Fitting {self.name} on {reviews.total:,} rows and {len(reviews.items):,} items"
        # A model's default budget holds beside the free memory; a given one holds alone.
        for budget in [self.settings.memory_gib] + [None] * (self.given.get("memory_gib") is None):
            check_memory(job, self.bytes_needed(reviews), budget, self.memory_advice, reviews.team)
        if items is not None:
            items.check_matches(reviews.items)

    def task(self, reviews: Reviews, items: Items | None, validation: Reviews | None = None) -> Task:
        if items is not None:
            if self.scores_new_items:
                described = items.ids.ids.take(items.text.filled)
                reviews = reviews.indexed_by(reviews.users, Vocabulary.of([*reviews.items, *described]))
            items = items.indexed_by(reviews.items)
        held_out = None if validation is None else HeldOut.of(reviews, validation).sample(self.settings.seed)
        return Task(reviews, items, held_out if held_out and held_out.user_count else None)


@contextmanager
def _device_memory() -> Iterator[None]:
    """PyTorch's error is known by its name, because most models never import PyTorch."""
    try:
        yield
    except RuntimeError as error:
        if type(error).__name__ != "OutOfMemoryError":
            raise
        raise SettingError("The GPU ran out of memory. Use --device cpu, or a smaller `width` or `hops`.") from error
