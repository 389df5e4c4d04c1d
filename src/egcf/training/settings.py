"""The settings that every gradient-trained model shares."""

from typing import Any, Literal

from egcf.settings import Settings, setting

FALLBACK_STEPS = 100
_PAPER = {"batch_size": 256, "epochs": 400, "learning_rate": 1e-3, "l2": 0.0, "loss": "bpr"}


class TrainingSettings(Settings):
    schedule: Literal["fast", "paper"] = setting(
        "fast",
        "`paper` draws users uniformly, checks Recall@10 every 20 epochs and never stops early; it defaults to "
        "400 epochs of BPR in batches of 256, at rate 0.001 with no `l2`.",
    )
    loss: Literal["bpr", "softmax"] = setting("bpr", "Pairwise (BPR) or sampled softmax.", ("bpr", "softmax"))
    negatives: int = setting(256, "Items that the softmax draws for each group of users.", ge=1)
    learning_rate: float = setting(0.02, "Adam's step size.", (0.001, 0.003, 0.01, 0.03, 0.1), gt=0)
    l2: float = setting(0.01, "Penalty on the batch's layer-0 vectors.", (1e-5, 1e-4, 1e-3, 0.01, 0.1), ge=0)
    batch_size: int | None = setting(
        None, "Pairs a step. Unset: all rows up to 65,536, and a sixteenth of them past a million.", ge=1
    )
    steps: int | None = setting(
        None,
        f"The most steps to take. Unset: 2,000, or {FALLBACK_STEPS} when no rows can be held out.",
        ge=1,
    )
    epochs: int | None = setting(None, "`steps`, counted in passes over the rows.", ge=1)
    patience: int = setting(150, "Stop after this many steps without a better held-out nDCG@10.", ge=1)
    kernels: Literal["fused", "reference"] = setting("fused", "The Numba kernels, or their plain PyTorch twin.")

    @classmethod
    def implied(cls, given: dict[str, Any]) -> dict[str, Any]:
        return _PAPER if given.get("schedule") == "paper" else {}

    def batch(self, rows: int) -> int:
        return self.batch_size or min(rows, max(65_536, rows // 16))


class GraphSettings(TrainingSettings):
    width: int = setting(64, "Width of each embedding.", (32, 64, 128), ge=1, le=1024)
    hops: int = setting(3, "Hops over the graph.", (1, 2, 3, 4), ge=1, le=16)
