"""The commands that read an export and make a model of it."""

import time
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from egcf.cli import options as o
from egcf.cli.configuring import Configuring, ModelName
from egcf.errors import SettingError
from egcf.writing import choose_format, say, write_rows


def inspect(
    data: o.Data,
    *,
    items: o.Items = None,
    interactions: o.Interactions = None,
    set_aside: Annotated[
        Path | None, Option(help="Write the file, line and reason of all that was set aside.", metavar="FILE")
    ] = None,
    out: o.Writing,
    read: o.Reading,
) -> None:
    """Show how a file is read: columns, counts, time range and rows set aside."""
    from egcf.cli import summaries
    from egcf.reviews.catalogue import items_and_sources

    out.check(data, items, interactions)
    o.check_output(set_aside, data, items, interactions)
    reviews = read.reviews(data, interactions)
    catalogue = items_and_sources(read.source(items), read.item_col)[1] if items else []
    if set_aside:
        form = choose_format(None, set_aside, otherwise="csv")
        write_rows([summaries.set_aside([*reviews.sources, *catalogue])], form, set_aside)
    out.record(summaries.inspection(reviews, catalogue), summaries.describe_data(reviews, catalogue))


def fit(
    data: o.Data,
    output: Annotated[Path, Option("-o", "--output", help="Where to save the model.", metavar="MODEL")],
    *,
    items: o.Items = None,
    interactions: o.Interactions = None,
    no_text: Annotated[bool, Option("--no-text", help="Learn from the reviews, but store none of their text.")] = False,
    threads: o.Threads = None,
    model: ModelName = None,
    configure: Configuring,
    spread: o.Spreading,
    read: o.Reading,
) -> None:
    """Choose settings on held-out rows, then learn from all rows and save the model."""
    from egcf.cli.summaries import describe_fit
    from egcf.shop.model_file import ModelFile, save, without_erased

    start = time.perf_counter()
    o.check_output(output, data, items, configure.config, interactions)
    _check_is_model_or_new(output)
    chosen = configure.build(model)
    file = ModelFile(output)
    if spread.wanted:
        fitted = _on_workers(spread, chosen, file, read, data, items, interactions or [])
    else:
        reviews = without_erased(read.reported(data, interactions), output)
        fitted = chosen.fit(reviews, read.items(items), checkpoint=file.beside("checkpoint"))
    save(fitted.without_text() if no_text else fitted, output)
    file.remove_unfinished_fit()
    print(describe_fit(fitted), end="")
    print(f"Learned from all {len(fitted.reviews):,} rows in {time.perf_counter() - start:.1f} s, and saved {output}")


def _on_workers(
    spread: o.Spreading, model: Any, file: Any, read: o.Reading, data: list[str], items: Path | None, orders: list[Path]
) -> Any:
    from egcf.cli.summaries import describe_sources

    erased = file.kept_out()[0]
    try:
        with spread.connected() as cluster:
            return cluster.fit(
                model,
                read.source(data),
                read.items(items),
                interactions=read.source(orders),
                work=file.beside("work"),
                erased=erased,
                on_read=lambda sources: say(describe_sources(sources)),
                **read.columns,
            )
    finally:
        if file.kept_out()[0] != erased:  # The folder holds the reviews of someone who has been erased meanwhile.
            file.remove_unfinished_fit()


def _check_is_model_or_new(output: Path) -> None:
    from egcf.recommender.storage import looks_like_model

    if output.exists() and output.stat().st_size and not looks_like_model(output):
        raise SettingError(f"{output} exists and is not an egcf model. Give -o another name, or remove it.")


COMMANDS = [inspect, fit]
