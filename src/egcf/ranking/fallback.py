"""What to offer a user of whom nothing is known."""

import numpy as np

from egcf.reviews.reviews import Reviews

_PRIOR_RATINGS = 5


def recent_counts(reviews: Reviews, half_life: float) -> np.ndarray:
    """Each item's rows, with a row's weight halving for each `half_life` share of all rows that came later.

    Age is counted in rows, not days, so it suits a busy shop and a quiet one, and one wild date does no harm.
    """
    time = np.nan_to_num(reviews.time, nan=-np.inf)
    later = 1 - np.searchsorted(np.sort(time), time, side="right") / len(time)
    return np.bincount(reviews.item, 0.5 ** (later / half_life), len(reviews.items))


def item_quality(reviews: Reviews) -> np.ndarray:
    """Each item's mean rating on a scale of 0 to 1, drawn towards the overall mean when it has few."""
    rated = ~np.isnan(reviews.rating)
    item, rating, items = reviews.item[rated], reviews.rating[rated], len(reviews.items)
    if not len(rating) or rating.min() == rating.max():
        return np.ones(items)
    liking = (rating - rating.min()) / (rating.max() - rating.min())
    prior = _PRIOR_RATINGS * liking.mean()
    return (np.bincount(item, liking, items) + prior) / (np.bincount(item, minlength=items) + _PRIOR_RATINGS)


def popular_scores(reviews: Reviews) -> np.ndarray:
    """High for items that are both popular now and well rated; 0 for those that nobody has had."""
    return (recent_counts(reviews, half_life=0.1) * item_quality(reviews) ** 2).astype(np.float32)
