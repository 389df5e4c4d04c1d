"""The commands that read an export and make a model of it."""

import time
from pathlib import Path
from typing import Annotated

from typer import Option

from egcf.cli import options as o
from egcf.cli import summaries
from egcf.errors import SettingError
from egcf.writing import say


def inspect(data: o.Data, *, interactions: o.Interactions = None, out: o.Writing, read: o.Reading) -> None:
    """Show how a file is read: columns, counts, time range and rows set aside."""
    out.check(data, interactions)
    reviews = read.reviews(data, interactions)
    out.record(summaries.inspection(reviews), summaries.describe_data(reviews))


def fit(
    data: o.Data,
    output: Annotated[Path, Option("-o", "--output", help="Where to save the model.", metavar="MODEL")],
    *,
    items: o.Items = None,
    interactions: o.Interactions = None,
    threads: o.Threads = None,
    model: o.ModelName = "egcf",
    configure: o.Configuring,
    read: o.Reading,
) -> None:
    """Choose settings on held-out rows, then learn from all rows and save the model."""
    start = time.perf_counter()
    o.check_output(output, data, items, configure.config, interactions)
    _check_is_model_or_new(output)
    chosen = configure.build(model)
    reviews = read.reviews(data, interactions)
    say(summaries.describe_data(reviews))
    fitted = chosen.fit(reviews, read.items(items))
    fitted.save(output)
    print(summaries.describe_fit(fitted), end="")
    print(f"Learned from all {len(reviews):,} rows in {time.perf_counter() - start:.1f} s, and saved {output}")


def _check_is_model_or_new(output: Path) -> None:
    from egcf.recommender.storage import looks_like_model

    if output.exists() and output.stat().st_size and not looks_like_model(output):
        raise SettingError(f"{output} exists and is not an egcf model. Give -o another name, or remove it.")


COMMANDS = [inspect, fit]
