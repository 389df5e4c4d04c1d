"""Drawing the pairs of a training step."""

import numpy as np

from egcf.reviews.reviews import Reviews


class Sampler:
    """Draws from the rows of users who lack at least one item; the others have nothing to be contrasted with.

    Items without rows are never drawn.
    """

    def __init__(self, reviews: Reviews, rng: np.random.Generator) -> None:
        self.rng = rng
        self.items = np.flatnonzero(reviews.item_degree)
        self._reviews = reviews
        self._lacking = len(self.items) - reviews.user_degree
        self._users = np.flatnonzero(self._lacking * reviews.user_degree)
        self._rows = np.flatnonzero(self._lacking[reviews.user])
        # For each row, how many smaller items its user lacks; offset by user, so that all rows ascend.
        place = np.arange(len(reviews)) - reviews.user_start[reviews.user]
        lacked = np.searchsorted(self.items, reviews.item) - place
        self._gaps = reviews.user.astype(np.int64) * len(self.items) + lacked

    def pairs(self, count: int, by_user: bool) -> tuple[np.ndarray, np.ndarray]:
        """Users and items they have, in order of user: uniform over the rows, or `by_user` first."""
        reviews = self._reviews
        if by_user and len(self._users):
            user = np.sort(self.rng.choice(self._users, count))
            rows = reviews.user_start[user] + self.rng.integers(reviews.user_degree[user])
        elif count >= len(self._rows):
            rows = self._rows
        else:
            rows = np.sort(self.rng.choice(self._rows, count))
        return reviews.user[rows].astype(np.int64), reviews.item[rows].astype(np.int64)

    def lacked(self, user: np.ndarray) -> np.ndarray:
        """For each user, an item drawn uniformly from those they lack. No draw is ever rejected."""
        nth = (self.rng.random(len(user)) * self._lacking[user]).astype(np.int64)
        skipped = np.searchsorted(self._gaps, user * len(self.items) + nth, "right")
        return self.items[nth + skipped - self._reviews.user_start[user]]
