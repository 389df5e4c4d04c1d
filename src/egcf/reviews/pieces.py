"""What a source of rows consists of: the files of a list or a folder, and the stretches of a large Parquet file."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from egcf.databases import Query, check_not_address
from egcf.errors import DataError
from egcf.files import stamp_of
from egcf.reviews.streams import FORMATS

_DATA_FILE = re.compile(r"\.(csv|tsv|json|jsonl|ndjson|parquet|xls[xmb]?|ods|inter|gz|bz2|zst|zip)$", re.IGNORECASE)
_ROWS_A_PIECE = 1_000_000


@dataclass(frozen=True)
class Piece:
    """A file, or some of a Parquet file's row `groups`. `columns` are those that the names of its folders give it."""

    name: str
    path: Path
    groups: range | None = None
    columns: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def stamp(self) -> str:
        """Changes whenever the file does."""
        return f"{self!r} {stamp_of(self.path, anywhere=True)}"

    def split(self) -> list[Piece]:
        """Into pieces that can be read apart, from any folder."""
        from pyarrow.parquet import read_metadata

        whole = replace(self, path=self.path.absolute())
        with suppress(OSError, pa.ArrowException):  # Another format, or a fault that reading will name.
            file = read_metadata(self.path)
            ends = np.cumsum([0] + [file.row_group(n).num_rows for n in range(file.num_row_groups)])
            cuts = [*np.unique(ends[:-1] // _ROWS_A_PIECE, return_index=True)[1].tolist(), file.num_row_groups]
            return [replace(whole, groups=range(*pair)) for pair in pairwise(cuts)] or [whole]
        return [whole]


def name_of(source: Any) -> str:
    if isinstance(source, list | tuple):
        return ", ".join(map(name_of, source))
    if isinstance(source, str | os.PathLike):
        return "standard input" if str(source) == "-" else str(source)
    return source.name if isinstance(source, Query | Piece) else f"the {type(source).__name__}"


def pieces_of(source: Any) -> Iterator[Any]:
    """A `Piece` for each file in `source`, which may be a list or a folder. Tables and queries stay as they are."""
    if isinstance(source, list | tuple):
        if not source:
            raise DataError("The list of files is empty. Name at least one.")
        for each in source:
            yield from pieces_of(each)
    elif isinstance(source, str | os.PathLike):
        check_not_address(source)
        path = Path(os.path.expanduser(source))  # noqa: PTH111 (Path.expanduser raises on "~name.csv")
        is_folder = os.path.isdir(path) and str(source) != ""  # noqa: PTH112 (Path.is_dir raises on a long name)
        yield from _files_in(path) if is_folder else [Piece(name_of(source), path)]
    else:
        yield source


def _below(folder: Path, above: set[Path]) -> Iterator[Path]:
    """`rglob` would pass over links to folders, and folders that cannot be read, without a word."""
    if (real := folder.resolve()) in above:
        return
    try:
        paths = sorted(path for path in folder.iterdir() if not path.name.startswith((".", "_", "~$")))
    except OSError as error:
        raise DataError(f"{folder}: this folder cannot be listed ({error.strerror}). Check its permissions.") from None
    for path in paths:
        yield from _below(path, above | {real}) if path.is_dir() else [path]


def _files_in(folder: Path) -> Iterator[Piece]:
    files = [path.relative_to(folder) for path in _below(folder, set())]
    others = [str(path) for path in files if not _DATA_FILE.search(path.name)]
    if len(others) == len(files):
        raise DataError(f"{folder}: this folder has no data file; {FORMATS}. Name the files themselves.")
    notes = [f"Not read, for their endings: {', '.join(others[:5])}{', …' * (len(others) > 5)}."] * bool(others)
    for path in (path for path in files if _DATA_FILE.search(path.name)):
        # Spark and the like move a column into the names of folders: `rating=5/part-0.parquet`.
        named = (part.split("=", 1) for part in path.parts[:-1] if "=" in part)
        columns = {name: unquote(value).replace("__HIVE_DEFAULT_PARTITION__", "") for name, value in named}
        yield Piece(str(folder / path), folder / path, None, columns, notes)
        notes = []
