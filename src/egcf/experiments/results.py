"""What a comparison found."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from egcf.experiments.evaluation import Evaluation
from egcf.experiments.significance import LEVEL, all_pairs, margin

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Result:
    """One model's `runs`, one a seed; the most memory that a run's process held; and the trials of its `tuning`."""

    name: str
    runs: list[Evaluation] = field(repr=False)
    peak_gib: float | None = None
    tuning: list[dict[str, Any]] = field(default_factory=list, repr=False)

    @cached_property
    def metrics(self) -> dict[str, float]:
        return _mean([run.metrics for run in self.runs])

    @cached_property
    def per_user(self) -> dict[str, np.ndarray]:
        """Each user's mean over the seeds, so that tests draw users and not runs."""
        return {name: np.mean([run.per_user[name] for run in self.runs], axis=0) for name in self.runs[0].per_user}

    @property
    def seconds(self) -> float | None:
        return sum(_mean([run.seconds for run in self.runs]).values()) or None

    def to_dict(self) -> dict[str, Any]:
        """As `Evaluation.to_dict`, with means over the seeds. A margin is half a 95% interval."""
        runs = self.runs
        return runs[0].to_dict() | {
            "model": self.name,
            "metrics": self.metrics,
            "margin_over_users": {name: margin(values) for name, values in self.per_user.items()},
            "margin_over_seeds": {name: margin(np.array([run.metrics[name] for run in runs])) for name in self.metrics},
            "seeds": [run.settings["seed"] for run in runs if run.settings],
            "seconds": _mean([run.seconds for run in runs]),
            "peak_gib": self.peak_gib,
            "groups": self.groups,
            "likeness": self.likeness,
            "trials": len(self.tuning),
        }

    @property
    def groups(self) -> dict[str, list[dict[str, Any]]]:
        return {kind: _mean_rows([run.groups[kind] for run in self.runs]) for kind in self.runs[0].groups}

    @property
    def likeness(self) -> list[dict[str, Any]]:
        return _mean_rows([run.likeness for run in self.runs if run.likeness])


def _mean(records: list[dict[str, Any]]) -> dict[str, Any]:
    """Labels, and numbers that never vary, stay as they are."""
    columns = {name: [record[name] for record in records] for name in records[0]}
    return {name: values[0] if len(set(values)) == 1 else float(np.mean(values)) for name, values in columns.items()}


def _mean_rows(tables: list[list[dict[str, Any]]]) -> list[dict[str, Any]]:
    return [_mean(list(rows)) for rows in zip(*tables, strict=True)]


@dataclass(frozen=True)
class SweepPoint:
    setting: str
    value: Any
    result: Result


@dataclass(frozen=True, repr=False)
class Comparison:
    """`failures` gives the reason for each model or point of a sweep without a result, and `skipped` for each
    model that the data lacks a column for. `method` has what is needed to repeat it.
    """

    results: list[Result]
    sweeps: list[SweepPoint]
    failures: dict[str, str]
    skipped: dict[str, str]
    method: dict[str, Any]

    def __repr__(self) -> str:
        return self.to_pandas().to_string(float_format="{:.4f}".format)

    @cached_property
    def significance(self) -> list[dict[str, Any]]:
        """Both tests for each pair of models and each metric that has a value a user."""
        return [
            {"metric": metric} | pair
            for metric in (self.results[0].per_user if self.results else ())
            for pair in all_pairs({result.name: result.per_user[metric] for result in self.results})
        ]

    def beats_all(self, name: str, metric: str) -> bool:
        """Whether the t-test, with Holm's correction, puts this model above every other."""
        pairs = [pair for pair in self.significance if pair["metric"] == metric and name in (pair["a"], pair["b"])]
        return bool(pairs) and all(
            pair["t_p_holm"] <= LEVEL and (pair["difference"] > 0) == (pair["a"] == name) for pair in pairs
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "results": [result.to_dict() for result in self.results],
            "significance": self.significance,
            "sweeps": [{"setting": at.setting, "value": at.value} | at.result.to_dict() for at in self.sweeps],
            "failures": self.failures,
            "skipped": self.skipped,
            "method": self.method,
        }

    def to_pandas(self) -> pd.DataFrame:
        """One row a model: each metric, the seconds of a run and its peak memory."""
        import pandas as pd

        rows = {r.name: r.metrics | {"seconds": r.seconds, "peak_gib": r.peak_gib} for r in self.results}
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("model")

    def report(self, path: str | Path) -> None:
        """Writes one HTML file that needs no other."""
        from egcf.experiments.report import write_report

        write_report({self.method["data"]: self}, Path(path))

    def save_tables(self, folder: str | Path) -> None:
        """Writes each table as CSV, Markdown and LaTeX."""
        from egcf.experiments.tables import save_tables

        save_tables(self, Path(folder))
