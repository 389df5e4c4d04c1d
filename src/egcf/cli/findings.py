"""What the commands tell a person about a split, an evaluation and a comparison."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from egcf.writing import table

if TYPE_CHECKING:
    from egcf.experiments.evaluation import Evaluation
    from egcf.experiments.results import Comparison
    from egcf.experiments.tables import Table

_UNSCORED = {
    "low_rating": "are rated below --min-rating or not at all, and are left out",
    "new_user": "are by users without training rows, and are left out",
    "new_item": "are of items without training rows, and are left out",
    "also_in_training": "are also training rows, and count as misses",
}
_PASSED_OVER = {
    "unknown_item": "listed items have no training rows, and were passed over",
    "already_had": "listed items were masked for their user, and were passed over",
    "repeated": "listed items were repeats, and were passed over",
    "users_without_list": "test users have no list, and score 0",
}
_STATISTICS = {"users": ",", "items": ",", "interactions": ",", "density": ".3%", "reviews_a_user": ".1f"}


def describe_statistics(counts: dict[str, float]) -> str:
    return ", ".join(f"{counts[name]:{form}} {name.replace('_', ' ')}" for name, form in _STATISTICS.items()) + "\n"


def describe_parts(parts: dict[str, dict[str, float]]) -> str:
    columns = {name: [format(counts[name], form) for counts in parts.values()] for name, form in _STATISTICS.items()}
    return table({"part": list(parts)} | {name.replace("_", " "): cells for name, cells in columns.items()})


def describe_table(found: Table) -> str:
    columns = {name: [cell.text + "*" * cell.star for cell in cells] for name, cells in found.columns.items()}
    return f"{found.title}\n{table(columns)}"


def describe_comparison(found: Comparison) -> str:
    from egcf.experiments.tables import tables_of

    shown = [part for name, part in tables_of(found).items() if name not in ("user_activity", "item_popularity")]
    note = "* beats every other model (paired t-test, p ≤ 0.05). Each p is against the best, after Holm's correction.\n"
    return "\n".join([*map(describe_table, shown), note]) if shown else ""


def describe_evaluation(result: Evaluation) -> str:
    values = [f"{value:.4f}" if isinstance(value, float) else str(value) for value in result.metrics.values()]
    lines = [", ".join([f"{result.users:,} users", *(f"{stage} {s:.1f} s" for stage, s in result.seconds.items())])]
    lines += [f"{count:,} {_PASSED_OVER[reason]}." for reason, count in (result.passed_over or {}).items() if count]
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
