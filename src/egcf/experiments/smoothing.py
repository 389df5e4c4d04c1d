"""How alike a graph model's item vectors are after each hop. Oversmoothing is this likeness nearing 1."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from egcf.graph.graph import MIN_NORM
from egcf.recommender.blend import graph_of
from egcf.recommender.recommender import Recommender


def likeness_by_hop(fitted: Recommender) -> list[dict[str, Any]]:
    """The mean cosine of two items that share a user, and of any two items, for each branch and hop.

    Empty for a model that keeps no hops.
    """
    hops, reviews = graph_of(fitted.scorer), fitted.reviews
    if hops is None:
        return []
    earlier = np.tensordot(np.array(hops.weights[:-1], np.float32), hops.item_layers, 1)
    last = (hops.item.reshape(earlier.shape) - earlier) / hops.weights[-1]
    sets = {"neighbours": reviews.matrix(), "all": csr_array(np.array([reviews.item_degree > 0], float))}
    return [
        {"branch": branch, "hop": hop} | {name: _mean_cosine(rows, layer[:, n]) for name, rows in sets.items()}
        for n, branch in enumerate(("plain", "correcting")[: last.shape[1]])
        for hop, layer in enumerate([*hops.item_layers, last])
    ]


def _mean_cosine(sets: csr_array, vectors: np.ndarray) -> float:
    """Over the pairs within each row's set. Their cosines sum to `|Σ x|² − Σ |x|²`, for `x` of length 1."""
    unit = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), MIN_NORM).astype(float)
    size = np.diff(sets.indptr).astype(float)
    return float((np.sum((sets @ unit) ** 2) - np.sum(sets @ np.vecdot(unit, unit))) / max(size @ (size - 1), 1))
