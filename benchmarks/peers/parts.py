"""The measurements. Each returns what is saved as its JSON."""

import sys
from statistics import median
from typing import Any

from peers import contenders as c
from peers.bench import Bench, Facts, data

_LIGHTGCNS = c.RECBOLE_LIGHTGCN, c.PYG_LIGHTGCN
_LONG_RUN = 10  # Seconds, beyond which a run is not repeated.


def tune(bench: Bench) -> Any:
    """Chooses each model's settings on Steam's validation rows. Nothing is timed, so the machine may be busy."""
    chosen = {who.name: _chosen(bench.trials(who, "steam")) for who in c.TUNED_PEERS}
    for who in c.OURS:
        (said,) = bench.run(who, "steam", "lists")["said"]
        chosen[who.name] = said | {"validation": data("steam").score("validation")["ndcg"]}
    return chosen


def _chosen(trials: list[Facts]) -> Facts:
    trial = max(trials, key=lambda each: each["best"]["ndcg"])
    return {"settings": trial["settings"] | {"epochs": trial["best"]["epochs"]}, "validation": trial["best"]["ndcg"]}


def curves(bench: Bench) -> Any:
    """Validation accuracy against time for the three LightGCNs, on Baby and Steam."""
    return {
        name: [trial for who in (c.LIGHTGCN, *_LIGHTGCNS) for trial in bench.trials(who, name, warm_up=True)]
        for name in ("baby", "steam")
    }


def gowalla(bench: Bench) -> Any:
    """Our whole LightGCN run on Gowalla, against a peer's epoch, which is extrapolated from timed steps."""
    epochs = [
        {"name": who.name, "peak_gib": run["peak_gib"]} | run["said"][0]
        for who in _LIGHTGCNS
        for run in [bench.run(who, "gowalla", "steps", grid=who.grid[:1], every=1 if bench.quick else 6)]
    ]
    run = bench.run(c.GOWALLA_LIGHTGCN, "gowalla", "lists", k=20)
    (said,) = run.pop("said")
    return {"peers": epochs, "ours": run | said | data("gowalla").score("test", 20)}


def lists(bench: Bench) -> Any:
    """Every model from Steam's file to everyone's lists, in a new process, with what `tune` and `curves` chose."""
    chosen, trials = bench.load("tune"), bench.load("curves")
    if not (chosen and trials):
        sys.exit("Run the parts `tune` and `curves` first: they choose the settings that `lists` times.")
    chosen |= {who.name: _chosen([each for each in trials["steam"] if each["name"] == who.name]) for who in _LIGHTGCNS}
    everyone = [*c.OURS, *c.TUNED_PEERS, *_LIGHTGCNS]
    runs: dict[str, list[Facts]] = {who.name: [] for who in everyone}
    for _ in range(bench.repeats):  # They take turns, so that a slow spell of the machine falls on all.
        for who in everyone:
            if all(run["seconds"] < _LONG_RUN for run in runs[who.name]):
                run = bench.run(who, "steam", "lists", grid=[chosen[who.name]["settings"]])
                runs[who.name].append(run | {"test": data("steam").score("test")["ndcg"]})
    return [
        {"name": name, "runs": len(done)}
        | chosen[name]
        | {key: median(run[key] for run in done) for key in ("seconds", "peak_gib", "test")}
        for name, done in runs.items()
    ]


def ranking(bench: Bench) -> Any:
    """Top-10 lists and full-ranking evaluation for all Gowalla users, from the same 64-wide ALS vectors."""
    als = {"grid": c.grid(factors=64, regularization=10, alpha=10), "every": 1 if bench.quick else 15}
    return {
        "implicit": bench.run(c.ALS, "gowalla", "rank", **als),
        "recbole": bench.run(c.Contender("RecBole", "recbole", "BPR", []), "gowalla", "rank"),
        "egcf": bench.run(c.Contender("egcf", "egcf", "vectors", []), "gowalla", "rank"),
    }


PARTS = {part.__name__: part for part in (tune, curves, lists, ranking, gowalla)}
