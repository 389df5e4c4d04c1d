"""What the commands tell a person about data, a fit and an evaluation."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from egcf.cli.output import table

if TYPE_CHECKING:
    from egcf.experiments.evaluation import Evaluation
    from egcf.recommender.recommender import Recommender
    from egcf.reviews.reviews import Reviews, Source

_UNSCORED = {
    "low_rating": "are rated below --min-rating or not at all, and are left out",
    "new_user": "are by users without training rows, and are left out",
    "new_item": "are of items without training rows, and are left out",
    "also_in_training": "are also training rows, and count as misses",
}


def inspection(reviews: Reviews) -> dict[str, Any]:
    from collections import Counter
    from dataclasses import asdict

    import numpy as np

    times, ratings = (values[~np.isnan(values)] for values in (reviews.time, reviews.rating))
    return {
        "rows": sum(source.rows for source in reviews.sources),
        "interactions": len(reviews),
        "users": len(reviews.users),
        "items": len(reviews.items),
        "with_text": int(reviews.text.filled.sum()),
        "with_rating": len(ratings),
        "with_time": len(times),
        "returning_users": int((reviews.user_degree > 1).sum()),
        "columns": reviews.sources[0].columns,
        "time_range": [_iso(times.min()), _iso(times.max())] if len(times) else None,
        "rating_range": [float(ratings.min()), float(ratings.max())] if len(ratings) else None,
        "set_aside": dict(sum((Counter(source.set_aside) for source in reviews.sources), Counter())),
        "sources": [asdict(source) for source in reviews.sources],
    }


def _iso(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def describe_data(reviews: Reviews) -> str:
    found = inspection(reviews)
    lines = [line for source in reviews.sources for line in _source_lines(source)]
    lines += [
        ("interactions", f"{found['interactions']:,}"),
        ("users", f"{found['users']:,} ({found['returning_users']:,} with two rows or more)"),
        ("items", f"{found['items']:,}"),
        ("with text", f"{found['with_text']:,}"),
    ]
    for role in ("rating", "time"):
        span = " (from {} to {})".format(*found[f"{role}_range"]) if found[f"{role}_range"] else ""
        lines.append((f"with a {role}", f"{found[f'with_{role}']:,}{span}"))
    return table({"": [name for name, _ in lines], " ": [value for _, value in lines]}, header=False)


def _source_lines(source: Source) -> list[tuple[str, str]]:
    roles = [
        f"{role} = {names if isinstance(names, str) else ' + '.join(names)}"
        for role, names in source.columns.items()
        if names
    ]
    return [
        ("file", f"{source.name} ({source.rows:,} rows)"),
        ("  columns", ", ".join(roles)),
        *(("  set aside", f"{count:,}: {reason}") for reason, count in source.set_aside.items() if count),
        *(("  note", note) for note in source.notes),
    ]


def describe_fit(fitted: Recommender) -> str:
    if (found := fitted.held_out) is None:
        return ""
    rows = {
        "model": [fitted.model, "mostpop"],
        "recall@10": [found["model"]["recall"], found["mostpop"]["recall"]],
        "ndcg@10": [found["model"]["ndcg"], found["mostpop"]["ndcg"]],
    }
    where = f"{found['rows']} ({found['users']:,} users)"
    return f"Held-out accuracy on {where}, which also chose the settings:\n{table(rows)}\n"


def describe_evaluation(result: Evaluation) -> str:
    values = [f"{value:.4f}" if isinstance(value, float) else str(value) for value in result.metrics.values()]
    lines = [f"{result.users:,} users; " + ", ".join(f"{stage} {s:.1f} s" for stage, s in result.seconds.items())]
    lines += [
        f"{result.test_rows[reason]:,} of {result.test_rows['all']:,} test rows {fate}."
        for reason, fate in _UNSCORED.items()
        if result.test_rows[reason]
    ]
    if found := result.new_items:
        lines.append(
            f"On the {found['rows']:,} rows of items known only from the item file, recall is "
            f"{found['recall_among_new']:.4f} among those {found['items']:,} items "
            f"(chance: {found['chance_among_new']:.4f}) and {found['recall_among_all']:.4f} among all "
            f"(chance: {found['chance_among_all']:.4f})."
        )
    parts = [table({"metric": list(result.metrics), result.model: values}), "\n".join(lines) + "\n"]
    return "\n".join(parts if result.text_check is None else [*parts, _describe_text_check(result.text_check)])


def _describe_text_check(found: dict[str, Any]) -> str:
    metric, gains = next(iter(found["shuffled"])), [rival["gain"] for rival in found.values()]
    rows = {
        "text": list(found),
        metric: [rival[metric] for rival in found.values()],
        "gain from real text": [gain["mean"] for gain in gains],
        "95% interval": [f"{gain['low']:+.4f} to {gain['high']:+.4f}" for gain in gains],
    }
    if all(gain["low"] > 0 for gain in gains):
        return f"{table(rows)}What the reviews say helps.\n"
    if any(gain["high"] < 0 for gain in gains):
        return f"{table(rows)}What the reviews say does harm here.\n"
    return f"{table(rows)}These test rows cannot tell whether what the reviews say helps.\n"
