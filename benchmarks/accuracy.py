"""Accuracy of models on data sets, over several seeds, each against the first model named.

    python benchmarks/accuracy.py --data steam steam-time --models egcf egcf+shuffled ease "ease recency=true"

It rehearses each protocol without its test rows, for choosing designs; `--test` is for a design that is frozen.
A model is a name, any of `+shuffled` (text), `+items` (Steam's titles) and `+unordered` (no bare orders),
and then settings.
"""

import argparse
import resource
import time
from dataclasses import replace
from functools import cache

import numpy as np

import data_sets
import egcf
from egcf.experiments.significance import paired_difference
from egcf.experiments.text_check import shuffled_text
from egcf.models import model_class


@cache
def run(data: str, model: str, seed: int, k: int, test: bool) -> tuple[dict[str, float], dict[tuple[int, str], float]]:
    """The metrics, and each user's nDCG."""
    head, *settings = model.split()
    name, *flags = head.split("+")
    if seed and name == "ease" and data in data_sets.PAPER:  # Nothing is random here, and the solves are slow.
        metrics, users = run(data, model, 0, k, test)
        return metrics, {(seed, user): value for (_, user), value in users.items()}
    split = (data_sets.load if test else data_sets.rehearsal)(data, seed)
    if "shuffled" in flags:
        split = replace(split, train=shuffled_text(split.train, seed))
    if "unordered" in flags:
        split = replace(split, train=split.train.take(split.train.text.filled))
    items = data_sets.path("reviews/steam_items.csv") if "items" in flags else None
    start = time.perf_counter()
    result = egcf.evaluate(model_class(name)(seed=seed, **dict(s.split("=") for s in settings)), split, k, items=items)
    by_user = dict(zip(((seed, user) for user in result.user_ids), result.per_user[f"ndcg@{k}"], strict=True))
    return result.metrics | {"seconds": time.perf_counter() - start}, by_user


def by_user(values: dict[tuple[int, str], float], shared: list[tuple[int, str]]) -> np.ndarray:
    """Each user's mean over the seeds, so that the bootstrap draws users and not runs."""
    _, user = np.unique([user for _, user in shared], return_inverse=True)
    return np.bincount(user, [values[key] for key in shared]) / np.bincount(user)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", nargs="+", default=["steam", "steam-time", "music", "music-time", *data_sets.PAPER])
    parser.add_argument("--models", nargs="+", default=["egcf"])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("-k", type=int, default=10)
    parser.add_argument("--test", action="store_true")
    options = parser.parse_args()
    print(
        "| Data | Model | Recall | nDCG | AR | First ÷ this | First − this, 95% interval | Seconds |\n"
        + "|---" * 8
        + "|"
    )
    for data in options.data:
        first: dict[tuple[int, str], float] = {}
        for model in options.models:
            runs = [run(data, model, seed, options.k, options.test) for seed in range(options.seeds)]
            mean = {name: np.mean([metrics[name] for metrics, _ in runs]) for name in runs[0][0]}
            values = {key: value for _, users in runs for key, value in users.items()}
            first = first or values
            shared = [key for key in values if key in first]
            ours, theirs = by_user(first, shared), by_user(values, shared)
            gap = paired_difference(ours, theirs)
            figures = " | ".join(f"{mean[f'{name}@{options.k}']:.4f}" for name in ("recall", "ndcg", "ar"))
            versus = (
                " | " if first is values else f"{ours.mean() / theirs.mean():.3f} | {gap.low:+.4f} to {gap.high:+.4f}"
            )
            print(f"| {data} | {model} | {figures} | {versus} | {mean['seconds']:.0f} |", flush=True)
    print(f"\nPeak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GiB")


if __name__ == "__main__":
    main()
