"""The options that say which rows are learned from and which are judged, and the command that writes them out."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

import egcf
from egcf.cli import findings
from egcf.cli import options as o
from egcf.errors import SettingError
from egcf.files import make_folder
from egcf.writing import say, write_rows

if TYPE_CHECKING:
    from egcf.reviews.splits import Split

Seed = Annotated[int, Option(min=0, help="Seeds the split.", metavar="N")]


def _part(meaning: str) -> Any:
    return Option(help=meaning, metavar="FILE", rich_help_panel="Given files, in place of DATA")


def _step(*names: str, **details: Any) -> Any:
    return Option(*names, rich_help_panel="Preparing and splitting DATA", **details)


@dataclass
class Preparing:
    data: Annotated[list[str] | None, Argument(help=o.DATA_HELP, metavar="[DATA...]")] = None
    interactions: o.Interactions = None
    with_text: Annotated[bool, _step("--with-text", help="First drop the rows without text.")] = False
    top_items: Annotated[int | None, _step(min=1, help="Then keep the items with most rows.", metavar="N")] = None
    core: Annotated[int, _step(min=1, help="Then drop users and items until all have K rows.", metavar="K")] = 1
    split: Annotated[
        Literal["last", "time", "random"] | None,
        _step(help="Each user's last review (the default), one global time cut, or at random."),
    ] = None

    def parts(self, read: o.Reading, seed: int) -> "Split":
        reviews = read.reported(self.data, self.interactions)
        prepared = egcf.prepare(reviews, with_text=self.with_text, top_items=self.top_items, core=self.core)
        if len(prepared) < len(reviews):
            say(f"Kept {findings.describe_statistics(egcf.statistics(prepared))}")
        return egcf.split(prepared, self.split or "last", seed)


@dataclass
class Splitting(Preparing):
    train: Annotated[Path | None, _part("Rows to learn from.")] = None
    validation: Annotated[Path | None, _part("Rows to choose on; carved from --train if not given.")] = None
    test: Annotated[Path | None, _part("Rows to score.")] = None

    @property
    def files(self) -> list[Any]:
        return [self.data, self.train, self.validation, self.test, self.interactions]

    def parts(self, read: o.Reading, seed: int, needs_test: bool = True) -> "Split":
        given, prepared = self.train or self.validation or self.test, self.with_text or self.top_items or self.core > 1
        if given if self.data else (self.split or prepared or not self.train or (needs_test and not self.test)):
            raise SettingError("Give either DATA, with --split if you like, or --train and --test files.")
        if self.data:
            return super().parts(read, seed)
        train = read.reported(self.train, self.interactions)
        return egcf.Split(train, *(path and read.reviews(path) for path in (self.validation, self.test)))


@dataclass
class Judging:
    k: o.K = 10
    min_rating: Annotated[float | None, Option(help="Count only test rows rated this high as hits.")] = None
    mask_validation: Annotated[
        bool, Option("--mask-validation", help="Keep a user's validation items out of their list.")
    ] = False


def split(
    *,
    rows: Preparing,
    output: Annotated[Path, Option("-o", "--output", help="The folder to write the parts to.", metavar="DIR")],
    form: Annotated[Literal["parquet", "csv", "jsonl"], Option("--format", help="Of the parts.")] = "parquet",
    seed: Seed = 0,
    read: o.Reading,
) -> None:
    """Prepare reviews and write their training, validation and test parts."""
    from egcf.reviews.preparation import as_blocks
    from egcf.reviews.splits import PARTS

    if not rows.data:
        raise SettingError("Give the DATA to split.")
    if output.exists() and (not output.is_dir() or any(path.stem in PARTS for path in output.iterdir())):
        raise SettingError(f"{output} is a file, or already holds parts. Give -o another folder, or remove them.")
    found = rows.parts(read, seed)
    parts = {name: part for name in PARTS if (part := getattr(found, name))}
    make_folder(output)
    for name, part in parts.items():
        write_rows(as_blocks(part), form, output / f"{name}.{form}")
    counts = {name: egcf.statistics(part) for name, part in parts.items()}
    print(findings.describe_parts(counts | {"all": egcf.statistics(*parts.values())}), end="")
