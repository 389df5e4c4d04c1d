"""One model as the routes ask it: with posted reviews laid over it, and erased users hidden."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from egcf.recommender.asking import history_of
from egcf.recommender.lists import Block
from egcf.recommender.recommender import Recommender
from egcf.shop.log import Log, Row

Record = dict[str, Any]
_BYTES_AN_ENTRY = 500
_TELLING_HISTORY = 8


class Cache:
    """Replies, of which the least recently used go once they take more than `room` bytes."""

    def __init__(self, room: int) -> None:
        self._room = room
        self._entries: OrderedDict[Hashable, tuple[bytes, int]] = OrderedDict()

    def get(self, key: Hashable) -> bytes | None:
        if key not in self._entries:
            return None
        self._entries.move_to_end(key)
        return self._entries[key][0]

    def put(self, key: Hashable, reply: bytes, key_bytes: int) -> None:
        if key not in self._entries:
            self._entries[key] = reply, (size := len(reply) + key_bytes + _BYTES_AN_ENTRY)
            self._room -= size
        while self._room < 0:
            self._room += self._entries.popitem(last=False)[1][1]


class Person(NamedTuple):
    """A user, with the `rows` that the model lacks. `version` changes with what the log holds of them."""

    id: str
    rows: list[Row]
    version: int
    erased: bool


class Question(NamedTuple):
    served: Served
    people: list[Person]
    options: Record


@dataclass(frozen=True, eq=False)
class Served:
    model: Recommender
    stamp: str
    log: Log
    cache: Cache

    def person(self, user: str, history: Iterable[Row] = ()) -> Person:
        """Asks the log every time, so that all workers see a post or an erasure at once."""
        if not user:
            return Person(user, [*history], 0, False)
        waiting = self.log.of_user(user, self.stamp)
        posted = waiting.rows if self.model.scores_histories else []
        return Person(user, [*posted, *history], waiting.last, waiting.erased)

    def lists(self, people: list[Person], options: Record) -> list[list[Record]]:
        """One list for each person, from one call to the model."""
        stored = self.model.reviews.users.find([person.id for person in people]) >= 0
        # No id starts with a space, so a stand-in name keeps two requests' histories apart.
        names = [p.id if stored[n] and not p.erased else f" {n}" for n, p in enumerate(people)]
        rows = {name: person.rows for name, person in zip(names, people, strict=True)}
        if any(rows[name] != person.rows for name, person in zip(names, people, strict=True)):
            return [self.lists([person], options)[0] for person in people]
        history = [(name, *row[1:]) for name, own in rows.items() for row in own]
        found: dict[str, list[Record]] = {name: [] for name in names}
        for record in records(self.model.recommend_blocks(names, history=history or None, **options)):
            found[record["user_id"]].append(record)
        return [[r | {"user_id": p.id} for r in found[name]] for name, p in zip(names, people, strict=True)]

    def explain(self, person: Person, item: str) -> Record:
        name, history = self._alone(person)
        return self.model.explain(name, item, history=history).to_dict() | {"user_id": person.id}

    def reviews(self, person: Person) -> list[Record]:
        return self.model.reviews_of(*self._alone(person))

    def unknown_items(self, rows: list[Row]) -> list[str]:
        return self.model.reviews.items.lacks(list(dict.fromkeys(row[1] for row in rows)))

    def find_users(self, text: str, k: int) -> list[Record]:
        """Those with most reviews first. Without a text, users whose histories are of a size that shows well."""
        reviews = self.model.reviews
        merit = reviews.user_degree if text else -abs(reviews.user_degree - _TELLING_HISTORY)
        found = _matching([self._user_ids], text, merit, k)
        return [{"user_id": reviews.users.ids[user], "reviews": int(reviews.user_degree[user])} for user in found]

    def find_items(self, text: str, k: int) -> list[Record]:
        reviews, items = self.model.reviews, self.model.items
        return [
            {
                "item_id": reviews.items.ids[item],
                "title": items.title[item] if items else "",
                "reviews": int(reviews.item_degree[item]),
            }
            for item in _matching(self._item_names, text, reviews.item_degree, k)
        ]

    @staticmethod
    def _alone(person: Person) -> tuple[str, Any]:
        name = "" if person.erased else person.id
        return name, history_of((name, *row[1:]) for row in person.rows) if person.rows else None

    @cached_property
    def _user_ids(self) -> pa.Array:
        return self.model.reviews.users.ids.to_arrow()

    @cached_property
    def _item_names(self) -> list[pa.Array]:
        items = self.model.items
        return [self.model.reviews.items.ids.to_arrow(), *([items.title.to_arrow()] if items else [])]


def answer(questions: list[Question]) -> list[list[Record]]:
    """The rows for each of several questions, which have the same model and options."""
    served, _, options = questions[0]
    lists = iter(served.lists([person for question in questions for person in question.people], options))
    return [[record for _ in question.people for record in next(lists)] for question in questions]


def records(blocks: Iterable[Block]) -> Iterator[Record]:
    for block in blocks:
        for row in zip(*(column.tolist() for column in block.values()), strict=True):
            yield dict(zip(block, row, strict=True))


def _matching(columns: list[pa.Array], text: str, merit: np.ndarray, k: int) -> np.ndarray:
    """The best `k` rows that hold the text in any letter case, after those that equal it."""
    holds = np.any([np.asarray(pc.match_substring(column, text, ignore_case=True)) for column in columns], axis=0)
    rows = np.flatnonzero(holds)
    unequal = [np.asarray(pc.not_equal(column.take(rows), text)) for column in reversed(columns) if text]
    return rows[np.lexsort([-merit[rows], *unequal])[:k]]
