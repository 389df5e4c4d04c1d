"""The paper's three experiments, and the study of the gate's strength that it left open."""

import logging
import tomllib
from pathlib import Path
from typing import Any

from egcf.errors import DataError, SettingError
from egcf.experiments.comparison import compare
from egcf.experiments.report import write_report
from egcf.experiments.results import Comparison
from egcf.experiments.tables import Cell, Table, save_table
from egcf.models import MODELS, model_class
from egcf.reviews.fingerprint import fingerprint
from egcf.reviews.reading import read_reviews
from egcf.reviews.splits import PARTS, Split

_SWEEP = {"hops": (1, 2, 3, 4), "gate_strength": (0, 0.5, 1)}
_OURS = ("report.html", "summary.csv", "summary.md", "summary.tex")
_NOTE = "Published figures are those of Anelli et al. (2022); its EGCF stands beside each of our three."


def rerun(folder: Path, output: Path, command: str, **options: Any) -> tuple[dict[str, Comparison], Table]:
    """Compares every model on each split in `folder`, and writes a report and tables to `output`.

    A split with exactly the rows of one of the paper's gets the settings in `paper.toml`, which `tune` chose on its
    validation rows, unless `options` give a budget to tune anew. Any other gets each model's defaults.
    """
    splits, comparisons, published = _splits(folder), {}, {}
    if output.exists() and not (output.is_dir() and {p.name for p in output.iterdir()} <= {*splits, *_OURS}):
        raise SettingError(f"{output} holds other things than these results. Give -o a new folder.")
    for name, split in splits.items():
        logging.getLogger("egcf").info("On %s:", name)
        rows = fingerprint(split.train, split.validation, split.test)
        entry = {known["rows"]: known for known in known_splits().values()}.get(rows, {})
        chosen = {} if options.get("trials") or options.get("seconds") else entry.get("settings", {})
        models = [model_class(model)(**chosen.get(model, {})) for model in MODELS]
        found = compare(models, split, sweep=_SWEEP, sweep_models=["egcf-paper"], **options)
        found.method.update(data=name, command=command)
        found.save_tables(output / name)
        comparisons[name], published[name] = found, entry.get("published_ndcg", {})
    summary = _summary(comparisons, published)
    save_table(summary, output / "summary")
    write_report(comparisons, output / "report.html", summary)
    return comparisons, summary


def known_splits() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))


def _splits(folder: Path) -> dict[str, Split]:
    """`folder` may also be one split itself."""
    found = {}
    for place in [folder, *sorted(folder.glob("*/"))]:
        files = [sorted(place.glob(f"{part}.*")) for part in PARTS]
        if any(len(paths) > 1 for paths in files):
            raise DataError(f"{place} has more than one file for a part. Keep one each of train, validation and test.")
        if files[0] and files[2]:
            train, validation, test = files
            parts = read_reviews(train[0]), read_reviews(validation[0]) if validation else None, read_reviews(test[0])
            found[place.resolve().name] = Split(*parts)
    if not found:
        raise DataError(f"Neither {folder} nor a folder in it has files named train and test. `egcf split` makes them.")
    return found


def _summary(comparisons: dict[str, Comparison], published: dict[str, dict[str, float]]) -> Table:
    ours = {name: {r.name: r.metrics["ndcg@10"] for r in found.results} for name, found in comparisons.items()}
    models = [model for model in MODELS if any(model in figures for figures in ours.values())]
    columns = {"Model": [Cell(model) for model in models]}
    for name, figures in ours.items():
        columns[name] = [Cell(figures.get(model)) for model in models]
        if published[name]:
            theirs = [published[name].get(model.partition("-")[0]) for model in models]
            shares = [figures[m] / p if p and m in figures else None for m, p in zip(models, theirs, strict=True)]
            columns[f"{name} ÷ published"] = [Cell(share, ".1%") for share in shares]
    return Table("Test nDCG at 10", _NOTE if any(published.values()) else "", columns)
