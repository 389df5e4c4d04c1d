"""The training loop."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam

from egcf.errors import SettingError
from egcf.progress import progress
from egcf.recommender.held_out import HeldOut
from egcf.training import checkpoint, curve
from egcf.training.network import Network
from egcf.training.settings import FALLBACK_STEPS, TrainingSettings

_MAX_STEPS = 2_000
_EPOCHS_A_PAPER_CHECK = 20
_ADAM: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "amsgrad": False, "maximize": False, "fused": True}


def train(network: Network, settings: TrainingSettings, rows: int, held_out: HeldOut | None) -> int:
    """Trains on so many `rows`, leaves the network at its best held-out state and returns that state's step."""
    paper, epoch = settings.schedule == "paper", network.steps_an_epoch(settings, rows)
    limit = settings.steps or epoch * (settings.epochs or 0) or (_MAX_STEPS if held_out else FALLBACK_STEPS)
    interval, metric = (_EPOCHS_A_PAPER_CHECK * epoch, "recall") if paper else (settings.check_every, "ndcg")
    run, saved = _Run(network, settings.averaging), checkpoint.current()
    if saved.loop:
        run.restore(*saved.loop)
        saved.loop = None
    with progress("Training" if held_out else "Training on all rows", limit) as advance:
        advance(run.step)
        while run.step < limit:
            loss = run.take_step(settings)
            advance(1)
            if held_out and (run.step % interval == 0 or run.step == limit):
                with run.averaged():
                    accuracy = held_out.accuracy(network.scorer())
                curve.report({"step": run.step, "loss": loss} | accuracy)
                if accuracy[metric] > run.best:
                    run.keep(accuracy[metric])
                    advance(0, f"best held-out {metric}@10 {run.best:.4f}")
                elif not paper and run.step - run.best_step >= max(settings.patience, run.best_step // 3):
                    break
            saved.offer(run.state)
    network.load_state_dict(run.best_state or run.result)
    return run.best_step or limit


class _Run:
    """A network with its optimiser's state, its running mean and its best state so far."""

    def __init__(self, network: Network, averaging: int = 1) -> None:
        self.network, self.step, self.best, self.best_step = network, 0, -1.0, 0
        self.best_state: dict[str, Tensor] = {}
        for name, value in network.named_parameters() if network.team.size > 1 else ():
            for part in network.shared(name, value.detach()):  # All start from the first member's.
                network.team.add_up(part.zero_() if network.team.rank else part)
        self._averaging = averaging
        self._means = {name: value.detach().clone() for name, value in network.named_parameters() if averaging > 1}
        self._moments = {
            name: (torch.zeros_like(value), torch.zeros_like(value), value.new_zeros(()))
            for name, value in network.named_parameters()
        }

    def take_step(self, settings: TrainingSettings) -> float:
        """One step of PyTorch's fused Adam. `torch.optim.Adam` would import the compiler, which takes seconds."""
        self.step += 1
        if not math.isfinite(loss := self.network.learn_together(self.step)):
            raise SettingError(f"Training diverged at step {self.step}. Lower `learning_rate` and try again.")
        options: dict[str, Any] = _ADAM | {"lr": settings.learning_rate, "weight_decay": settings.weight_decay}
        with torch.no_grad():
            for name, value in self.network.named_parameters():
                if value.grad is not None:
                    mean, square, count = self._moments[name]
                    adam([value], [value.grad], [mean], [square], [], [count], **options)
                    value.grad = None
                if self._means:
                    self._means[name].lerp_(value, 1 / min(self._averaging, self.step))
        return loss

    @property
    def result(self) -> dict[str, Tensor]:
        return self.network.state_dict() | self._means

    @contextmanager
    def averaged(self) -> Iterator[None]:
        def swap() -> None:
            for name, mean in self._means.items():
                value = self.network.get_parameter(name)
                value.data, self._means[name] = mean, value.data

        swap()
        yield
        swap()

    def keep(self, accuracy: float) -> None:
        self.best, self.best_step = accuracy, self.step
        self.best_state = {name: value.clone() for name, value in self.result.items()}

    def _tensors(self) -> dict[str, Tensor]:
        found = {f"now {name}": value for name, value in self.network.state_dict().items()}
        found |= {f"mean {name}": value for name, value in self._means.items()}
        found |= {f"best {name}": value for name, value in self.best_state.items()}
        return found | {f"adam {n} {name}": v for name, three in self._moments.items() for n, v in enumerate(three)}

    def state(self) -> checkpoint.State:
        values = {"step": self.step, "best": self.best, "best_step": self.best_step}
        tensors = self._tensors() | {"generator": self.network.generator.get_state()}
        arrays = {name: value.cpu().contiguous().numpy() for name, value in tensors.items()}
        return values | {"rng": self.network.rng.bit_generator.state}, arrays

    def restore(self, values: dict[str, Any], arrays: dict[str, Any]) -> None:
        if values["best_step"]:
            self.keep(values["best"])
        self.step, self.best_step = values["step"], values["best_step"]
        self.network.rng.bit_generator.state = values["rng"]
        self.network.generator.set_state(torch.as_tensor(arrays["generator"]))
        for name, value in self._tensors().items():
            value.copy_(torch.as_tensor(arrays[name]))
