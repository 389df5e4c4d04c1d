"""What the counts say about each item, whoever the user is."""

import numpy as np

from egcf.ranking.fallback import item_quality, recent_counts
from egcf.reviews.reviews import Reviews


def lifts(reviews: Reviews) -> dict[str, np.ndarray]:
    """Factors for an item's personal score, each 0 for the average row."""
    count, recent = reviews.item_degree, recent_counts(reviews, 0.05)[0]
    usual = recent.sum() / count.sum()
    found = {"trending": np.sqrt((recent + 4 * usual) / (count + 4)), "rare": (count + 3) ** -0.25}
    return {name: lift - np.average(lift, weights=count) for name, lift in found.items()}


def biases(reviews: Reviews) -> dict[str, np.ndarray]:
    """Terms to add to an item's score, each relative to the average row, and so 0 for it.

    A constant would change no list, but an explanation would then credit it to the item's popularity.
    """
    lately, now = recent_counts(reviews, 0.1, 0.01)
    found = {
        "popular": np.sqrt(reviews.item_degree + 1),
        "popular_lately": np.sqrt(lately + 0.5),
        "popular_now": np.sqrt(now + 0.3),
        "well_rated": item_quality(reviews),
    }
    return {name: bias / np.average(bias, weights=reviews.item_degree) - 1 for name, bias in found.items()}
