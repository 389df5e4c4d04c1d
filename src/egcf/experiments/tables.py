"""A comparison's tables, and their CSV, Markdown and LaTeX."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from egcf.experiments.results import Comparison
from egcf.experiments.significance import margin
from egcf.files import make_folder, replacing
from egcf.writing import write_rows

_METRICS = {
    "accuracy": ("Recall", "nDCG", "AR", "Precision", "HitRate", "MRR"),
    "novelty": ("EPC", "EFD", "Gini", "Entropy", "Coverage"),
}
_SWEEP_NOTE = (
    "These are test figures, so choose no value by them. "
    "Likeness is the mean cosine, after the last hop, of two items that share a user."
)
_MARKS = (
    "The best is bold and the second underlined. A star marks a best that beats every other model in a paired "
    "t-test over users, at p ≤ 0.05 after Holm's correction over all pairs."
)
_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "±": r"$\pm$",
    "≤": r"$\le$",
}
_LATEX |= {"÷": r"$\div$", "–": "--", "<": r"$<$", ">": r"$>$", "|": r"$|$", "[": "{[}", "\n": " "} | {
    c: f"\\{c}" for c in "&%$#_{}"
}


@dataclass(frozen=True)
class Cell:
    """`place` is 1 for the best of its column and 2 for the second."""

    value: Any
    form: str = ".4f"
    place: int = 0
    star: bool = False

    @property
    def text(self) -> str:
        return (
            "" if self.value is None else self.value if isinstance(self.value, str) else format(self.value, self.form)
        )


@dataclass(frozen=True)
class Table:
    title: str
    note: str
    columns: dict[str, list[Cell]] = field(repr=False)

    @property
    def rows(self) -> list[tuple[Cell, ...]]:
        return list(zip(*self.columns.values(), strict=True))

    def markdown(self) -> str:
        def shown(cell: Cell) -> str:
            text = re.sub(r"[\\`*_\[\]<>|&]", r"\\\g<0>", cell.text).replace("\n", " ")
            return {1: "**{}**", 2: "<u>{}</u>"}.get(cell.place, "{}").format(text) + "\\*" * cell.star

        lines = [map(shown, map(Cell, self.columns)), ["---"] * len(self.columns), *(map(shown, r) for r in self.rows)]
        return "".join(f"| {' | '.join(line)} |\n" for line in lines) + f"\n{self.note}\n"

    def latex(self) -> str:
        """It needs the `booktabs` package."""

        def shown(cell: Cell) -> str:
            text = cell.text.translate(str.maketrans(_LATEX))
            return {1: r"\textbf{%s}", 2: r"\underline{%s}"}.get(cell.place, "%s") % text + "$^{*}$" * cell.star

        head, *body = (" & ".join(map(shown, row)) + r" \\" for row in [map(Cell, self.columns), *self.rows])
        lines = [
            *(r"\begin{table}", r"\centering", rf"\caption{{{shown(Cell(f'{self.title}. {self.note}'))}}}"),
            *(rf"\begin{{tabular}}{{l{'r' * (len(self.columns) - 1)}}}", r"\toprule", head, r"\midrule", *body),
            *(r"\bottomrule", r"\end{tabular}", r"\end{table}"),
        ]
        return "\n".join(lines) + "\n"


def tables_of(comparison: Comparison) -> dict[str, Table]:
    """By the name of their file."""
    return dict(_tables(comparison)) if comparison.results else {}


def _tables(comparison: Comparison) -> Iterator[tuple[str, Table]]:
    results, k = comparison.results, comparison.method["k"]
    names, ndcg = {"Model": [Cell(result.name) for result in results]}, f"ndcg@{k}"
    for kind, title in (("accuracy", "Accuracy"), ("novelty", "Novelty and diversity")):
        columns = {label: _metric(comparison, f"{label.lower()}@{k}") for label in _METRICS[kind]}
        yield kind, Table(f"{title} at {k}", _MARKS, names | columns)

    best = max(results, key=lambda result: result.metrics[ndcg]).name
    tests = {
        pair["b" if pair["a"] == best else "a"]: pair
        for pair in comparison.significance
        if pair["metric"] == ndcg and best in (pair["a"], pair["b"])
    }
    columns = {
        "nDCG": [Cell(result.metrics[ndcg]) for result in results],
        "± over users": [Cell(margin(result.per_user[ndcg])) for result in results],
        "± over seeds": [Cell(result.to_dict()["margin_over_seeds"][ndcg]) for result in results],
    }
    for label, key in (("t-test p", "t_p_holm"), ("Wilcoxon p", "wilcoxon_p_holm")):
        columns[label] = [Cell(tests.get(result.name, {}).get(key), ".2g") for result in results]
    note = f"± gives the 95% interval. Each p is against {best}, the best here, after Holm's correction over all pairs."
    yield "significance", Table(f"Intervals and significance of nDCG at {k}", note, names | columns)

    for kind, title, what in (
        ("user_activity", f"nDCG at {k} by user activity", "users"),
        ("item_popularity", f"Recall at {k} by item popularity", "test rows"),
    ):
        groups = zip(*(result.groups[kind] for result in results), strict=True)
        columns = {f"{g[0]['training_rows']} ({g[0]['count']:,})": _placed([r["value"] for r in g]) for g in groups}
        note = f"Columns give the training rows of the {kind.partition('_')[0]}, with the number of {what} in brackets."
        yield kind, Table(title, note, names | columns)

    columns = {
        "Seconds a run": [Cell(result.seconds, ".1f") for result in results],
        "Peak GiB": [Cell(result.peak_gib, ".2f") for result in results],
    }
    if any(result.tuning for result in results):
        columns["Tuning trials"] = [Cell(len(result.tuning), "d") for result in results]
        columns["Tuning seconds"] = [Cell(sum(t["seconds"] for t in result.tuning), ".0f") for result in results]
    note = "A run encodes, trains and ranks in a process of its own, whose memory includes the libraries and the data."
    yield "cost", Table("Time and memory", note, names | columns)

    for setting in dict.fromkeys(point.setting for point in comparison.sweeps):
        points = [point for point in comparison.sweeps if point.setting == setting]
        columns = {"Model": [Cell(at.result.name) for at in points], setting: [Cell(str(at.value)) for at in points]}
        for label in ("Recall", "nDCG", "EFD"):
            columns[label] = [Cell(at.result.metrics[f"{label.lower()}@{k}"]) for at in points]
        for branch in ("plain", "correcting"):
            last = [[row["neighbours"] for row in at.result.likeness if row["branch"] == branch][-1:] for at in points]
            if any(last):
                columns[f"Likeness, {branch}"] = [Cell(next(iter(value), None), ".3f") for value in last]
        yield f"sweep_{setting}", Table(f"Sweep over {setting}", _SWEEP_NOTE, columns)


def _metric(comparison: Comparison, metric: str) -> list[Cell]:
    form = {"coverage": ",.0f", "entropy": ".3f"}.get(metric.partition("@")[0], ".4f")
    cells = _placed([result.metrics[metric] for result in comparison.results])
    stars = [comparison.beats_all(result.name, metric) for result in comparison.results]
    return [Cell(cell.value, form, cell.place, star) for cell, star in zip(cells, stars, strict=True)]


def _placed(values: list[float]) -> list[Cell]:
    """A column in which all are equal has no best."""
    distinct = sorted(set(values), reverse=True)
    places = dict(zip(distinct, (1, 2), strict=False)) if len(distinct) > 1 else {}
    return [Cell(value, place=places.get(value, 0)) for value in values]


def save_tables(comparison: Comparison, folder: Path) -> None:
    make_folder(folder)
    for name, table in tables_of(comparison).items():
        save_table(table, folder / name)


def save_table(table: Table, stem: Path) -> None:
    values = {column: [cell.value for cell in cells] for column, cells in table.columns.items()}
    write_rows([values], "csv", stem.with_suffix(".csv"))
    for ending, text in ((".md", table.markdown()), (".tex", table.latex())):
        with replacing(stem.with_suffix(ending)) as draft:
            draft.write_text(text, "utf-8")
