"""Each part's saved results as Markdown."""

from collections.abc import Iterable, Iterator
from typing import Any

from peers.bench import Facts

_PUBLISHED_RECALL = 0.182


def _table(header: str, rows: Iterable[Iterable[object]]) -> str:
    columns = header.split(" | ")
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in (columns, ["---"] * len(columns), *rows)) + "\n"


def _ratio(theirs: float, ours: float) -> str:
    return f"{theirs / ours:.1f}×" if theirs >= ours else f"**{theirs / ours:.2f}×, a loss**"


def is_ours(result: Facts) -> bool:
    return result["name"].startswith("egcf")


def label(trial: Facts) -> str:
    rate = trial["settings"].get("learning_rate")
    return trial["name"] + (f", rate {rate}" if rate else "")


def tune(results: Any) -> Iterator[str]:
    rows = (
        (name, f"{chosen['validation']:.4f}", "its own search" if name.startswith("egcf") else chosen["settings"])
        for name, chosen in results.items()
    )
    yield _table("Model | Validation nDCG@10 on Steam | Chosen", rows)


def curves(results: Any) -> Iterator[str]:
    def row(name: str, trial: Facts) -> list[object]:
        best, ours = trial["best"], list(filter(is_ours, results[name]))
        cells = [name, label(trial), f"{best['ndcg']:.4f}", f"{best['seconds']:.1f}", f"{trial['peak_gib']:.2f}"]
        if is_ours(trial):
            return [*cells, "", "", ""]
        seconds = min((p["seconds"] for each in ours for p in each["curve"] if p["ndcg"] >= best["ndcg"]), default=None)
        if seconds is None:
            return [*cells, "**never, a loss**", "", ""]
        whole = _ratio(best["seconds"] + trial["start_up"], seconds + ours[0]["start_up"])
        return [*cells, f"{seconds:.2f}", _ratio(best["seconds"], seconds), whole]

    rows = (row(name, trial) for name, trials in results.items() for trial in trials)
    yield _table("Data | Model | Best nDCG@10 | At, s | Peak GiB | We reach it at, s | Sooner by | With start-up", rows)
    yield "The clock covers set-up, training and ranking for each check. Start-up is imports, reading and a first step."


def lists(results: Any) -> Iterator[str]:
    def rival(peer: Facts) -> list[str]:
        """The quickest of ours that is as accurate on the validation rows."""
        if is_ours(peer):
            return ["", "", ""]
        able = [each for each in filter(is_ours, results) if each["validation"] >= peer["validation"]]
        if not able:
            return ["**none, a loss**", "", ""]
        ours = min(able, key=lambda each: each["seconds"])
        gain = round(ours["test"] - peer["test"], 4)
        return [
            ours["name"],
            f"{gain:+.4f}" if gain >= 0 else f"**{gain:+.4f}, a loss**",
            _ratio(peer["seconds"], ours["seconds"]),
        ]

    rows = (
        [
            r["name"],
            f"{r['validation']:.4f}",
            f"{r['test']:.4f}",
            f"{r['seconds']:.2f}",
            f"{r['peak_gib']:.2f}",
            *rival(r),
        ]
        for r in results
    )
    yield _table(
        "Model | Validation nDCG@10 | Test | Seconds | Peak GiB | Our pick | Its gain on test | Faster by", rows
    )
    yield "A new process each, from Steam's training file to a file of everyone's lists, with settings already chosen."


def ranking(results: Any) -> Iterator[str]:
    kinds, rows = {"trained": "ALS", "unit": "ALS, items of equal length"}, []
    for implicit, recbole, ours in zip(
        *(results[name]["said"] for name in ("implicit", "recbole", "egcf")), strict=True
    ):
        for job, name, peer, check in (
            ("top_k", "Top 10, implicit", implicit, f"{ours['agreement']:.3%} of places agree"),
            ("evaluation", "Evaluation, RecBole", recbole, f"nDCG@10 {recbole['ndcg']:.4f} and {ours['ndcg']:.4f}"),
        ):
            times = f"{peer[job]:.2f}", f"{ours[job]:.2f}", _ratio(peer[job], ours[job])
            rows.append([name, kinds[ours["vectors"]], *times, check])
    yield _table("Job and peer | Vectors | Theirs, s | Ours, s | Faster by | Check", sorted(rows, reverse=True))
    yield "Items of equal length are our worst case, since none can be skipped for being short."


def gowalla(results: Any) -> Iterator[str]:
    ours, rows = results["ours"], []
    for peer in results["peers"]:
        epoch = peer["step_seconds"] * peer["steps_an_epoch"]
        step = f"{peer['step_seconds']:.2f} over {peer['steps_timed']}"
        rows.append(
            [
                peer["name"],
                step,
                peer["steps_an_epoch"],
                f"{epoch:.0f}",
                f"{peer['peak_gib']:.2f}",
                f"{ours['seconds'] / epoch:.1f}",
            ]
        )
    yield _table(
        "Peer | A step, s | Steps an epoch | An epoch, s, extrapolated | Peak GiB | Our run, in its epochs", rows
    )
    verdict = "reaches" if ours["recall"] >= _PUBLISHED_RECALL else "**falls short of**"
    yield (
        f"From file to lists, our `lightgcn` takes {ours['seconds']:.0f} s and {ours['peak_gib']:.2f} GiB. "
        f"Its test Recall@20 of {ours['recall']:.4f} {verdict} the published {_PUBLISHED_RECALL}."
    )
