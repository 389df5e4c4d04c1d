"""The commands. Each imports what it needs when it runs, so `--help` and `recommend` start quickly."""

import sys
import time
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, Typer

import egcf
from egcf.cli import options as o
from egcf.cli import summaries
from egcf.cli.output import choose_format, say, write_record, write_rows
from egcf.errors import EgcfError, SettingError

app = Typer(
    help="A recommender that reads customer reviews.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.command()
def inspect(
    data: o.Data,
    interactions: o.Interactions = None,
    output: o.Output = None,
    form: o.Format = None,
    user_col: o.UserCol = None,
    item_col: o.ItemCol = None,
    text_col: o.TextCol = None,
    rating_col: o.RatingCol = None,
    time_col: o.TimeCol = None,
    vector_col: o.VectorCol = None,
) -> None:
    """Show how a file is read: columns, counts, time range and rows set aside."""
    o.check_output(output, [data, *(interactions or [])])
    reviews = egcf.read_reviews(data, interactions=interactions or (), **o.columns(locals()))
    write_record(summaries.inspection(reviews), summaries.describe_data(reviews), choose_format(form, output), output)


@app.command()
def fit(
    data: o.Data,
    output: Annotated[Path, Option("-o", "--output", help="Where to save the model.", metavar="MODEL")],
    items: o.Items = None,
    interactions: o.Interactions = None,
    threads: o.Threads = None,
    model: o.ModelName = "egcf",
    encoder: o.Encoder = None,
    config: o.Config = None,
    assignments: o.Set = None,
    seed: o.Seed = None,
    device: o.Device = None,
    user_col: o.UserCol = None,
    item_col: o.ItemCol = None,
    text_col: o.TextCol = None,
    rating_col: o.RatingCol = None,
    time_col: o.TimeCol = None,
    vector_col: o.VectorCol = None,
) -> None:
    """Choose settings on held-out rows, then learn from all rows and save the model."""
    start = time.perf_counter()
    o.check_output(output, [data, items, config, *(interactions or [])])
    o.check_is_model_or_new(output)
    chosen = o.build_model(model, config, assignments, encoder=encoder, seed=seed, device=device)
    reviews = egcf.read_reviews(data, interactions=interactions or (), **o.columns(locals()))
    say(summaries.describe_data(reviews))
    fitted = chosen.fit(reviews, items and egcf.read_items(items, item_col=item_col))
    fitted.save(output)
    print(summaries.describe_fit(fitted), end="")
    print(f"Learned from all {len(reviews):,} rows in {time.perf_counter() - start:.1f} s, and saved {output}")


@app.command()
def recommend(
    model: Annotated[Path, Argument(help="A model that `fit` saved.", metavar="MODEL")],
    user: Annotated[list[str] | None, Option(help="A user's id; repeatable.", metavar="ID")] = None,
    everyone: Annotated[bool, Option("--all", help="Every user that the model knows.")] = False,
    k: o.K = 10,
    output: o.Output = None,
    form: o.Format = None,
    threads: o.Threads = None,
) -> None:
    """List the best items that a user has not reviewed. An unknown user gets popular ones."""
    if bool(user) == everyone:
        raise SettingError("Say whom to recommend for: give either --user ID or --all.")
    o.check_output(output, [model])
    fitted = egcf.load(model)
    for name, index in zip(user or [], fitted.reviews.users.find(user or []), strict=True):
        if index < 0:
            say(f"The model does not know the user {name!r}, who gets recently popular, well-rated items.")
    write_rows(fitted.recommend_blocks(user or None, k), choose_format(form, output), output)


def _part(meaning: str) -> object:
    return Option(help=meaning, metavar="FILE", rich_help_panel="Given files, in place of DATA")


@app.command()
def evaluate(
    data: Annotated[Path | None, Argument(help="Reviews to split.", metavar="[DATA]")] = None,
    split: Annotated[
        Literal["last", "time", "random"] | None,
        Option(help="Each user's last review (the default), one global time cut, or at random."),
    ] = None,
    train: Annotated[Path | None, _part("Rows to learn from.")] = None,
    validation: Annotated[Path | None, _part("Rows to choose on; carved from --train if not given.")] = None,
    test: Annotated[Path | None, _part("Rows to score.")] = None,
    k: o.K = 10,
    min_rating: Annotated[float | None, Option(help="Count only test rows rated this high as hits.")] = None,
    mask_validation: Annotated[
        bool, Option("--mask-validation", help="Keep a user's validation items out of their list.")
    ] = False,
    check_text: Annotated[
        bool, Option("--check-text", help="Do my reviews help? Also run with shuffled text and with none.")
    ] = False,
    items: o.Items = None,
    interactions: o.Interactions = None,
    output: o.Output = None,
    form: o.Format = None,
    threads: o.Threads = None,
    model: o.ModelName = "egcf",
    encoder: o.Encoder = None,
    config: o.Config = None,
    assignments: o.Set = None,
    seed: o.Seed = None,
    device: o.Device = None,
    user_col: o.UserCol = None,
    item_col: o.ItemCol = None,
    text_col: o.TextCol = None,
    rating_col: o.RatingCol = None,
    time_col: o.TimeCol = None,
    vector_col: o.VectorCol = None,
) -> None:
    """Train one model and score it on test rows."""
    columns, chosen_format = o.columns(locals()), choose_format(form, output)
    if (train or validation or test) if data else (split or not (train and test)):
        raise SettingError("Give either DATA, with --split if you like, or --train and --test files.")
    o.check_output(output, [data, train, validation, test, items, config, *(interactions or [])])
    chosen = o.build_model(model, config, assignments, encoder=encoder, seed=seed, device=device)
    reviews = egcf.read_reviews(data or train, interactions=interactions or (), **columns)
    say(summaries.describe_data(reviews))
    if data:
        parts = egcf.split(reviews, split or "last", chosen.settings.seed)
    else:
        parts = egcf.Split(reviews, *(path and egcf.read_reviews(path, **columns) for path in (validation, test)))
    catalogue = items and egcf.read_items(items, item_col=item_col)
    run = egcf.check_text if check_text else egcf.evaluate
    result = run(chosen, parts, k, items=catalogue, min_rating=min_rating, mask_validation=mask_validation)
    write_record(result.to_dict(), summaries.describe_evaluation(result), chosen_format, output)


def main() -> None:
    """Runs a command. This is the one place where errors are printed."""
    try:
        app()
    except (EgcfError, OSError) as error:
        say(f"Error: {error}")
        sys.exit(2 if isinstance(error, EgcfError) else 1)
