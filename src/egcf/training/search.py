"""Choosing a few values on held-out rows."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np

from egcf.progress import progress
from egcf.recommender.held_out import HeldOut
from egcf.recommender.scorers import Scorer
from egcf.settings import Settings

S = TypeVar("S", bound=Settings)
Solved = TypeVar("Solved", bound=Scorer)


def climb(
    settings: S, start: Mapping[str, Any], solve: Callable[[S], Solved], held_out: HeldOut | None, k: int = 10
) -> tuple[Solved, S]:
    """Fills in each setting in `start` that was left unset, and returns the result of `solve` for those values.

    From the declared search values nearest to `start`, it steps to the next value of one setting, or of all at
    once, for as long as held-out nDCG@`k` rises. Without held-out rows it stays where it starts.
    """
    ranges = {name: settings.search_values(name) for name in start if getattr(settings, name) is None}

    def at(place: tuple[int, ...]) -> S:
        return settings.changed(**{name: ranges[name][n] for name, n in zip(ranges, place, strict=True)})

    best = tuple(int(np.abs(np.subtract(values, start[name])).argmin()) for name, values in ranges.items())
    scorer = solve(at(best))
    if held_out is None or not ranges:
        return scorer, at(best)
    directions = np.vstack([np.eye(len(ranges), dtype=int), np.ones(len(ranges), int)])
    sizes = [len(values) for values in ranges.values()]
    accuracy, tried, centre = held_out.accuracy(scorer, k)["ndcg"], {best}, None
    with progress(f"Choosing {' and '.join(ranges)}", None) as advance:
        while centre != best:
            centre = best
            for step in (*directions, *-directions):
                place = tuple((step + centre).tolist())
                if place in tried or min(place) < 0 or np.any(np.greater_equal(place, sizes)):
                    continue
                tried.add(place)
                rival = solve(at(place))
                if (reached := held_out.accuracy(rival, k)["ndcg"]) > accuracy:
                    best, scorer, accuracy = place, rival, reached
                advance(1, f"best held-out ndcg@{k} {accuracy:.4f}")
    return scorer, at(best)
