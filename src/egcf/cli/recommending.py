"""The commands that ask a saved model."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

import egcf
from egcf.cli import options as o
from egcf.errors import SettingError
from egcf.writing import say, table

if TYPE_CHECKING:
    from egcf.recommender.reasons import Explanation
    from egcf.recommender.recommender import Recommender
    from egcf.reviews.reviews import Reviews

History = Annotated[
    Path | None, Option(help="Reviews to score by, or one item id a line; nothing is kept.", metavar="FILE")
]


def _filter(meaning: str, metavar: str) -> Any:
    return Option(help=meaning, metavar=metavar, rich_help_panel="Which items")


@dataclass
class Filtering:
    """Which items a list may hold."""

    allow: Annotated[Path | None, _filter("Only these items: one id a line.", "FILE")] = None
    deny: Annotated[Path | None, _filter("Not these items: one id a line.", "FILE")] = None
    where: Annotated[list[str] | None, _filter("Only items with this value; repeatable.", "FIELD=VALUE")] = None
    one_per: Annotated[str | None, _filter("At most one item for each value of this field.", "FIELD")] = None
    items: Annotated[Path | None, _filter("Take titles and fields from this item file instead.", "FILE")] = None

    @property
    def files(self) -> tuple[Path | None, ...]:
        return self.allow, self.deny, self.items

    def load(self, model: Path, read: o.Reading) -> "Recommender":
        fitted = egcf.load(model, mapped=True)
        return fitted if self.items is None else fitted.with_items(read.items(self.items))

    def of(self, fitted: "Recommender", read: o.Reading) -> dict[str, Any]:
        from egcf.recommender.filtering import conditions

        where = conditions(self.where or [])
        lists = {name: _ids(fitted, path, read) for name, path in (("allow", self.allow), ("deny", self.deny)) if path}
        if where and len(fitted.item_filter.barred(None, None, where)) == len(fitted.reviews.items):
            say(f"No item has {' and '.join(self.where or [])}.")
        return lists | {"where": where, "one_per": self.one_per}


def recommend(
    model: o.SavedModel,
    *,
    user: Annotated[list[str] | None, Option(help="A user's id; repeatable.", metavar="ID")] = None,
    everyone: Annotated[bool, Option("--all", help="Every user that the model knows.")] = False,
    history: History = None,
    k: o.K = 10,
    reasons: Annotated[bool, Option("--reasons", help="Add the review that did most for each item.")] = False,
    include_seen: Annotated[bool, Option("--include-seen", help="Also list what the user already has.")] = False,
    diversity: Annotated[float, Option(help="From 0 to 1: prefer items unlike each other.", metavar="X")] = 0,
    out: o.Writing,
    threads: o.Threads = None,
    only: Filtering,
    spread: o.Spreading,
    read: o.Reading,
) -> None:
    """List the best items that a user has not reviewed. An unknown user gets popular ones."""
    if (user and everyone) or not (user or everyone or history):
        raise SettingError("Say whom to recommend for: give either --user ID or --all, or a --history FILE.")
    if spread.wanted and (history or not everyone):
        raise SettingError("Workers are for --all, without a --history. Leave out --workers and --cluster.")
    out.check(model, history, *only.files)
    fitted = only.load(model, read)
    fresh = _history(fitted, history, read)
    users = list(fitted.reviews.users) if everyone and fresh else user or None
    options: dict[str, Any] = {"include_seen": include_seen, "diversity": diversity, "reasons": reasons}
    options |= only.of(fitted, read)
    blocks = fitted.recommend_blocks(users, k, history=fresh, **options)
    for name in user or []:
        if not fitted.reviews_of(name, fresh):
            say(f"The model does not know the user {name!r}, who gets recently popular, well-rated items.")
    with spread.connected() as cluster:
        out.rows(cluster.recommend_blocks(model, k, only.items and fitted.items, **options) if cluster else blocks)


def similar(
    model: o.SavedModel,
    *,
    item: Annotated[list[str] | None, Option(help="An item's id; repeatable.", metavar="ID")] = None,
    everything: Annotated[bool, Option("--all", help="Every item that the model knows.")] = False,
    k: o.K = 10,
    out: o.Writing,
    threads: o.Threads = None,
    only: Filtering,
    read: o.Reading,
) -> None:
    """List the items most like an item."""
    if bool(item) == everything:
        raise SettingError("Say which items to find the like of: give either --item ID or --all.")
    out.check(model, *only.files)
    fitted = only.load(model, read)
    out.rows(fitted.similar_blocks(item or None, k, **only.of(fitted, read)))


def explain(
    model: o.SavedModel,
    *,
    user: Annotated[str | None, Option(help="The user's id.", metavar="ID")] = None,
    item: Annotated[str, Option(help="The item's id.", metavar="ID")],
    history: History = None,
    out: o.Writing,
    read: o.Reading,
) -> None:
    """Show the user's own reviews that produced an item's score, each with its share."""
    if user is None and history is None:
        raise SettingError("Say whose score to explain: give --user ID or --history FILE.")
    out.check(model, history)
    fitted = egcf.load(model, mapped=True)
    found = fitted.explain(user, item, history=_history(fitted, history, read))
    out.record(found.to_dict(), _describe(found, folded=not out.output and sys.stdout.isatty()))


def export(
    model: o.SavedModel,
    folder: Annotated[Path, Option("-o", "--output", help="The folder to write in.", metavar="DIR")],
    *,
    k: o.K = 10,
    form: Annotated[Literal["parquet", "csv"], Option("--format", help="Of every table.")] = "parquet",
    threads: o.Threads = None,
    only: Filtering,
    read: o.Reading,
) -> None:
    """Write every user's and every item's list, and the vectors, for other systems."""
    from egcf.recommender.exporting import earlier_files

    for path in earlier_files(folder):
        o.check_output(path, model, *only.files)
    fitted = only.load(model, read)
    written = fitted.export(folder, k, form, **only.of(fitted, read))
    print("".join(f"{path}\n" for path in written), end="")
    if not any(path.stem == "item_vectors" for path in written):
        say("This model scores without vectors, so none were written.")
    elif fitted.model == "egcf":
        say("The vectors are only the graph's part of the score, and rank clearly worse than the tables.")


def _ids(fitted: "Recommender", path: Path, read: o.Reading) -> list[str]:
    from egcf.reviews.reading import read_ids

    ids = read_ids(read.source(path))
    _report_unknown(fitted, ids, path)
    return ids


def _history(fitted: "Recommender", path: Path | None, read: o.Reading) -> "Reviews | None":
    if path is None:
        return None
    history = read.history(path)
    _report_unknown(fitted, history, path)
    return history


def _report_unknown(fitted: "Recommender", given: Any, path: Path) -> None:
    from egcf.recommender.asking import unknown_note

    if unknown := fitted.unknown_items(given):
        say(unknown_note(unknown, f"in {path}"))


def _describe(found: "Explanation", folded: bool) -> str:
    rows = [(r.contribution, str(r), ", ".join(r.words), r.quote) for r in found.reasons]
    rows += [(found.other, "Owed to no single review, such as popularity", "", "")]
    rows += [(found.score, f"The score of {found.title or found.item_id}", "", "")]
    parts, reasons, words, quotes = map(list, zip(*rows, strict=True))
    shares = [f"{part / abs(found.score):5.0%}" if found.score else "" for part in parts]
    columns = {"contribution": parts, "share": shares, "reason": reasons, "shared words": words, "quote": quotes}
    return table(columns, folded=folded)


COMMANDS = [recommend, similar, explain, export]
