"""Searching a model's settings on validation rows, with Optuna's TPE. Test rows are never seen here."""

from __future__ import annotations

import json
import logging
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args

import numpy as np
from filelock import FileLock

from egcf.errors import DataError, EgcfError, SettingError
from egcf.experiments.jobs import job_name, work_folder
from egcf.extras import extra
from egcf.models.base import Model, Task
from egcf.reviews.fingerprint import fingerprint
from egcf.reviews.reading import read_items
from egcf.reviews.splits import Split, hold_out
from egcf.training.curve import Point, watching

with extra("tune", "Tuning"):
    import optuna
    from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
    from optuna.trial import TrialState

DEFAULT_TRIALS = 20
_RANDOM_TRIALS = 4
_log = logging.getLogger("egcf")


@dataclass(frozen=True)
class Tuning:
    """`settings` are those given and the best found, whose validation `metric` was `score`."""

    model: str
    metric: str
    score: float
    settings: dict[str, Any]
    trials: list[dict[str, Any]] = field(repr=False)

    def to_toml(self) -> str:
        """For `--config`."""
        lines = [f"{name} = {_toml(value)}" for name, value in self.settings.items() if value is not None]
        note = f"# The best of {len(self.trials)} trials: validation {self.metric} {self.score:.4f}"
        return "\n".join([note, f"[{json.dumps(self.model)}]", *lines, ""])


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{name} = {_toml(part)}" for name, part in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)


def tune(
    model: Model[Any],
    split: Split,
    trials: int | None = None,
    *,
    seconds: float | None = None,
    k: int = 10,
    items: Any = None,
    work: str | Path | None = None,
) -> Tuning:
    """Tries values for the settings that `model` was not given, until so many `trials` or `seconds` are spent.

    The first trial is the model as it is. With a `work` folder, the same call goes on where an earlier one
    stopped, and a larger budget adds to it.
    """
    trials = DEFAULT_TRIALS if trials is None and seconds is None else trials
    if (trials is not None and trials < 1) or (seconds is not None and seconds <= 0):
        raise SettingError("Tuning needs at least one trial, and more than 0 seconds.")
    task = _task(model, split, None if items is None else read_items(items))
    search = _Search(model, task, "recall" if getattr(model.settings, "schedule", "") == "paper" else "ndcg", k)
    name = job_name(model, search.space, k, fingerprint(split.train, split.validation, task.items))
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    with work_folder(work) as folder, FileLock(folder / f"{name}.lock"):
        storage = optuna.storages.RDBStorage(f"sqlite:///{folder / name}.sqlite")
        study = optuna.create_study(storage=storage, study_name=name, direction="maximize", load_if_exists=True)
        done = [trial.user_attrs for trial in study.trials][:trials]
        while len(done) < ((trials or np.inf) if search.space else 1):
            if seconds and sum(trial["seconds"] for trial in done) >= seconds:
                break
            done.append(search.run_trial(study, len(done)))
            _log.info("%s, trial %d: %s", model.name, len(done), _told(done[-1], f"{search.metric}@{k}"))
        storage.engine.dispose()
    if not (complete := [trial for trial in done if trial["state"] == "complete"]):
        raise SettingError(f"Every trial of {model.name} failed. The first: {done[0]['error']}")
    best = max(complete, key=lambda trial: trial["score"])
    given = model.settings.model_dump(include=set(model.given))
    return Tuning(model.name, f"{search.metric}@{k}", best["score"], given | best["settings"], done)


def _task(model: Model[Any], split: Split, items: Any) -> Task:
    train, validation = split.train.trimmed(), split.validation
    model.check(train, items)
    if validation is None and (parts := hold_out(train, model.settings.seed)):
        train, validation, _ = parts
    if (task := model.task(train, items, validation)).held_out is None:
        raise DataError("Tuning needs validation rows whose users and items also have training rows; there are none.")
    return task


def _told(trial: dict[str, Any], metric: str) -> str:
    outcome = f"{metric} {trial['score']:.4f}" if trial["state"] == "complete" else trial["error"] or trial["state"]
    values = " ".join(f"{name}={value}" for name, value in trial["settings"].items())
    return f"{outcome} in {trial['seconds']:.0f} s  {values}"


class _Search:
    """Optuna picks a place in each setting's list of values. A real number may lie between two of them."""

    def __init__(self, model: Model[Any], task: Task, metric: str, k: int) -> None:
        self.model, self.task, self.metric, self.k, self.space = model, task, metric, k, model.search_space()
        self.places = {name: self._places(name, values) for name, values in self.space.items()}

    def _places(self, name: str, values: list[Any]) -> BaseDistribution:
        kind = self.model.Settings.model_fields[name].annotation
        if float in (kind, *get_args(kind)):
            return FloatDistribution(0, len(values) - 1)
        if int in (kind, *get_args(kind)):
            return IntDistribution(0, len(values) - 1)
        return CategoricalDistribution(range(len(values)))

    def _value(self, name: str, place: float) -> Any:
        if not isinstance(self.places[name], FloatDistribution):
            return self.space[name][int(place)]
        (low, *_, high), share = self.space[name][int(place) :][:2] * 2, place % 1
        return float(f"{low * (high / low) ** share if low > 0 else low + (high - low) * share:.3g}")

    def _place(self, name: str, value: Any) -> float:
        values = self.space[name]
        if isinstance(self.places[name], CategoricalDistribution):
            return values.index(value) if value in values else 0
        place = float(np.interp(value, values, range(len(values))))
        return place if isinstance(self.places[name], FloatDistribution) else round(place)

    def run_trial(self, study: optuna.Study, number: int) -> dict[str, Any]:
        """Runs in a copy of the study, with a seed of its own, so a kill changes nothing that follows."""
        seed = (self.model.settings.seed * 10_000 + number) % 2**32
        copy = optuna.create_study(
            direction="maximize",
            sampler=optuna.samplers.TPESampler(n_startup_trials=_RANDOM_TRIALS, seed=seed),
            pruner=optuna.pruners.MedianPruner(n_startup_trials=2, n_warmup_steps=3),
        )
        copy.add_trials(study.trials)
        trial, start, curve = copy.ask(self.places if number else None), time.perf_counter(), []
        values = {name: self._value(name, place) for name, place in trial.params.items()}

        def watch(point: Point) -> None:
            curve.append(point[self.metric])
            trial.report(max(curve), len(curve) - 1)
            if trial.should_prune():
                raise optuna.TrialPruned

        state, score, error = TrialState.COMPLETE, None, None
        try:
            model = self.model.changed(**values)
            with watching(watch):
                scorer, settings = model.learn(self.task, model.settings)
            assert self.task.held_out
            score = self.task.held_out.accuracy(scorer, self.k)[self.metric]
            values = {name: getattr(settings, name) for name in self.space}
        except optuna.TrialPruned:
            state = TrialState.PRUNED
        except EgcfError as failure:
            state, error = TrialState.FAIL, str(failure)
        found = {"state": state.name.lower(), "score": score, "error": error, "settings": values}
        found["seconds"] = time.perf_counter() - start
        # Only now is it known where the first trial's own search for values ended.
        params = trial.params or {name: self._place(name, value) for name, value in values.items()}
        study.add_trial(
            optuna.create_trial(
                state=state,
                value=score,
                params=params,
                distributions={name: self.places[name] for name in params},
                user_attrs=found,
                intermediate_values=dict(enumerate(np.maximum.accumulate(curve).tolist())),
            )
        )
        return found
