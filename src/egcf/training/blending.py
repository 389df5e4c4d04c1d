"""Choosing the weights of a `Blend` on held-out rows."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from egcf.recommender.blend import Blend
from egcf.recommender.held_out import HeldOut
from egcf.recommender.scorers import Histories

_CANDIDATES = 80
_ROUNDS = 3
_MAX_ROWS = 10_000
_SHARPNESS = 10.0
_PRIOR_USERS = 0.1
_CELLS_A_BLOCK = 4_000_000


def fit_weights(blend: Blend, held_out: HeldOut, seed: int, without: list[str]) -> Blend:
    """Raises a smooth nDCG over each user's top candidates, starting from the weights that `blend` has.

    Few users leave the weights near their start. New weights can lift items that were no candidates, so each
    round adds the present top items, and the round with the best true nDCG wins.
    """
    terms = [term for term in blend.terms if term not in without]
    rows = np.sort(np.random.default_rng(seed).permutation(len(held_out.rows))[:_MAX_ROWS])
    rows = held_out.rows.take(rows)
    users, owner = np.unique(rows.user, return_inverse=True)
    # What a shop wants back is items that people go on to like.
    worth = blend.liked(rows.rating) / np.bincount(owner)[owner] / len(users)
    sample = HeldOut(held_out.train, rows)
    best, best_accuracy = blend, sample.accuracy(blend)["ndcg"]
    candidates, weights = np.zeros((len(users), 0), np.int64), np.array([blend.weights.get(t, 0) for t in terms])
    for round_ in range(_ROUNDS):
        candidates = _union(candidates, sample.lists(blend, _CANDIDATES))
        values = _term_values(blend, terms, Histories.of(held_out.train, users), candidates)
        wanted = candidates[owner] == rows.item[:, None]
        found = wanted.any(axis=1)
        if not found.any():
            break
        rivals = (candidates[owner[found]] >= 0) & ~wanted[found]
        values = values[owner[found]]
        margins = (values - values[wanted[found]][:, None]) * rivals[:, :, None]
        if round_ == 0:
            unit = np.sqrt((margins**2).mean(axis=(0, 1))) + 1e-12
            prior = weights * unit * _SHARPNESS / (np.sqrt(((margins @ weights) ** 2).mean()) + 1e-12)
            point = prior
        point = _smooth_optimum(margins / unit, rivals, worth[found], point, prior, _PRIOR_USERS / len(users))
        blend = replace(blend, weights=dict(zip(terms, (point / unit * (unit > 2e-12)).tolist(), strict=True)))
        if (accuracy := sample.accuracy(blend)["ndcg"]) > best_accuracy:
            best, best_accuracy = blend, accuracy
    return best


def _union(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Each row's distinct items, descending, with -1 for padding."""
    both = np.sort(np.hstack([old, new]), axis=1)
    both[:, 1:][both[:, 1:] == both[:, :-1]] = -1
    both = -np.sort(-both, axis=1)
    return both[:, : (both >= 0).sum(axis=1).max()]


def _term_values(blend: Blend, terms: list[str], histories: Histories, candidates: np.ndarray) -> np.ndarray:
    """Users × candidates × terms."""
    values = np.empty((*candidates.shape, len(terms)), np.float32)
    size = _CELLS_A_BLOCK // len(histories.reviews.items) + 1
    for first in range(0, len(candidates), size):
        block = slice(first, first + size)
        some = Histories.of(histories.reviews, histories.users[block])
        for column, term in enumerate(terms):
            scores = replace(blend, weights={term: 1}).scores(some)
            values[block, :, column] = np.take_along_axis(scores, candidates[block], axis=1)
    return values


def _smooth_optimum(
    margins: np.ndarray, rivals: np.ndarray, worth: np.ndarray, start: np.ndarray, prior: np.ndarray, pull: float
) -> np.ndarray:
    """Maximises `Σ worth / log₂(1 + rank) − pull·|w − prior|²`, where `rank = 1 + Σ_rivals sigmoid(margin·w)`."""
    flat = margins.reshape(-1, len(start)).astype(np.float32)

    def loss(w: np.ndarray) -> tuple[float, np.ndarray]:
        above = expit(flat @ w.astype(np.float32)).reshape(rivals.shape) * rivals
        rank = 1 + above.sum(axis=1, dtype=float)
        gain = 1 / np.log2(1 + rank)
        d_rank = (worth * gain**2 / ((1 + rank) * np.log(2))).astype(np.float32)
        gradient = (d_rank[:, None] * above * (1 - above)).ravel() @ flat
        return pull * np.sum((w - prior) ** 2) - worth @ gain, gradient + 2 * pull * (w - prior)

    return minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 30, "gtol": 1e-6}).x
