"""Accuracy against time."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from peers.tables import is_ours, label

_COLOURS = {"egcf": "#0072b2", "RecBole": "#d55e00", "PyG": "#009e73", "implicit": "#cc79a7", "Cornac": "#e69f00"}


def draw(curves: Any, lists: Any, path: Path) -> None:
    figure = Figure(figsize=(4.6 * (len(curves) + bool(lists)), 4.6), layout="constrained")
    panels = figure.subplots(1, len(curves) + bool(lists), squeeze=False)[0]
    for panel, (name, trials) in zip(panels, curves.items(), strict=False):
        drawn = []
        for trial in trials:
            colour, points = _COLOURS[trial["name"].split()[0]], trial["curve"]
            style = ("-", "--", ":")[drawn.count(colour) % 3]
            panel.plot(*([p[key] for p in points] for key in ("seconds", "ndcg")), style, c=colour, label=label(trial))
            panel.plot(trial["best"]["seconds"], trial["best"]["ndcg"], "o", c=colour, ms=4)
            drawn.append(colour)
        panel.set(title=f"LightGCN on {name.title()}", xlabel="Seconds of training", ylabel="Validation nDCG@10")
    figure.legend(handles=panels[0].get_legend_handles_labels()[0], frameon=False, loc="outside lower left", ncols=3)
    if lists:
        by_accuracy = sorted(lists, key=lambda result: -result["test"])
        for number, result in enumerate(by_accuracy, 1):
            place, colour = (result["seconds"], result["test"]), _COLOURS[result["name"].split()[0]]
            panels[-1].plot(*place, "o" if is_ours(result) else "s", c=colour, label=f"{number}  {result['name']}")
            panels[-1].annotate(str(number), place, xytext=(4, 3), textcoords="offset points", fontsize=8)
        panels[-1].set(title="Every model on Steam", xlabel="Seconds from file to lists", ylabel="Test nDCG@10")
        panels[-1].legend(frameon=False, fontsize=8, loc="center left", bbox_to_anchor=(1, 0.5))
    for panel in panels:
        panel.set_xscale("log")
        panel.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
        panel.xaxis.set_major_formatter("{x:g}")
        panel.xaxis.set_minor_formatter("")
        panel.grid(alpha=0.25)
        panel.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=130)
