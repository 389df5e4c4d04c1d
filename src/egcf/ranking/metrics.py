"""Accuracy, novelty and diversity of ranked lists, defined as in the Elliot framework."""

import numpy as np

from egcf.reviews.reviews import Reviews


def user_metrics(lists: np.ndarray, k: int, held_out: Reviews, train: Reviews) -> dict[str, np.ndarray]:
    """One value a user. `lists` has a row for each user in `held_out`, in index order; -1 ends a short list."""
    users = np.flatnonzero(held_out.user_degree)
    wanted, items, listed = held_out.user_degree[users], len(held_out.items), lists >= 0
    hit = listed & np.isin(users[:, None] * items + lists, held_out.user.astype(np.int64) * items + held_out.item)
    rank = np.arange(1, lists.shape[1] + 1)
    discount = 1 / np.log2(np.arange(min(k, items)) + 2)
    gain = hit * discount[: len(rank)]
    listed_discount = np.maximum(listed @ discount[: len(rank)], 1)
    degree = train.item_degree[lists]
    rarest = train.item_degree[train.item_degree > 0].min()
    return {
        "recall": hit.sum(axis=1) / wanted,
        "precision": hit.sum(axis=1) / k,
        "hitrate": hit.any(axis=1).astype(float),
        "mrr": (hit / rank).max(axis=1),
        "ndcg": gain.sum(axis=1) / np.cumsum(discount)[np.minimum(wanted, k) - 1],
        "ar": hit @ (k - rank + 1) / k / wanted,
        "epc": (gain * (1 - degree / np.count_nonzero(train.user_degree))).sum(axis=1) / listed_discount,
        "efd": (gain * -np.log2(np.maximum(degree, rarest) / len(train))).sum(axis=1) / listed_discount,
    }


def list_metrics(lists: np.ndarray, train: Reviews) -> dict[str, float]:
    """How evenly the lists spread over the training items. `gini` is one minus the usual coefficient."""
    listed = lists >= 0
    count = np.bincount(lists[listed], minlength=len(train.items))
    share = count / max(count.sum(), 1)
    ascending = np.sort(share[train.item_degree > 0])
    n = len(ascending)
    surprise = -np.log2(share[lists], out=np.zeros(lists.shape), where=listed)
    return {
        "gini": float(1 - (2 * np.arange(1, n + 1) - n - 1) @ ascending / max(n - 1, 1)),
        "entropy": float(np.mean(surprise.sum(axis=1) / np.maximum(listed.sum(axis=1), 1))),
        "coverage": int(np.count_nonzero(count)),
    }
