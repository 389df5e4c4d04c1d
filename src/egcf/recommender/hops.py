"""A graph model with its item side frozen, which makes a user's vectors sums over their own reviews."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from egcf.graph.graph import MIN_NORM, Gate
from egcf.recommender.histories import Histories
from egcf.recommender.scorers import Additive, Embedded
from egcf.recommender.tally import Tally
from egcf.text.edges import EdgeEncoder


@dataclass(frozen=True, eq=False)
class Gating:
    """`vectors` are the training reviews as `encoder` gave them; `projection`, `bias` and `slope` make them `p`."""

    gate: Gate
    encoder: EdgeEncoder
    vectors: np.ndarray
    projection: np.ndarray
    bias: np.ndarray
    slope: float

    @property
    def text_vectors(self) -> np.ndarray:
        return self.vectors[:, : self.vectors.shape[1] - len(self.encoder.levels)]

    def r(self, histories: Histories) -> np.ndarray:
        """The review vectors. Only fresh text is encoded."""
        rows = histories.rows
        if histories.fresh is None:
            return self.vectors[rows]
        text, fresh = np.empty((len(rows), self.text_vectors.shape[1]), np.float32), rows < 0
        text[~fresh] = self.text_vectors[rows[~fresh]]
        text[fresh] = self.encoder.text.encode(histories.fresh.take(~rows[fresh]))
        return self.encoder.join(text, histories.rating)

    def p(self, histories: Histories) -> np.ndarray:
        linear = self.r(histories) @ self.projection + self.bias
        return np.maximum(linear, self.slope * linear)


@dataclass(frozen=True, eq=False)
class FrozenHops(Embedded, Additive):
    """The user's half of `graph.reference.gated_hops` or, without `gating`, of `plain_hops`.

    `user` is layer 0 (users × branches × width), `item_layers` is layers 0 to L − 1 (L × items × branches × width)
    and `item` is the final vectors (items × branches·width). A newcomer's layer 0 is zero.
    """

    weights: tuple[float, ...]
    user: np.ndarray
    item_layers: np.ndarray
    item: np.ndarray
    gating: Gating | None

    def add_to(self, tally: Tally, weight: float = 1, further: float = 0) -> None:
        """What comes through the user's reviews has a `further` weight."""
        own, sent = self._parts(tally.histories, weight, weight + further)
        tally.add_dots(own, sent, self.item)

    def user_vectors(self, histories: Histories) -> np.ndarray:
        own, sent = self._parts(histories, 1, 1)
        return own + histories.sum(sent)

    def keeping(self, users: np.ndarray, rows: np.ndarray) -> Self:
        gating = self.gating and replace(self.gating, vectors=self.gating.vectors[rows])
        return replace(self, user=self.user[users], gating=gating)

    def _parts(self, histories: Histories, of_own: float, of_sent: float) -> tuple[np.ndarray, np.ndarray]:
        """What the final vectors owe to each user's layer 0, and to each review, times these two weights."""
        owner, degree, known = histories.owner, histories.degree, histories.users >= 0
        n = (degree[owner] * np.maximum(histories.reviews.item_degree[histories.item], 1)) ** -0.5
        own = np.zeros((len(known), *self.user.shape[1:]), np.float32)
        own[known] = self.user[histories.users[known]]
        sent = self.item_layers.take(histories.item, axis=1)
        sent *= n.astype(np.float32)[:, None, None]
        kept = self._gate(self.gating, histories, own, sent) if self.gating else [own]
        weights = np.array(self.weights, np.float32)
        own = float(of_own) * weights[: len(kept)] @ np.reshape(kept, (len(kept), -1))
        sent = float(of_sent) * weights[1:] @ sent.reshape(len(sent), -1)
        return own.reshape(len(known), -1), sent.reshape(len(n), -1)

    @staticmethod
    def _gate(gating: Gating, histories: Histories, own: np.ndarray, sent: np.ndarray) -> list[np.ndarray]:
        """Gates what each review `sent` at each hop, in place. Returns what each layer keeps of layer 0, `own`."""
        gate, owner, p, kept = gating.gate, histories.owner, gating.p(histories), [own]
        theirs, state = _unit(sent[:, :, gate.branch] * p), own[:, gate.branch]
        for hop, layer in enumerate(sent):
            layer[:, 1] *= gate.open(np.vecdot(_unit(state[owner] * p), theirs[hop]))[0][:, None]
            if gate.self_loops:
                loop = np.outer(1 / histories.degree, [0, 1]).astype(np.float32)[:, :, None]
                kept.append(kept[-1] * loop)
                layer += sent[hop - 1] * loop[owner] if hop else 0
            state = histories.sum(layer[:, gate.branch]) + (kept[-1][:, gate.branch] if gate.self_loops else 0)
        return kept


def _unit(vectors: np.ndarray) -> np.ndarray:
    vectors /= np.maximum(np.sqrt(np.vecdot(vectors, vectors)), MIN_NORM)[..., None]
    return vectors
