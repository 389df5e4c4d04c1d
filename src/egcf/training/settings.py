"""The settings that gradient-trained models share."""

from typing import Any, Literal

from egcf.errors import SettingError
from egcf.reviews.reviews import Reviews
from egcf.settings import Settings, setting

FALLBACK_STEPS = 100
_PAPER = {"batch_size": 256, "epochs": 400, "learning_rate": 1e-3, "l2": 0.0, "loss": "bpr", "draw": "users"}


class TrainingSettings(Settings):
    schedule: Literal["fast", "paper"] = setting(
        "fast",
        "`paper` draws users uniformly, checks Recall@10 every 20 epochs and never stops early; it defaults to "
        "400 epochs of BPR in batches of 256, at rate 0.001 with no `l2`.",
    )
    learning_rate: float = setting(0.02, "The optimiser's step size.", (0.01, 0.03, 0.1), gt=0)
    weight_decay: float = setting(0, "Penalty on every parameter, which Adam applies.", ge=0)
    averaging: int = setting(
        1, "Judge and keep a running mean of the parameters over about so many steps, which steadies long runs.", ge=1
    )
    batch_size: int | None = setting(
        None, "Rows a step. Unset: all rows up to 65,536, and a sixteenth of them past a million.", ge=1
    )
    steps: int | None = setting(
        None,
        f"The most steps to take. Unset: 2,000, or {FALLBACK_STEPS} when no rows can be held out.",
        ge=1,
    )
    epochs: int | None = setting(None, "`steps`, counted in passes over the rows.", ge=1)
    check_every: int = setting(25, "Steps between checks of held-out accuracy.", ge=1)
    patience: int = setting(
        150, "Steps to wait for a better held-out nDCG@10; at least a third of those that led to the best.", ge=1
    )

    @classmethod
    def implied(cls, given: dict[str, Any]) -> dict[str, Any]:
        paper = given.get("schedule") == "paper"
        return {name: value for name, value in _PAPER.items() if paper and name in cls.model_fields}

    def batch(self, rows: int) -> int:
        return self.batch_size or min(rows, max(65_536, rows // 16))


class PairSettings(TrainingSettings):
    """For models that learn to score the pairs that occur above those that do not."""

    loss: Literal["bpr", "softmax"] = setting("bpr", "Pairwise (BPR) or sampled softmax.")
    draw: Literal["rows", "users"] = setting("rows", "Whether each row or each user is as likely to be in a batch.")
    negatives: int = setting(256, "Items that the softmax draws for each group of users.", ge=1)
    l2: float = setting(0.01, "Penalty on the batch's layer-0 vectors.", (1e-3, 3e-3, 0.01, 0.03), ge=0)
    width: int = setting(64, "Width of each embedding.", ge=1, le=1024)
    kernels: Literal["auto", "fused", "reference"] = setting(
        "auto", "The Numba or Triton kernels, or their plain PyTorch twin. `auto` is Numba, or the twin on a GPU."
    )

    def table_bytes(self, reviews: Reviews, branches: int = 1) -> int:
        """Of the embeddings, with their copies for the optimiser, the best state, the layers and the gradients."""
        return 10 * branches * (len(reviews.users) + len(reviews.items)) * self.width * 4

    def share_of_width(self, parts: int) -> int:
        if self.width % parts:
            raise SettingError(f"A `width` of {self.width} cannot be cut into {parts} equal parts. Use a multiple.")
        return self.width // parts


class GraphSettings(PairSettings):
    hops: int = setting(3, "Hops over the graph.", (1, 2, 3, 4), ge=1, le=16)
