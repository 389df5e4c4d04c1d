"""Which items users had at one time, and which they had next."""

import numpy as np
from scipy.sparse import csr_array, diags_array

from egcf.items.neighbours import strongest_of_all
from egcf.reviews.reviews import Reviews
from egcf.reviews.timeline import Timeline

_DECAY = 0.6
_REACH = 6
_MAX_BASKET = 1_000
_KEPT_TOGETHER, _KEPT_FOLLOWING = 200, 50
_SMOOTHING = 5


def sequences(reviews: Reviews) -> tuple[csr_array, csr_array]:
    """`together` and `following`: items × items, each row cut to its strongest entries.

    A basket is one user's rows with one time. `together` counts shared baskets. `following[j, i]` counts `i`
    coming after `j`, less for each basket in between. Both are divided by the roots of the items' counts.
    Baskets so large that they must be bulk imports are left out.
    """
    line = Timeline.of(reviews.user, reviews.time)
    size = np.bincount(line.basket)[line.basket]
    used = size <= _MAX_BASKET
    scale = (reviews.item_degree + _SMOOTHING) ** -0.5
    weight = size**-0.25 * scale[reviews.item]
    count = len(line.basket_user)
    baskets = csr_array((weight[used], (line.basket[used], reviews.item[used])), (count, len(reviews.items)))
    gaps = range(min(_REACH, count - 1) + 1)
    bands = [(line.basket_user[gap:] == line.basket_user[: count - gap]) * _DECAY**gap * (gap > 0) for gap in gaps]
    later = diags_array(bands, offsets=list(gaps), shape=(count, count), format="csr") @ baskets if count else baskets
    ones, by_item = np.ones(len(reviews.items)), baskets.T.tocsr()
    together = strongest_of_all(by_item, baskets, ones, _KEPT_TOGETHER, team=reviews.team)
    return together.matrix(), strongest_of_all(by_item, later, ones, _KEPT_FOLLOWING, team=reviews.team).matrix()
