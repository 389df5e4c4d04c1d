"""Whether a difference between two models is more than the luck of which users were tested."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from scipy import stats

LEVEL = 0.05


@dataclass(frozen=True)
class Difference:
    """A mean difference over users, with its 95% confidence interval."""

    mean: float
    low: float
    high: float


def paired_difference(ours: np.ndarray, theirs: np.ndarray, seed: int = 0) -> Difference:
    """A percentile bootstrap over users, of one value a user for each model. It needs two users."""
    gaps = ours - theirs
    interval = stats.bootstrap((gaps,), np.mean, n_resamples=2_000, batch=100, method="percentile", rng=seed)
    return Difference(float(gaps.mean()), *map(float, interval.confidence_interval))


def margin(values: np.ndarray) -> float | None:
    """Half the width of Student's 95% interval for the mean; None of fewer than two values."""
    return float(stats.t.ppf(1 - LEVEL / 2, len(values) - 1) * stats.sem(values)) if len(values) > 1 else None


def paired_tests(ours: np.ndarray, theirs: np.ndarray) -> dict[str, Any]:
    """The two-sided paired t-test, and Wilcoxon's signed-rank test by the normal approximation."""
    gaps = np.round(ours - theirs, 12)  # Rounding error must not break a tie between two users.
    if not gaps.any():
        return {"difference": 0.0, "t": 0.0, "t_p": 1.0, "w": 0.0, "wilcoxon_p": 1.0}
    t, t_p = map(float, stats.ttest_1samp(gaps, 0)) if np.ptp(gaps) else (None, 0.0)
    w, wilcoxon_p = map(float, stats.wilcoxon(gaps, method="asymptotic", correction=False))
    return {"difference": float(gaps.mean()), "t": t, "t_p": t_p, "w": w, "wilcoxon_p": wilcoxon_p}


def holm(p: np.ndarray) -> np.ndarray:
    """The p-values raised so that the chance of any false finding among them stays at the level."""
    order, adjusted = np.argsort(p), np.empty(len(p))
    adjusted[order] = np.minimum(np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)), 1)
    return adjusted


def all_pairs(values: Mapping[str, np.ndarray]) -> list[dict[str, Any]]:
    """Tests each model's values, one a user, against each other's, with Holm's correction over all the pairs."""
    pairs = [(a, b) for a, b in combinations(values, 2) if len(values[a]) > 1]
    found = [{"a": a, "b": b} | paired_tests(values[a], values[b]) for a, b in pairs]
    for test in ("t_p", "wilcoxon_p"):
        for pair, adjusted in zip(found, holm(np.array([pair[test] for pair in found])).tolist(), strict=True):
            pair[f"{test}_holm"] = adjusted
    return found
