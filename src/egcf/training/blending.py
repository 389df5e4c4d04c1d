"""Choosing the weights of a `Blend` on held-out rows."""

from collections.abc import Container
from dataclasses import replace
from operator import itemgetter

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.special import expit

from egcf.recommender.blend import GRAPH_TERMS, Blend, how_liked
from egcf.recommender.held_out import HeldOut
from egcf.recommender.scorers import Histories
from egcf.team import Team

_CANDIDATES = 80
_MAX_ROWS = 10_000
_SHARPNESS = 10.0
_PULL = 0.1
_DISLIKED_WORTH = 0.5
# Against each other, these would fit the quirks of the very next row and nothing beyond it.
_NEVER_NEGATIVE = ("all", "recent", "fresh", "next", "next_hop", "together", *GRAPH_TERMS)
_CELLS_A_BLOCK = 4_000_000


def fit_weights(blend: Blend, without: Container[str], held_out: HeldOut, rounds: int) -> Blend:
    """Sets the weight of each term not in `without`, to raise a smooth nDCG over each user's top candidates.

    The fewer the users, the nearer the weights stay to those that `blend` has. New weights can lift items that
    were no candidates, so each round adds the present top items, and the round with the best true nDCG wins.
    """
    stride, team = held_out.rows.total // _MAX_ROWS + 1, held_out.train.team
    rows, train = held_out.rows.take(np.arange(0, len(held_out.rows), stride)), held_out.train
    held_out = HeldOut(train, rows)
    users, owner = np.unique(rows.user, return_inverse=True)
    everyone = held_out.user_count
    # A shop wants most to find the items that people go on to like.
    worth = np.maximum(how_liked(rows.rating, blend.liking), _DISLIKED_WORTH) / np.bincount(owner)[owner] / everyone
    terms = [term for term in blend.terms if term not in without]
    start, candidates = np.array([blend.weights.get(term, 0) for term in terms]), np.zeros((len(users), 0), int)
    floor, tried = np.where(np.isin(terms, _NEVER_NEGATIVE), 0, -np.inf), []
    while True:
        lists = held_out.lists(blend, _CANDIDATES)
        tried.append((held_out.accuracy_of(lists)["ndcg"], blend))
        candidates = _union(candidates, lists, team)
        wanted = candidates[owner] == rows.item[:, None]
        found = wanted.any(axis=1)
        if len(tried) > rounds or not team.sum(found.sum()):
            return max(tried, key=itemgetter(0))[1]
        values = _term_values(blend, terms, Histories.of(train, users), candidates)[owner[found]]
        rivals = (candidates[owner[found]] >= 0) & ~wanted[found]
        margins = (values - values[wanted[found]][:, None]) * rivals[:, :, None]
        margins, rivals, gains = map(team.stacked, (margins, rivals, worth[found]))
        weights = team.told(_smooth_optimum(margins, rivals, gains, start, floor, _PULL / everyone))
        blend = replace(blend, weights=dict(zip(terms, weights.tolist(), strict=True)))


def _union(old: np.ndarray, new: np.ndarray, team: Team) -> np.ndarray:
    """Each row's distinct items, descending, with -1 for padding."""
    both = np.sort(np.hstack([old, new]), axis=1)
    both[:, 1:][both[:, 1:] == both[:, :-1]] = -1
    both = -np.sort(-both, axis=1)
    return both[:, : max(team.each((both >= 0).sum(axis=1).max(initial=0)))]


def _term_values(blend: Blend, terms: list[str], histories: Histories, candidates: np.ndarray) -> np.ndarray:
    """Users × candidates × terms."""
    values = np.empty((*candidates.shape, len(terms)), np.float32)
    size = _CELLS_A_BLOCK // len(histories.reviews.items) + 1
    for first in range(0, len(candidates), size):
        block = slice(first, first + size)
        some = Histories.of(histories.reviews, histories.users[block])
        for column, term in enumerate(terms):
            if term in blend.biases:
                values[block, :, column] = blend.biases[term][candidates[block]]
            else:
                scores = replace(blend, weights={term: 1}).scores(some)
                values[block, :, column] = np.take_along_axis(scores, candidates[block], axis=1)
    return values


def _smooth_optimum(
    margins: np.ndarray, rivals: np.ndarray, worth: np.ndarray, start: np.ndarray, floor: np.ndarray, pull: float
) -> np.ndarray:
    """Maximises `Σ worth / log₂(1 + rank) − pull·|w − start|²`, where `rank = 1 + Σ_rivals sigmoid(margin·w)`.

    `margins` is rows × candidates × terms. Each term is first scaled to a typical margin of 1.
    """
    flat = margins.reshape(-1, len(start))
    unit, spread = np.sqrt(np.mean(flat**2, axis=0, dtype=float)), np.sqrt(np.mean((flat @ start) ** 2))
    informative = unit > 1e-6
    if spread == 0 or not informative.any():
        return start
    scale = _SHARPNESS / spread
    flat, prior = (flat[:, informative] / unit[informative]).astype(np.float32), (start * unit * scale)[informative]

    def loss(w: np.ndarray) -> tuple[float, np.ndarray]:
        above = expit(flat @ w.astype(np.float32)).reshape(rivals.shape) * rivals
        rank = 1 + above.sum(axis=1, dtype=float)
        gain = 1 / np.log2(1 + rank)
        d_rank = (worth * gain**2 / ((1 + rank) * np.log(2))).astype(np.float32)
        gradient = (d_rank[:, None] * above * (1 - above)).ravel() @ flat
        return pull * np.sum((w - prior) ** 2) - worth @ gain, gradient + 2 * pull * (w - prior)

    best = minimize(
        loss,
        prior,
        jac=True,
        method="L-BFGS-B",
        bounds=Bounds(floor[informative]),
        options={"maxiter": 30, "gtol": 1e-6},
    ).x
    weights = start.copy()
    weights[informative] = best / unit[informative] / scale
    return weights
