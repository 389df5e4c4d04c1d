"""The commands that judge models on held-out rows."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

import egcf
from egcf.cli import findings, summaries
from egcf.cli import options as o
from egcf.errors import SettingError
from egcf.writing import say


def _part(meaning: str) -> object:
    return Option(help=meaning, metavar="FILE", rich_help_panel="Given files, in place of DATA")


@dataclass
class Splitting:
    data: Annotated[Path | None, Argument(help="Reviews to split.", metavar="[DATA]")] = None
    split: Annotated[
        Literal["last", "time", "random"] | None,
        Option(help="Each user's last review (the default), one global time cut, or at random."),
    ] = None
    train: Annotated[Path | None, _part("Rows to learn from.")] = None
    validation: Annotated[Path | None, _part("Rows to choose on; carved from --train if not given.")] = None
    test: Annotated[Path | None, _part("Rows to score.")] = None
    interactions: o.Interactions = None

    def __post_init__(self) -> None:
        given = self.train or self.validation or self.test
        if given if self.data else (self.split or not (self.train and self.test)):
            raise SettingError("Give either DATA, with --split if you like, or --train and --test files.")

    @property
    def files(self) -> list[Any]:
        return [self.data, self.train, self.validation, self.test, self.interactions]

    def parts(self, read: o.Reading, seed: int) -> Any:
        reviews = read.reviews(self.data or self.train, self.interactions)
        say(summaries.describe_data(reviews))
        if self.data:
            return egcf.split(reviews, self.split or "last", seed)
        return egcf.Split(reviews, *(path and read.reviews(path) for path in (self.validation, self.test)))


def evaluate(
    *,
    rows: Splitting,
    k: o.K = 10,
    min_rating: Annotated[float | None, Option(help="Count only test rows rated this high as hits.")] = None,
    mask_validation: Annotated[
        bool, Option("--mask-validation", help="Keep a user's validation items out of their list.")
    ] = False,
    check_text: Annotated[
        bool, Option("--check-text", help="Do my reviews help? Also run with shuffled text and with none.")
    ] = False,
    items: o.Items = None,
    out: o.Writing,
    threads: o.Threads = None,
    model: o.ModelName = "egcf",
    configure: o.Configuring,
    read: o.Reading,
) -> None:
    """Train one model and score it on test rows."""
    out.check(*rows.files, items, configure.config)
    chosen = configure.build(model)
    parts, run = rows.parts(read, chosen.settings.seed), egcf.check_text if check_text else egcf.evaluate
    result = run(chosen, parts, k, items=read.items(items), min_rating=min_rating, mask_validation=mask_validation)
    out.record(result.to_dict(), findings.describe_evaluation(result))


COMMANDS = [evaluate]
