"""What to offer a user of whom nothing is known."""

import numpy as np

from egcf.reviews.reviews import Reviews

_PRIOR_RATINGS = 5


def recent_counts(reviews: Reviews, *half_lives: float) -> np.ndarray:
    """Each item's rows, once for each half-life: the `Reviews.age` that halves a row's weight."""
    age = reviews.age.astype(float)
    counts = [np.bincount(reviews.item, 0.5 ** (age / half_life), len(reviews.items)) for half_life in half_lives]
    return reviews.team.sum(np.array(counts, float))


def item_quality(reviews: Reviews) -> np.ndarray:
    """Each item's mean rating on a scale of 0 to 1, drawn towards the overall mean when it has few."""
    levels, rated, items, team = reviews.rating_levels, ~np.isnan(reviews.rating), len(reviews.items), reviews.team
    if len(levels) < 2:
        return np.ones(items)
    item, liking = reviews.item[rated], (reviews.rating[rated] - levels[0]) / (levels[-1] - levels[0])
    liked, count = team.sum(np.array([np.bincount(item, liking, items), np.bincount(item, minlength=items)], float))
    return (liked + _PRIOR_RATINGS * liked.sum() / count.sum()) / (count + _PRIOR_RATINGS)


def popular_scores(reviews: Reviews) -> np.ndarray:
    """High for items that are both popular now and well rated; 0 for those that nobody has had."""
    return (recent_counts(reviews, 0.1)[0] * item_quality(reviews) ** 2).astype(np.float32)
