"""Which users a worker has, and their reviews put together from the chunks.

Each worker has one stretch of the sorted user ids, so the saved model is the workers' parts laid end to end.
"""

from __future__ import annotations

from bisect import bisect_left
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from egcf.cluster.chunks import Chunk, Chunker
from egcf.reviews.edges import merged, stacked
from egcf.reviews.orders import with_orders
from egcf.reviews.reviews import Reviews, Source
from egcf.reviews.strings import Vocabulary, shortlex
from egcf.team import Team
from egcf.text.counts import remember
from egcf.text.encoders import pretrained_name


@dataclass(frozen=True)
class Shares:
    """`orders` has each further source's chunks, by its name."""

    chunker: Chunker
    reviews: list[Chunk]
    orders: list[tuple[str, list[Chunk]]]
    validation: list[Chunk] | None

    def cuts(self, workers: int) -> list[str]:
        """The first user of each worker but the first, so that all have about as many rows."""
        chunks = [*self.reviews, *(chunk for _, chunks in self.orders for chunk in chunks)]
        marks = sorted((shortlex(user), chunk.rows / len(chunk.marks)) for chunk in chunks for user in chunk.marks)
        rows = np.cumsum([weight for _, weight in marks])
        return [marks[at][0][1] for at in rows.searchsorted(np.arange(1, workers) * rows[-1] / workers)]

    def of(self, team: Team) -> tuple[Reviews, Reviews | None]:
        """This member's reviews and validation rows."""
        ends = [(0, ""), *map(shortlex, self.cuts(team.size)), (np.inf, "")][team.rank : team.rank + 2]
        reviews = self._gathered(self.reviews, ends, team, counted=True)
        orders = [
            replace(self._gathered(chunks, ends, team), sources=(Source(name, 0, {}),)) for name, chunks in self.orders
        ]
        reviews = replace(with_orders(reviews, orders), vectors_by=pretrained_name(self.chunker.encoder))
        return reviews, self._gathered(self.validation, ends, team) if self.validation else None

    def _gathered(self, chunks: list[Chunk], ends: list, team: Team, counted: bool = False) -> Reviews:
        def wanted(users: Vocabulary) -> slice:
            return slice(*(bisect_left(users.ids, end, key=shortlex) for end in ends))

        chunker = self.chunker if counted else replace(self.chunker, encoder="none")
        near = [
            chunk for chunk in chunks if shortlex(chunk.marks[0]) < ends[1] and ends[0] <= shortlex(chunk.marks[-1])
        ]
        parts, counts = zip(*(chunker.rows(chunk, wanted) for chunk in near or chunks[:1]), strict=True)
        rows = stacked(parts)
        del parts
        if chunker.encoder != "none":
            remember(rows.text, counts)
        items = Vocabulary.of(chain.from_iterable(team.each(rows.items.ids)))
        return replace(merged(rows).indexed_by(rows.users, items), team=team)
