"""A comparison's plots, as SVG."""

from collections.abc import Iterator
from io import BytesIO
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from egcf.experiments.results import Comparison, SweepPoint
from egcf.experiments.significance import margin

_STYLE: Any = {
    "font.size": 9,
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.25,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
    "svg.hashsalt": "egcf",
}
_MARKERS = "osD^vP*X"
Looks = dict[str, dict[str, Any]]


def plots_of(comparison: Comparison) -> dict[str, bytes]:
    """By caption. A model looks the same in all of them."""
    names = dict.fromkeys(result.name for result in [*comparison.results, *(at.result for at in comparison.sweeps)])
    looks = {name: {"color": f"C{n % 10}", "marker": _MARKERS[n % len(_MARKERS)]} for n, name in enumerate(names)}
    with mpl.rc_context(_STYLE):
        return {caption: _svg(figure) for caption, figure in _figures(comparison, looks)}


def _figures(comparison: Comparison, looks: Looks) -> Iterator[tuple[str, Figure]]:
    k = comparison.method["k"]
    if timed := [result for result in comparison.results if result.seconds]:
        figure, [axes] = _panels(1)
        for result in timed:
            point = result.seconds or 0, result.metrics[f"ndcg@{k}"]
            axes.plot(*point, linestyle="", markersize=8, label=result.name, **looks[result.name])
        _log_seconds(axes, f"test nDCG@{k}")
        yield "Accuracy against time. Up and to the left is better.", _with_legend(figure)
    if trained := [result for result in comparison.results if result.runs[0].curve]:
        figure, (by_step, by_time) = _panels(2)
        for result in trained:
            curve = result.runs[0].curve
            for axes, x in ((by_step, "step"), (by_time, "seconds")):
                line = [point[x] for point in curve], [point["ndcg"] for point in curve]
                axes.plot(*line, markersize=3, linewidth=1.2, label=result.name, **looks[result.name])
        by_step.set(xlabel="step", ylabel="validation nDCG@10")
        _log_seconds(by_time, "")
        yield "Learning curves of the first seed. That of egcf is its graph branches alone.", _with_legend(figure)
    for setting in dict.fromkeys(point.setting for point in comparison.sweeps):
        points = [point for point in comparison.sweeps if point.setting == setting]
        yield f"Recall and novelty against {setting}, with 95% intervals over users.", _sweep(points, k, looks)
        if setting == "hops" and (
            deep := {at.result.name: at.result for at in sorted(points, key=lambda at: at.value)}
        ):
            figure, panels = _panels(2)
            for axes, (key, label) in zip(
                panels, (("neighbours", "share a user"), ("all", "are any two")), strict=True
            ):
                for name, result in deep.items():
                    for branch in dict.fromkeys(row["branch"] for row in result.likeness):
                        values = [row[key] for row in result.likeness if row["branch"] == branch]
                        dashes = "-" if branch == "plain" else "--"
                        axes.plot(values, linestyle=dashes, label=f"{name}, {branch}", **looks[name])
                axes.set(xlabel="hop", ylabel=f"mean cosine of items that {label}")
                axes.locator_params("x", integer=True)
            if panels[0].lines:
                yield "How alike item vectors become, in the deepest model. 1 is fully smoothed.", _with_legend(figure)


def _sweep(points: list[SweepPoint], k: int, looks: Looks) -> Figure:
    figure, panels = _panels(2)
    for axes, (metric, label) in zip(panels, (("recall", "Recall"), ("efd", "EFD")), strict=True):
        for name in dict.fromkeys(at.result.name for at in points):
            own = [at for at in points if at.result.name == name]
            values = [at.result.per_user[f"{metric}@{k}"] for at in own]
            line = [str(at.value) for at in own], [each.mean() for each in values]
            axes.errorbar(*line, [margin(each) or 0 for each in values], capsize=3, label=name, **looks[name])
        axes.set(xlabel=points[0].setting, ylabel=f"test {label}@{k}")
    return _with_legend(figure)


def _panels(count: int) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(9.5, 3.6))
    return figure, [figure.add_subplot(1, count, n + 1) for n in range(count)]


def _log_seconds(axes: Axes, label: str) -> None:
    axes.set(xscale="log", xlabel="seconds", ylabel=label)
    axes.xaxis.set_major_locator(mpl.ticker.LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axes.minorticks_off()


def _with_legend(figure: Figure) -> Figure:
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right upper")
    return figure


def _svg(figure: Figure) -> bytes:
    figure.savefig(file := BytesIO(), format="svg", metadata={"Date": None, "Creator": None})
    return file.getvalue()
