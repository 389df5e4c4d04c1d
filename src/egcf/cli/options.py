"""The options that commands share, and what they build. `groups.ungrouped` makes a dataclass's fields options."""

import os
import re
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import egcf
from egcf.databases import Query, check_not_address, write_table
from egcf.errors import SettingError
from egcf.files import SQLITE_START, check_writable
from egcf.reviews.streams import read_text
from egcf.threads import thread_limit
from egcf.writing import Block, FormatName, choose_format, record_row, say, write_record, write_rows

if TYPE_CHECKING:
    from egcf.reviews.reviews import Reviews


_QUERY = re.compile(r"\s*(select|with)\s", re.IGNORECASE)


def _column(meaning: str) -> Any:
    return Option(help=meaning, metavar="NAME", rich_help_panel="Columns, for when the guess is wrong")


def _database(name: str, meaning: str, metavar: str, **details: Any) -> Any:
    return Option(name, help=meaning, metavar=metavar, rich_help_panel="Databases", **details)


def _limit_threads(count: int | None) -> int | None:
    """The libraries read these when they are first imported, which is after the options are parsed."""
    if count is not None:
        os.environ.update(thread_limit(count))
    return count


DATA_HELP = "Reviews: CSV, JSON, Parquet or Excel files, a folder of them, - for standard input, or a SQL query."
Data = Annotated[list[str], Argument(help=DATA_HELP, metavar="DATA")]
SavedModel = Annotated[Path, Argument(help="A model that `fit` saved.", metavar="MODEL")]
Items = Annotated[Path | None, Option(help="Item titles, descriptions and other fields.", metavar="FILE")]
Interactions = Annotated[list[Path] | None, Option(help="Orders or clicks; repeatable.", metavar="FILE")]
K = Annotated[int, Option("-k", min=1, help="Length of each list.", metavar="N")]
Threads = Annotated[
    int | None,
    Option(min=1, max=1024, help="CPU threads (default: all).", metavar="N", callback=_limit_threads),
]


def _ray(*names: str, **details: Any) -> Any:
    return Option(*names, rich_help_panel="Several workers", **details)


@dataclass
class Spreading:
    """Where the work is done, if not in this process."""

    workers: Annotated[int | None, _ray(min=1, max=4096, help="Processes, on a local Ray.", metavar="N")] = None
    cluster: Annotated[str | None, _ray(help="Use this Ray cluster: HOST:PORT or auto.", metavar="ADDRESS")] = None

    @property
    def wanted(self) -> bool:
        return bool(self.workers or self.cluster)

    def connected(self) -> AbstractContextManager[Any]:
        """Yields a `Cluster`, or None."""
        return egcf.Cluster(self.workers, self.cluster) if self.wanted else nullcontext()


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
        return egcf.read_reviews(self.source(data), interactions=self.source(interactions or []), **self.columns)

    def reported(self, data: Any, interactions: list[Path] | None) -> "Reviews":
        """`reviews`, and says how they were understood."""
        from egcf.cli.summaries import describe_data

        say(describe_data(reviews := self.reviews(data, interactions)))
        return reviews

    def history(self, data: Any) -> "Reviews":
        from egcf.reviews.reading import read_history

        return read_history(self.source(data), **self.columns)

    @property
    def columns(self) -> dict[str, Any]:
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
            return Query(read_text(Path(given)), database, name=str(given))
        if isinstance(given, Path):  # As a path, it has lost any doubled slash.
            raise SettingError("This option takes a file. Save the query in one whose name ends in .sql.")
        return Query(given, database)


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


def check_output(output: Path | None, *inputs: Any) -> None:
    """`inputs` are the files and folders that the command reads, or lists of them."""
    if output is None:
        return
    check_not_address(output)
    check_writable(output)
    if not output.exists():
        return
    with output.open("rb") as file:
        if file.read(len(SQLITE_START)) == SQLITE_START:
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
