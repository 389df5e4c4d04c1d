"""What the commands tell a person about data and a fit."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from egcf.writing import table

if TYPE_CHECKING:
    from egcf.recommender.recommender import Recommender
    from egcf.reviews.reviews import Reviews, Source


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
