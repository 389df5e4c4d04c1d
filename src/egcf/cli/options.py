"""The options that commands share, and what they build. `groups.ungrouped` makes a dataclass's fields options."""

import os
import re
import tomllib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

import egcf
from egcf.databases import Query, check_not_address, write_table
from egcf.errors import DataError, SettingError
from egcf.files import check_writable
from egcf.models import MODELS, model_class
from egcf.writing import Block, FormatName, choose_format, record_row, write_record, write_rows

if TYPE_CHECKING:
    from egcf.models.base import Model
    from egcf.reviews.reviews import Reviews


_QUERY = re.compile(r"\s*(select|with)\s", re.IGNORECASE)
_MAX_TEXT = 1 << 20
_TABLE_SETTINGS = {"weights"}


def _column(meaning: str) -> Any:
    return Option(help=meaning, metavar="NAME", rich_help_panel="Columns, for when the guess is wrong")


def _model(*names: str, **details: Any) -> Any:
    return Option(*names, rich_help_panel="Model", **details)


def _database(name: str, meaning: str, metavar: str, **details: Any) -> Any:
    return Option(name, help=meaning, metavar=metavar, rich_help_panel="Databases", **details)


def _limit_threads(count: int | None) -> int | None:
    """The libraries read these when they are first imported, which is after the options are parsed."""
    if count is not None:
        for library in ("OMP", "MKL", "OPENBLAS", "NUMBA"):
            os.environ[f"{library}_NUM_THREADS"] = str(count)
    return count


DATA_HELP = "Reviews: CSV, JSON, Parquet or Excel files, a folder of them, - for standard input, or a SQL query."
Data = Annotated[list[str], Argument(help=DATA_HELP, metavar="DATA...")]
SavedModel = Annotated[Path, Argument(help="A model that `fit` saved.", metavar="MODEL")]
Items = Annotated[Path | None, Option(help="Item titles, descriptions and other fields.", metavar="FILE")]
Interactions = Annotated[list[Path] | None, Option(help="Orders or clicks; repeatable.", metavar="FILE")]
ModelName = Annotated[str | None, _model("--model", help=f"{', '.join(MODELS)} (default: egcf).", metavar="NAME")]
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

    database: Annotated[
        str | None, _database("--database", "Where queries and .sql files run.", "URL", envvar="EGCF_DATABASE")
    ] = field(default=None, repr=False)

    def reviews(self, data: Any, interactions: list[Path] | None = None) -> "Reviews":
        return egcf.read_reviews(self.source(data), interactions=self.source(interactions or []), **self._columns)

    def history(self, data: Any) -> "Reviews":
        from egcf.reviews.reading import read_history

        return read_history(self.source(data), **self._columns)

    @property
    def _columns(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if name.endswith("_col") and value is not None}

    def items(self, path: Path | None) -> Any:
        return path and egcf.read_items(self.source(path), item_col=self.item_col)

    def source(self, given: Any) -> Any:
        """What the readers take for an argument: a query, or a file that ends in .sql, becomes a `Query`."""
        if isinstance(given, list):
            return list(map(self.source, given))
        if not isinstance(given, str | Path):
            return given
        in_file = str(given).lower().endswith(".sql")
        if not in_file and (os.path.exists(given) or not _QUERY.match(str(given))):  # noqa: PTH110 (long names)
            return given
        if not (database := self.database or os.environ.get("EGCF_DATABASE")):
            raise SettingError("A query needs a database: give --database URL, or set EGCF_DATABASE.")
        if in_file:
            return Query(_read_text(Path(given)), database, name=str(given))
        if isinstance(given, Path):  # As a path, it has lost any doubled slash.
            raise SettingError("This option takes a file. Save the query in one whose name ends in .sql.")
        return Query(given, database)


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

    def tables(self) -> dict[str, dict[str, Any]]:
        """The file's tables that are named after models. Each applies to its model alone."""
        return {name: table for name, table in self._file.items() if _is_model_table(name, table)}

    def settings(self, name: str | None = None) -> dict[str, Any]:
        """The settings that all models share, or those of the model with this `name`."""
        settings = {key: value for key, value in self._file.items() if key not in self.tables()}
        settings |= self.tables().get(name or "", {})
        settings = {key.replace("-", "_"): value for key, value in settings.items()}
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

    def build(self, name: str | None) -> "Model[Any]":
        """With no `name`, the model that the file is for."""
        tables = self.tables()
        if name is None and len(tables) > 1:
            raise SettingError(f"{self.config} has settings for {' and '.join(tables)}. Choose one with --model.")
        self.settings()  # --device must act before PyTorch is imported.
        kind = model_class(name or next(iter(tables), "egcf"))
        if tables and kind.name not in tables:
            raise SettingError(
                f"{self.config} has settings for {' and '.join(tables)}, but none for {kind.name}. "
                f"Change --model, or add a table [{kind.name}]."
            )
        return kind(**self.settings(kind.name))

    @cached_property
    def _file(self) -> dict[str, Any]:
        try:
            return {} if self.config is None else tomllib.loads(_read_text(self.config))
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            advice = 'Write one `key = value` a line, with words in quotes, as in encoder = "tfidf".'
            raise SettingError(f"Cannot read the settings in {self.config}: {error}. {advice}") from None


def _is_model_table(name: str, table: Any) -> bool:
    """A setting that is a table, such as `[weights]`, is not one."""
    return isinstance(table, dict) and name not in _TABLE_SETTINGS


@dataclass
class Writing:
    """Where results go."""

    output: Annotated[Path | None, Option("-o", "--output", help="Write to this file.", metavar="FILE")] = None
    form: Annotated[FormatName | None, Option("--format", help="Default: as the -o file ends, or else table.")] = None

    table: Annotated[str | None, _database("--table", "Write to this table, in place of its rows.", "NAME")] = None
    to_database: Annotated[
        str | None, _database("--to-database", "Where that table is.", "URL", envvar="EGCF_DATABASE")
    ] = field(default=None, repr=False)

    def check(self, *inputs: Any) -> None:
        if self.table and not self.to_database:
            raise SettingError("--table needs a database: give --to-database URL, or set EGCF_DATABASE.")
        if self.table and (self.output or self.form):
            raise SettingError("Give either --table, or -o and --format.")
        if not self.table and self.to_database not in (None, os.environ.get("EGCF_DATABASE")):
            raise SettingError("--to-database needs --table NAME.")
        choose_format(self.form, self.output)
        check_output(self.output, *inputs)

    def rows(self, blocks: Iterable[Block]) -> None:
        if self.table and self.to_database:
            write_table(blocks, self.to_database, self.table)
        else:
            write_rows(blocks, choose_format(self.form, self.output), self.output)

    def record(self, record: dict[str, Any], text: str) -> None:
        if self.table:
            self.rows([record_row(record)])
        else:
            write_record(record, text, choose_format(self.form, self.output), self.output)


def _read_text(path: Path) -> str:
    from egcf.reviews.streams import lines, opened

    check_not_address(path)
    try:
        with opened(path) as file:
            if file.seek(0, os.SEEK_END) > _MAX_TEXT:
                raise DataError(f"it is over the limit of {_MAX_TEXT >> 20} MiB. Check the path.")
            return "".join(lines(file, []))
    except DataError as error:
        raise SettingError(f"{path}: {error}") from None


def check_output(output: Path | None, *inputs: Any) -> None:
    """`inputs` are the files and folders that the command reads, or lists of them."""
    if output is None:
        return
    check_not_address(output)
    check_writable(output)
    if not output.exists():
        return
    with output.open("rb") as file:
        if file.read(15) == b"SQLite format 3":
            raise SettingError(f"{output} is a database, and would be overwritten. Write to it with --table.")
    if _is_among(output, list(inputs)):
        raise SettingError(f"{output} is also an input, and would be overwritten. Give the output another name.")


def _is_among(output: Path, given: Any) -> bool:
    if isinstance(given, list | tuple):
        return any(_is_among(output, each) for each in given)
    with suppress(OSError, TypeError, ValueError):  # A query, or an option that was not given.
        read = os.fstat(0) if str(given) == "-" else Path(given).expanduser().stat()
        return any(os.path.samestat(read, place.stat()) for place in [output, *output.resolve().parents])
    return False
