"""Who runs, and with what settings. Every value that has alternatives here is chosen on validation rows."""

from dataclasses import dataclass
from itertools import product
from typing import Any


def grid(**values: Any) -> list[dict[str, Any]]:
    """Every combination of the values that are tuples."""
    choices = (value if isinstance(value, tuple) else (value,) for value in values.values())
    return [dict(zip(values, chosen, strict=True)) for chosen in product(*choices)]


@dataclass(frozen=True)
class Contender:
    """A peer is checked `every` so many epochs, and stops at `most` or after `patience` checks without a gain."""

    name: str
    library: str
    model: str
    grid: list[dict[str, Any]]
    every: int = 1
    patience: int = 10
    most: int = 1


# Every LightGCN has 3 hops, is 64 wide, and runs at two rates with the same penalty on its squared vectors.
# At its default rate and penalty, RecBole's is both slower and less accurate.
LIGHTGCN = Contender("egcf lightgcn", "egcf", "lightgcn", grid(l2=1e-3, learning_rate=(0.04, 0.1), check_every=20))
_RECBOLE = grid(n_layers=3, train_batch_size=2048, reg_weight=1e-3, require_pow=True, learning_rate=(0.01, 0.03))
_PYG = grid(layers=3, batch_size=8192, penalty=1e-3, learning_rate=(0.01, 0.03))
RECBOLE_LIGHTGCN = Contender("RecBole LightGCN", "recbole", "LightGCN", _RECBOLE, every=4, patience=4, most=300)
PYG_LIGHTGCN = Contender("PyG LightGCN", "pyg", "LightGCN", _PYG, every=8, patience=4, most=300)
# Twice as wide as the published model. At its width of 64, these few large steps fell short on validation rows.
_GOWALLA = grid(
    loss="softmax",
    width=128,
    batch_size=200_000,
    l2=0.02,
    learning_rate=0.04,
    averaging=30,
    check_every=50,
    patience=200,
)
GOWALLA_LIGHTGCN = Contender("egcf lightgcn", "egcf", "lightgcn", _GOWALLA)

_RIDGES = 10.0, 30.0, 100.0, 300.0
_ALS = grid(factors=(64, 128), regularization=(10, 30, 100), alpha=(3, 10, 30))
_BPR = grid(factors=(64, 128), regularization=(0.003, 0.01, 0.03), learning_rate=(0.05, 0.1))
ALS = Contender("implicit ALS", "implicit", "ALS", _ALS, every=3, patience=1, most=30)
TUNED_PEERS = [
    Contender("RecBole EASE", "recbole", "EASE", grid(reg_weight=_RIDGES)),
    Contender("Cornac EASE", "cornac", "EASE", grid(lamb=_RIDGES, posB=(False, True))),
    ALS,
    Contender("implicit BPR", "implicit", "BPR", _BPR, every=25, patience=2, most=500),
]
# Each of ours searches its own values on the validation rows.
OURS = [
    Contender("egcf ease", "egcf", "ease", grid()),
    Contender("egcf ease, recency", "egcf", "ease", grid(recency=True)),
    Contender("egcf gfcf", "egcf", "gfcf", grid()),
    Contender("egcf itemknn", "egcf", "itemknn", grid()),
    Contender("egcf lightgcn", "egcf", "lightgcn", grid()),
    Contender("egcf", "egcf", "egcf", grid()),
]
