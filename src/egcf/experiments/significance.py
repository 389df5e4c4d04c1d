"""Whether a difference between two models is more than the luck of which users were tested."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import bootstrap


@dataclass(frozen=True)
class Difference:
    """A mean difference over users, with its 95% confidence interval."""

    mean: float
    low: float
    high: float


def paired_difference(ours: np.ndarray, theirs: np.ndarray, seed: int = 0) -> Difference:
    """A percentile bootstrap over users, of one value a user for each model. It needs two users."""
    gaps = ours - theirs
    interval = bootstrap((gaps,), np.mean, n_resamples=2_000, batch=100, method="percentile", rng=seed)
    return Difference(float(gaps.mean()), *map(float, interval.confidence_interval))
