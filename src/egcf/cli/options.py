"""The options that commands share, and what they build."""

from __future__ import annotations

import os
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from egcf.errors import SettingError
from egcf.files import check_writable
from egcf.models import MODELS, model_class

if TYPE_CHECKING:
    from egcf.models.base import Model


def _column(meaning: str) -> Any:
    return Option(help=meaning, metavar="NAME", rich_help_panel="Columns, for when the guess is wrong")


def _model(*names: str, **details: Any) -> Any:
    return Option(*names, rich_help_panel="Model", **details)


Data = Annotated[Path, Argument(help="Reviews: CSV, TSV, JSON lines or Parquet, gzipped or not.", metavar="DATA")]
Items = Annotated[Path | None, Option(help="Item titles, descriptions and other fields.", metavar="FILE")]
Interactions = Annotated[list[Path] | None, Option(help="Orders or clicks; repeatable.", metavar="FILE")]
UserCol = Annotated[str | None, _column("The user's id.")]
ItemCol = Annotated[str | None, _column("The item's id.")]
TextCol = Annotated[list[str] | None, _column("The review; repeat to join several.")]
RatingCol = Annotated[str | None, _column("The rating.")]
TimeCol = Annotated[str | None, _column("When it was written.")]
VectorCol = Annotated[str | None, _column("Your own review vectors, for --encoder given.")]
ModelName = Annotated[str, _model("--model", help=f"One of {', '.join(MODELS)}.", metavar="NAME")]
Encoder = Annotated[
    str | None, _model(help="tfidf, opinion, given, none, or a sentence-transformers model.", metavar="NAME")
]
Config = Annotated[Path | None, _model(help="Settings, as `key = value` lines.", metavar="FILE.toml")]
Set = Annotated[list[str] | None, _model("--set", help="One setting; repeatable.", metavar="KEY=VALUE")]
Seed = Annotated[int | None, _model(help="Seeds the model and the split (default: 0).", metavar="N")]
Device = Annotated[Literal["auto", "cpu", "cuda"] | None, _model(help="Where to train.")]
K = Annotated[int, Option("-k", min=1, help="Length of each list.", metavar="N")]
Output = Annotated[Path | None, Option("-o", "--output", help="Write to this file.", metavar="FILE")]
FormatName = Literal["table", "json", "jsonl", "csv", "parquet"]
Format = Annotated[FormatName | None, Option("--format", help="Default: as the -o file ends, or else table.")]


def _limit_threads(count: int | None) -> int | None:
    """The libraries read these when they are first imported, which is after the options are parsed."""
    if count is not None:
        for library in ("OMP", "MKL", "OPENBLAS", "NUMBA"):
            os.environ[f"{library}_NUM_THREADS"] = str(count)
    return count


Threads = Annotated[
    int | None,
    Option(min=1, max=1024, help="CPU threads (default: all).", metavar="N", callback=_limit_threads),
]


def columns(given: dict[str, Any]) -> dict[str, Any]:
    """The `read_reviews` arguments among a command's options."""
    return {name: value for name, value in given.items() if name.endswith("_col") and value}


def build_model(name: str, config: Path | None, assignments: list[str] | None, **options: Any) -> Model[Any]:
    """Named options override `--set`, which overrides `--config`."""
    settings = {} if config is None else _read_config(config)
    for assignment in assignments or []:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise SettingError(f"--set takes KEY=VALUE, not {assignment!r}.")
        settings[key.strip().replace("-", "_")] = value.strip()
    settings |= {key: value for key, value in options.items() if value is not None}
    if settings.get("device") == "cpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = ""  # Pretrained encoders take any GPU that they can see.
    return model_class(name)(**settings)


def _read_config(path: Path) -> dict[str, Any]:
    from charset_normalizer import from_path

    try:
        return tomllib.loads(str(from_path(path).best()))
    except (OSError, tomllib.TOMLDecodeError) as error:
        raise SettingError(f"Cannot read the settings in {path}: {error}") from error


def check_output(output: Path | None, inputs: Iterable[Path | None]) -> None:
    if output is None:
        return
    check_writable(output)
    if output.exists() and any(path and path.exists() and path.samefile(output) for path in inputs):
        raise SettingError(f"{output} is also an input, and would be overwritten. Give -o another name.")


def check_is_model_or_new(output: Path) -> None:
    from egcf.recommender.storage import looks_like_model

    if output.exists() and output.stat().st_size and not looks_like_model(output):
        raise SettingError(f"{output} exists and is not an egcf model. Give -o another name, or remove it.")
