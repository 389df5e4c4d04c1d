"""Several models and seeds under one protocol and one tuning budget."""

from __future__ import annotations

import json
import logging
import platform
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from egcf.errors import EgcfError, SettingError
from egcf.experiments.evaluation import Evaluation, Protocol
from egcf.experiments.jobs import LIBRARIES, job_name, work_folder
from egcf.experiments.outside import score_lists
from egcf.experiments.results import Comparison, Result, SweepPoint
from egcf.experiments.workers import isolated
from egcf.files import replacing
from egcf.models.base import Model
from egcf.reviews.fingerprint import fingerprint
from egcf.reviews.preparation import statistics
from egcf.reviews.reading import read_items
from egcf.reviews.reviews import Items
from egcf.reviews.splits import Split

_log = logging.getLogger("egcf")
Models = dict[str, Model[Any]]


def compare(
    models: Iterable[Model[Any]] | Mapping[str, Model[Any]],
    split: Split,
    k: int = 10,
    *,
    seeds: int = 1,
    trials: int | None = None,
    seconds: float | None = None,
    sweep: Mapping[str, Sequence[Any]] | None = None,
    sweep_models: Iterable[str] | None = None,
    lists: Mapping[str, Any] | None = None,
    items: Any = None,
    min_rating: float | None = None,
    mask_validation: bool = False,
    jobs: int = 1,
    work: str | Path | None = None,
) -> Comparison:
    """Tunes each model for so many `trials` or `seconds`, if any, and then evaluates it with so many `seeds`.

    `sweep` gives further values of settings, which are tried one at a time on each of `sweep_models` (by default,
    every model) that has the setting. `lists` are other tools' recommendations by name. Each run has a process of
    its own, `jobs` at a time, and one that fails costs only its model. With a `work` folder, a rerun skips
    whatever was done.
    """
    if min(seeds, jobs) < 1:
        raise SettingError("`seeds` and `jobs` must be at least 1.")
    named, protocol = _named(models), Protocol(split, k, min_rating, mask_validation)
    points = _sweep_points(named, sweep or {}, set(named if sweep_models is None else sweep_models))
    if twice := named.keys() & (lists or {}).keys():
        raise SettingError(f"{twice.pop()!r} names both a model and lists. Give the lists another name.")
    outside = [Result(name, [score_lists(name, source, protocol)]) for name, source in (lists or {}).items()]
    skipped = {name: f"{why}." for name, model in named.items() if (why := model.lacks(split.train))}
    named = {name: model for name, model in named.items() if name not in skipped}
    items = None if items is None else read_items(items)
    method = _method(protocol, items)
    method.update(seeds=seeds, trials=trials, tuning_seconds=seconds, jobs=jobs)
    with work_folder(work) as folder:
        runner = _Runner(protocol, items, method["data_hash"], folder, jobs)
        tunings = runner.tune(named, trials, seconds) if trials or seconds else {}
        named = {name: model for name, model in named.items() if name not in runner.failures}
        named |= {name: named[name].changed(**tuning.settings) for name, tuning in tunings.items()}
        points = {label: point for label, point in points.items() if point[0] in named}
        varied = {
            label: named[name] if getattr(named[name].settings, key) == value else named[name].changed(**{key: value})
            for label, (name, key, value) in points.items()
        }
        found = runner.evaluate(named | varied, seeds)
    found |= {name: replace(found[name], tuning=tuning.trials) for name, tuning in tunings.items() if name in found}
    sweeps = [SweepPoint(key, v, replace(found[at], name=name)) for at, (name, key, v) in points.items() if at in found]
    return Comparison(
        [found[name] for name in named if name in found] + outside, sweeps, runner.failures, skipped, method
    )


def _named(models: Iterable[Model[Any]] | Mapping[str, Model[Any]]) -> Models:
    """Models of one kind are told apart by the settings that they were given."""
    if isinstance(models, Mapping):
        return dict(models)
    models = list(models)
    kinds = Counter(model.name for model in models)
    given = [[f"{key}={value}" for key, value in model.given.items() if kinds[model.name] > 1] for model in models]
    named = {" ".join([model.name, *settings]): model for model, settings in zip(models, given, strict=True)}
    if len(named) < len(models):
        raise SettingError("A model is listed twice with the same settings.")
    return named


def _sweep_points(
    named: Models, sweep: Mapping[str, Sequence[Any]], chosen: set[str]
) -> dict[str, tuple[str, str, Any]]:
    """By label: the model's name, the setting and its value. A wrong one is refused before any work is done."""
    points = {}
    for key, values in sweep.items():
        owners = [name for name, model in named.items() if name in chosen and key in model.Settings.model_fields]
        if not owners:
            raise SettingError(f"None of the models has a setting {key!r} to sweep.")
        for name, given in ((name, given) for name in owners for given in values):
            value = getattr(named[name].changed(**{key: given}).settings, key)
            points[f"{name} at {key}={value}"] = name, key, value
    return points


def _method(protocol: Protocol, items: Items | None) -> dict[str, Any]:
    split = protocol.split
    parts = {"train": split.train, "validation": split.validation, "test": split.test}
    return {
        "data": Path(split.train.sources[0].name).name if split.train.sources else "reviews",
        "data_hash": fingerprint(*parts.values(), items),
        "statistics": statistics(*filter(None, parts.values())),
        "rows": {name: len(part) for name, part in parts.items() if part},
        "k": protocol.k,
        "min_rating": protocol.min_rating,
        "mask_validation": protocol.mask_validation,
        "versions": {"python": platform.python_version()} | {name: version(name) for name in LIBRARIES},
    }


@dataclass
class _Runner:
    protocol: Protocol
    items: Items | None
    data_hash: str
    folder: Path
    jobs: int
    failures: dict[str, str] = field(default_factory=dict)

    def tune(self, named: Models, trials: int | None, seconds: float | None) -> dict[str, Any]:
        from egcf.experiments.tuning import tune

        search = partial(tune, seconds=seconds, k=self.protocol.k, items=self.items, work=self.folder)
        calls = {
            name: partial(isolated, self.jobs, search, model, self.protocol.split, trials)
            for name, model in named.items()
            if model.search_space()
        }
        done = self._each(calls)
        self.failures |= {name: f"Tuning failed: {why}" for name, why in done.items() if isinstance(why, str)}
        return {name: outcome[0] for name, outcome in done.items() if name not in self.failures}

    def evaluate(self, named: Models, seeds: int) -> dict[str, Result]:
        """A run that two labels share, such as a sweep's point at the model's own value, is done once."""
        protocol, calls, jobs = self.protocol, dict[str, Any](), dict[str, list[str]]()
        for name, model in named.items():
            for run in (model.changed(seed=model.settings.seed + n) for n in range(seeds)):
                job = job_name(run, self.data_hash, protocol.k, protocol.min_rating, protocol.mask_validation)
                jobs.setdefault(name, []).append(job)
                calls.setdefault(job, partial(self._run, name, run, self.folder / f"{job}.json"))
        done, found = self._each(calls), {}
        for name, own in jobs.items():
            if why := next((done[job] for job in own if isinstance(done[job], str)), None):
                self.failures[name] = why
            else:
                found[name] = Result(name, [done[job][0] for job in own], max(done[job][1] for job in own))
        return found

    def _each(self, calls: dict[str, Any]) -> dict[str, Any]:
        """Each call's result, or as text why it has none."""

        def attempt(call: Any) -> Any:
            try:
                return call()
            except Exception as error:
                if not isinstance(error, EgcfError):
                    _log.exception("A run failed, and the others go on.")
                return str(error) if isinstance(error, EgcfError) else repr(error)

        with ThreadPoolExecutor(self.jobs) as pool:
            return dict(zip(calls, pool.map(attempt, calls.values()), strict=True))

    def _run(self, name: str, model: Model[Any], path: Path) -> tuple[Evaluation, float]:
        if not (earlier := path.exists()):
            result, peak = isolated(self.jobs, self.protocol.evaluate, model, self.items)
            with replacing(path) as draft:  # Without the ids: this folder is no place for personal data.
                draft.write_text(json.dumps([asdict(replace(result, user_ids=[])), peak], default=np.ndarray.tolist))
        saved, peak = json.loads(path.read_text())
        result = Evaluation(**saved | {"per_user": {key: np.array(v) for key, v in saved["per_user"].items()}})
        metric = f"ndcg@{self.protocol.k}"
        took = "from an earlier run" if earlier else f"in {sum(result.seconds.values()):.0f} s"
        _log.info("%s, seed %d: %s %.4f %s", name, model.settings.seed, metric, result.metrics[metric], took)
        return result, peak
