"""The options that commands share, and what they build. `groups.ungrouped` makes a dataclass's fields options."""

import os
import tomllib
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

import egcf
from egcf.errors import SettingError
from egcf.files import check_writable
from egcf.models import MODELS, model_class
from egcf.writing import Block, FormatName, choose_format, write_record, write_rows

if TYPE_CHECKING:
    from egcf.models.base import Model
    from egcf.reviews.reviews import Reviews


def _column(meaning: str) -> Any:
    return Option(help=meaning, metavar="NAME", rich_help_panel="Columns, for when the guess is wrong")


def _model(*names: str, **details: Any) -> Any:
    return Option(*names, rich_help_panel="Model", **details)


def _limit_threads(count: int | None) -> int | None:
    """The libraries read these when they are first imported, which is after the options are parsed."""
    if count is not None:
        for library in ("OMP", "MKL", "OPENBLAS", "NUMBA"):
            os.environ[f"{library}_NUM_THREADS"] = str(count)
    return count


Data = Annotated[Path, Argument(help="Reviews: CSV, TSV, JSON lines or Parquet, gzipped or not.", metavar="DATA")]
SavedModel = Annotated[Path, Argument(help="A model that `fit` saved.", metavar="MODEL")]
Items = Annotated[Path | None, Option(help="Item titles, descriptions and other fields.", metavar="FILE")]
Interactions = Annotated[list[Path] | None, Option(help="Orders or clicks; repeatable.", metavar="FILE")]
ModelName = Annotated[str, _model("--model", help=f"One of {', '.join(MODELS)}.", metavar="NAME")]
K = Annotated[int, Option("-k", min=1, help="Length of each list.", metavar="N")]
Threads = Annotated[
    int | None,
    Option(min=1, max=1024, help="CPU threads (default: all).", metavar="N", callback=_limit_threads),
]


@dataclass
class Reading:
    """How to read files of reviews."""

    user_col: Annotated[str | None, _column("The user's id.")] = None
    item_col: Annotated[str | None, _column("The item's id.")] = None
    text_col: Annotated[list[str] | None, _column("The review; repeat to join several.")] = None
    rating_col: Annotated[str | None, _column("The rating.")] = None
    time_col: Annotated[str | None, _column("When it was written.")] = None
    vector_col: Annotated[str | None, _column("Your own review vectors, for --encoder given.")] = None

    def reviews(self, data: Any, interactions: list[Path] | None = None) -> "Reviews":
        columns = {name: value for name, value in asdict(self).items() if value}
        return egcf.read_reviews(data, interactions=interactions or (), **columns)

    def items(self, path: Path | None) -> Any:
        return path and egcf.read_items(path, item_col=self.item_col)


@dataclass
class Configuring:
    """A model's settings. Named options override `--set`, which overrides `--config`."""

    encoder: Annotated[
        str | None, _model(help="tfidf, opinion, given, none, or a sentence-transformers model.", metavar="NAME")
    ] = None
    config: Annotated[Path | None, _model(help="Settings, as `key = value` lines.", metavar="FILE.toml")] = None
    assignments: Annotated[list[str] | None, _model("--set", help="One setting; repeatable.", metavar="KEY=VALUE")] = (
        None
    )
    seed: Annotated[int | None, _model(help="Seeds the model and the split (default: 0).", metavar="N")] = None
    device: Annotated[Literal["auto", "cpu", "cuda"] | None, _model(help="Where to train.")] = None

    def settings(self) -> dict[str, Any]:
        settings = {} if self.config is None else _read_config(self.config)
        for assignment in self.assignments or []:
            key, equals, value = assignment.partition("=")
            if not equals:
                raise SettingError(f"--set takes KEY=VALUE, not {assignment!r}.")
            settings[key.strip().replace("-", "_")] = value.strip()
        named = {"encoder": self.encoder, "seed": self.seed, "device": self.device}
        settings |= {key: value for key, value in named.items() if value is not None}
        if settings.get("device") == "cpu":
            os.environ["CUDA_VISIBLE_DEVICES"] = ""  # Pretrained encoders take any GPU that they can see.
        return settings

    def build(self, name: str) -> "Model[Any]":
        settings = self.settings()
        return model_class(name)(**settings)


@dataclass
class Writing:
    """Where results go."""

    output: Annotated[Path | None, Option("-o", "--output", help="Write to this file.", metavar="FILE")] = None
    form: Annotated[FormatName | None, Option("--format", help="Default: as the -o file ends, or else table.")] = None

    def check(self, *inputs: Any) -> None:
        choose_format(self.form, self.output)
        check_output(self.output, *inputs)

    def rows(self, blocks: Iterable[Block]) -> None:
        write_rows(blocks, choose_format(self.form, self.output), self.output)

    def record(self, record: dict[str, Any], text: str) -> None:
        write_record(record, text, choose_format(self.form, self.output), self.output)


def _read_config(path: Path) -> dict[str, Any]:
    from charset_normalizer import from_path

    try:
        return tomllib.loads(str(from_path(path).best()))
    except (OSError, tomllib.TOMLDecodeError) as error:
        raise SettingError(f"Cannot read the settings in {path}: {error}") from error


def check_output(output: Path | None, *inputs: Path | list[Path] | None) -> None:
    if output is None:
        return
    check_writable(output)
    paths = [path for given in inputs for path in (given if isinstance(given, list) else [given]) if path]
    if output.exists() and any(path.exists() and path.samefile(output) for path in paths):
        raise SettingError(f"{output} is also an input, and would be overwritten. Give -o another name.")
