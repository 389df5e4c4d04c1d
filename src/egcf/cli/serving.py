"""The commands that keep a model in service."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from egcf.cli import options as o
from egcf.extras import extra
from egcf.threads import thread_limit
from egcf.writing import say

if TYPE_CHECKING:
    from egcf.recommender.recommender import Recommender


def _ids(meaning: str) -> Any:
    return Option(help=f"{meaning}: one id a line.", metavar="FILE")


def update(
    model: o.SavedModel,
    data: Annotated[list[str] | None, Argument(help=o.DATA_HELP, metavar="[DATA]...")] = None,
    *,
    items: o.Items = None,
    retire: Annotated[Path | None, _ids("Items to list no more")] = None,
    restore: Annotated[Path | None, _ids("Retired items to list again")] = None,
    erase: Annotated[Path | None, _ids("Users to erase for good")] = None,
    threads: o.Threads = None,
    read: o.Reading,
) -> None:
    """Take new reviews, and those posted to the service, into a model without a full fit."""
    from egcf.reviews.reading import read_ids
    from egcf.shop.model_file import ModelFile

    retired, restored, erased = (
        read_ids(read.source(path), role) if path else []
        for path, role in ((retire, "item"), (restore, "item"), (erase, "user"))
    )
    reviews = read.reviews(data) if data else None
    file = ModelFile(model, on_wait=lambda: say(f"Waiting for another change to {model} to end."))
    done = file.update(reviews, items=read.items(items), retire=retired, restore=restored, erase=erased)
    if unknown := len(done.after.reviews.items.lacks(retired)):
        say(f"The model does not know {unknown:,} of the {len(retired):,} items in {retire}.")
    if unknown := len(done.before.reviews.users.lacks(erased)):
        say(f"The model did not hold {unknown:,} of the {len(erased):,} users in {erase}. They are kept out too.")
    if done.posted:
        print(f"Took in {done.posted:,} posted review{'s' * (done.posted > 1)}.")
    if done.after is done.before:
        print(f"{model} was already up to date.")
        return
    before = _counts(done.before)
    counts = (f"{count:,} {name} ({count - before[name]:+,})" for name, count in _counts(done.after).items())
    print(f"Saved {model}: {', '.join(counts)}")


def _counts(model: "Recommender") -> dict[str, int]:
    reviews = model.reviews
    sizes = len(reviews), len(reviews.users), len(reviews.items), len(model.retired), len(model.erased)
    return dict(zip(("rows", "users", "items", "retired", "erased"), sizes, strict=True))


def serve(
    model: o.SavedModel,
    *,
    host: Annotated[str, Option(help="Any but a loopback address needs EGCF_API_KEY.", metavar="H")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes a free one.", metavar="P")] = 8000,
    workers: Annotated[int, Option(min=1, max=256, help="Processes, each with the whole model.", metavar="N")] = 1,
    items: Annotated[Path | None, Option(help="Titles and fields, read again on change.", metavar="FILE")] = None,
    item_col: Annotated[str | None, Option(help="The item file's id column.", metavar="NAME")] = None,
    cache: Annotated[int, Option(min=0, help="Megabytes of users' lists that a worker keeps.", metavar="MB")] = 64,
) -> None:
    """Answer over HTTP, with a web page at /. A new model file is swapped in as soon as it is saved."""
    # More threads would spin on the cores that requests and other workers need.
    os.environ.update(thread_limit(1) | os.environ)
    with extra("serve", "`egcf serve`"):
        from egcf.server import running
    from egcf.server.live import Files

    running.serve(Files(model, items, item_col, cache * 2**20), host, port, workers)


COMMANDS = [update, serve]
