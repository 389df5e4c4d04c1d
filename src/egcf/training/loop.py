"""The training loop."""

import math
from typing import Any

import torch
from torch.optim.adam import adam

from egcf.errors import SettingError
from egcf.progress import progress
from egcf.recommender.held_out import HeldOut
from egcf.training.network import Network
from egcf.training.settings import FALLBACK_STEPS, TrainingSettings

_MAX_STEPS = 2_000
_STEPS_A_CHECK = 25
_EPOCHS_A_PAPER_CHECK = 20


def train(network: Network, settings: TrainingSettings, rows: int, held_out: HeldOut | None) -> int:
    """Trains on so many `rows`, leaves the network at its best held-out state and returns that state's step."""
    paper, epoch = settings.schedule == "paper", math.ceil(rows / settings.batch(rows))
    limit = settings.steps or epoch * (settings.epochs or 0) or (_MAX_STEPS if held_out else FALLBACK_STEPS)
    interval, metric = (_EPOCHS_A_PAPER_CHECK * epoch, "recall") if paper else (_STEPS_A_CHECK, "ndcg")
    optimiser = _Adam(network, settings.learning_rate)
    best, best_step, best_state = -1.0, limit, None
    with progress("Training" if held_out else "Training on all rows", limit) as advance:
        for step in range(1, limit + 1):
            if not math.isfinite(network.learn_from_batch()):
                raise SettingError(f"Training diverged at step {step}. Lower `learning_rate` and try again.")
            optimiser.step()
            advance(1)
            if held_out is None or (step % interval and step < limit):
                continue
            accuracy = held_out.accuracy(network.scorer())[metric]
            if accuracy > best:
                best, best_step = accuracy, step
                best_state = {name: value.clone() for name, value in network.state_dict().items()}
                advance(0, f"best held-out {metric}@10 {best:.4f}")
            elif not paper and step - best_step >= settings.patience:
                break
    if best_state is not None:
        network.load_state_dict(best_state)
    return best_step


class _Adam:
    """PyTorch's fused Adam. `torch.optim.Adam` would import the compiler, which takes seconds."""

    def __init__(self, network: Network, rate: float) -> None:
        self._values = list(network.parameters())
        self._means, self._squares = ([torch.zeros_like(value) for value in self._values] for _ in range(2))
        self._counts = [value.new_zeros(()) for value in self._values]
        usual = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "weight_decay": 0, "amsgrad": False, "maximize": False}
        self._options: dict[str, Any] = usual | {"lr": rate, "fused": True}

    @torch.no_grad()
    def step(self) -> None:
        for value, mean, square, count in zip(self._values, self._means, self._squares, self._counts, strict=True):
            if value.grad is not None:
                adam([value], [value.grad], [mean], [square], [], [count], **self._options)
                value.grad = None
