"""Orders and clicks joined to reviews, and the check that two files use the same ids."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from egcf.errors import DataError
from egcf.reviews.edges import merged, stacked
from egcf.reviews.reviews import Reviews, Source
from egcf.reviews.strings import Strings, Vocabulary
from egcf.team import ALONE, Team


def with_orders(reviews: Reviews, files: list[Reviews]) -> Reviews:
    """Adds each file's pairs as edges without text. A pair that has a review keeps its text and rating."""
    edges = reviews
    for orders in files:
        source, *others = orders.sources or (Source("the interactions", len(orders), {}),)
        users = overlap(reviews.users, orders.users, "user", source.name, reviews.team)
        items = overlap(reviews.items, orders.items, "item", source.name)
        bare = replace(orders, text=Strings.blank(len(orders)), vectors=None)
        both = merged(stacked([edges, bare]), np.arange(len(edges) + len(orders)) < len(edges))
        known = Counter({"pair already in an earlier file": len(edges) + len(orders) - len(both)})
        source = replace(
            source,
            set_aside=dict(Counter(source.set_aside) + known),
            notes=[*source.notes, f"{users} and {items} are also in the reviews."],
        )
        edges = replace(both, sources=(*edges.sources, source, *others))
    return edges


def overlap(reviewed: Vocabulary, ordered: Vocabulary, role: str, name: str, team: Team = ALONE) -> str:
    """Says how many ids a further file shares with the reviews, and refuses one that has ids of another kind.

    Each member of a `team` has its own stretch of both.
    """
    both = reviewed.ids.to_arrow(), ordered.ids.to_arrow()
    shared, ours, theirs = team.sum([pc.is_in(both[1], both[0]).true_count, *map(len, both)])
    # Buyers may well be other people than the reviewers, but a shop has one catalogue.
    other_catalogue = role == "item" and shared == 0 and min(ours, theirs) >= 20
    if other_catalogue or (shared < min(ours, theirs) / 100 and _kind(both[0], team) != _kind(both[1], team)):
        here, there = (max(team.each((len(ids), ids[len(ids) // 2 :][:1].to_pylist())))[1][0] for ids in both)
        raise DataError(
            f"{name} and the reviews use different {role} ids, with {shared:,} in common: {there!r} there, {here!r} "
            f"in the reviews. Export both with the same {role} key, or choose the reviews' key with --{role}-col."
        )
    return f"{shared:,} of its {theirs:,} {role}s"


def _kind(ids: pa.Array, team: Team) -> list[bool]:
    """Whether most of the ids are e-mail addresses, numbers, codes or names."""
    patterns = "@", r"^\d+$", r"^[^@ ]*\d[^@ ]*$", " "
    return [team.sum(2 * pc.match_substring_regex(ids, pattern).true_count - len(ids)) > 0 for pattern in patterns]
