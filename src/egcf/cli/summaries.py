"""What the commands tell a person about data and a fit."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

import numpy as np

from egcf.reviews.reviews import Reviews, Source, summed
from egcf.writing import Block, table

if TYPE_CHECKING:
    from egcf.recommender.recommender import Recommender


_FILES_SHOWN = 6


def inspection(reviews: Reviews, catalogue: Sequence[Source] = ()) -> dict[str, Any]:
    """`catalogue` is how the item file was read."""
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
        "set_aside": summed(source.set_aside for source in reviews.sources),
        "unreadable": summed(source.unreadable for source in reviews.sources),
        "sources": [
            {name: value for name, value in vars(source).items() if name != "lines"}
            for source in (*reviews.sources, *catalogue)
        ],
    }


def set_aside(sources: Sequence[Source]) -> Block:
    rows = [
        (source.name, line, reason)
        for source in sources
        for line, reason in sorted((line, reason) for reason, lines in source.lines.items() for line in lines.tolist())
    ]
    file, line, reason = ([row[n] for row in rows] for n in range(3))
    return {"file": file, "line": np.array(line, np.int64), "reason": reason}


def _iso(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def describe_data(reviews: Reviews, catalogue: Sequence[Source] = ()) -> str:
    found, lines = inspection(reviews), _file_lines(reviews.sources, catalogue)
    lines += [
        ("interactions", f"{found['interactions']:,}"),
        ("users", f"{found['users']:,} ({found['returning_users']:,} with two rows or more)"),
        ("items", f"{found['items']:,}"),
        ("with text", f"{found['with_text']:,}"),
    ]
    for role in ("rating", "time"):
        span = " (from {} to {})".format(*found[f"{role}_range"]) if found[f"{role}_range"] else ""
        lines.append((f"with a {role}", f"{found[f'with_{role}']:,}{span}"))
    return _two_columns(lines)


def describe_sources(sources: Sequence[Source]) -> str:
    return _two_columns(_file_lines(sources))


def _two_columns(lines: list[tuple[str, str]]) -> str:
    return table({"": [name for name, _ in lines], " ": [value for _, value in lines]}, header=False)


def _file_lines(sources: Sequence[Source], catalogue: Sequence[Source] = ()) -> list[tuple[str, str]]:
    shown, others = sources[:_FILES_SHOWN], sources[_FILES_SHOWN:]
    lines = [line for source in (*shown, *catalogue) for line in _source_lines(source)]
    if others:
        lines.append(("more files", f"{len(others):,} ({sum(source.rows for source in others):,} rows)"))
        lines += _loss_lines(others)
    return lines


def _source_lines(source: Source) -> list[tuple[str, str]]:
    roles = [
        f"{role} = {names if isinstance(names, str) else ' + '.join(names)}"
        for role, names in source.columns.items()
        if names
    ]
    return [
        ("file", f"{source.name} ({source.rows:,} rows)"),
        ("  columns", ", ".join(roles)),
        *_loss_lines([source]),
        *(("  note", note) for note in source.notes),
    ]


def _loss_lines(sources: Sequence[Source]) -> list[tuple[str, str]]:
    aside, unreadable = summed(each.set_aside for each in sources), summed(each.unreadable for each in sources)
    lines = [("  set aside", f"{count:,}: {reason}") for reason, count in aside.items()]
    return lines + [("  unreadable", f"{count:,}: {role} (row kept)") for role, count in unreadable.items()]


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
