"""A file or a data frame in, an Arrow table out. Cells of text files stay text: `values` interprets them."""

from __future__ import annotations

import csv
import gzip
import os
import re
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from egcf.errors import DataError

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

MAX_ROW_BYTES = 16 << 20
MAX_COLUMNS = 2000
MAX_EXPANSION = 200  # Review files shrink about fivefold under gzip.
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
FORMATS = "egcf reads CSV, TSV, JSON and Parquet, gzipped or not"


def name_of(source: object) -> str:
    return str(source) if isinstance(source, str | os.PathLike) else f"the {type(source).__name__}"


def load(source: Any, is_column: Callable[[str], bool], notes: list[str]) -> pa.Table:
    """`is_column` knows the names that mark a CSV's header. Remarks for the user are added to `notes`."""
    try:
        if isinstance(source, str | os.PathLike):
            path = os.path.expanduser(source)  # noqa: PTH111 (Path.expanduser raises on "~name.csv")
            return _with_large_strings(_read_file(Path(path), is_column, notes))
        return _with_large_strings(_read_frame(source))
    except FileNotFoundError:
        raise DataError("there is no such file. Check the path.") from None
    except IsADirectoryError:
        raise DataError("this is a folder. Name a file in it.") from None
    except PermissionError:
        raise DataError("permission to read it was denied. Check the file's permissions.") from None
    except (OSError, EOFError, ValueError, zlib.error, pa.ArrowException) as error:
        raise DataError(f"it is damaged, cut short or unreadable ({error}). Export it again.") from None


def _with_large_strings(table: pa.Table) -> pa.Table:
    """One `string` array holds only 2 GiB, and Arrow cannot select rows of a `string_view`."""
    small = pa.string(), pa.string_view()
    columns = [cells.cast(pa.large_string()) if cells.type in small else cells for cells in table.columns]
    return pa.table(columns, table.column_names)


def _read_frame(frame: Any) -> pa.Table:
    if hasattr(frame, "iloc") and hasattr(frame, "columns"):
        if any(name is not None and name not in frame.columns for name in frame.index.names):
            frame = frame.reset_index(allow_duplicates=True)
        return pa.table([_from_pandas(cells) for _, cells in frame.items()], list(map(str, frame.columns)))
    if hasattr(frame, "write_parquet") and hasattr(frame, "to_arrow"):  # Polars: avoids its string views.
        return frame.to_arrow()
    if hasattr(frame, "__arrow_c_stream__"):
        return pa.table(frame)
    raise DataError("this is not a table. Give a path, or a pandas, Polars or Arrow table.")


def _from_pandas(cells: Any) -> pa.Array:
    try:
        return pa.array(cells, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # Mixed types, or whole numbers beyond 64 bits.
        plain = [int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in cells]
        return pa.array(list(map(str, plain)), mask=cells.isna().to_numpy())


def _read_file(path: Path, is_column: Callable[[str], bool], notes: list[str]) -> pa.Table:
    content = _unzipped(path.read_bytes())
    if content.startswith(b"PAR1"):
        from pyarrow.parquet import ParquetFile

        return ParquetFile(pa.BufferReader(content)).read()
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise DataError(f"this is a workbook or a zip archive; {FORMATS}. Save it as CSV, or unpack it.")
    content = _as_utf8(content, notes)
    if not content or content.isspace():
        raise DataError("the file is empty. Export it again.")
    if re.match(rb"\s*(\[\s*)?(\{|\]\s*$)", content):
        return _read_json(content)
    return _read_csv(content, is_column, notes)


def _unzipped(content: bytes) -> bytes:
    if not content.startswith(b"\x1f\x8b"):
        return content
    limit, pieces = max(MAX_EXPANSION * len(content), 64 << 20), []
    with gzip.open(pa.BufferReader(content)) as stream:
        while piece := stream.read(1 << 20):
            pieces.append(piece)
            if stream.tell() > limit:
                raise DataError(f"it unpacks to over {MAX_EXPANSION} times its size. Unpack it yourself.")
    return b"".join(pieces)


def _as_utf8(content: bytes, notes: list[str]) -> bytes:
    from charset_normalizer import from_bytes

    # The library ranks by how tidy the text looks, which reviews are not: valid Unicode must come first.
    matches = from_bytes(content, cp_isolation=ENCODINGS, threshold=float("inf"), preemptive_behaviour=False)
    match = min(matches, key=lambda match: match.encoding == "cp1252", default=None)
    if match is None or (match.encoding == "cp1252" and match.chaos > 0.5):
        raise DataError(f"this is not text in a known encoding; {FORMATS}. Save it as UTF-8.")
    if match.encoding == "cp1252":
        notes.append("The file is not UTF-8 and was read as Windows-1252.")
    return str(match).lstrip("\ufeff").encode().replace(b"\r\n", b"\n").replace(b"\r", b"\n")


@contextmanager
def _duckdb_on(content: bytes) -> Iterator[tuple[DuckDBPyConnection, str]]:
    """DuckDB sees only a private copy, so the user's path is never taken for a pattern or an address."""
    import duckdb

    offline: dict[str, Any] = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    with tempfile.TemporaryDirectory() as folder, duckdb.connect(config=offline) as db:
        copy = Path(folder, "rows")
        copy.write_bytes(content)
        db.execute("SET enable_progress_bar = false; SET arrow_large_buffer_size = true")
        try:
            yield db, str(copy)
        except duckdb.Error as error:
            raise DataError(_explained(str(error).replace(f' in file "{copy}"', ""))) from None


def _explained(error: str) -> str:
    """DuckDB's complaint, without its advice on options that egcf's users do not have."""
    if re.search("maximum_object_size|Maximum line size|support a full read", error):
        return f"a row is over the limit of {MAX_ROW_BYTES >> 20} MiB. Shorten it, or close its quotes."
    if line := re.search(r"CSV Error on Line: (\d+)", error):
        return (
            f"row {line[1]} has an unclosed quote, or more or fewer cells than the header. Mend that row: "
            "a cell that holds the separator needs double quotes around it."
        )
    cause = re.split(r"\n|Try ", error.split("Error: ", 1)[-1])[0].strip(" .")
    cause = re.sub(r", at byte \d+ in record/value", " at or just before record", cause)
    return f"it cannot be read ({cause}). Mend that, or export it again."


def _check_width(names: list[str]) -> None:
    if len(names) > MAX_COLUMNS:
        raise DataError(f"it has over {MAX_COLUMNS:,} columns, which is the limit. Keep one review a row.")


def _read_json(content: bytes) -> pa.Table:
    layout = "array" if re.match(rb"\s*\[", content) else "unstructured"
    if layout == "array" and not content.rstrip().endswith(b"]"):  # DuckDB lets this pass.
        raise DataError("its JSON array is cut short. Export it again.")
    records = f"read_json_objects($path, format='{layout}', maximum_object_size={MAX_ROW_BYTES})"
    with _duckdb_on(content) as (db, path):
        keys = f"SELECT DISTINCT unnest(json_keys(json)) FROM {records} ORDER BY 1 LIMIT {MAX_COLUMNS + 1}"
        names = [name for (name,) in db.execute(keys, {"path": path}).fetchall()]
        _check_width(names)
        if not names:
            raise DataError("it holds no rows. Export it again.")
        # Only a number loses its ".0": in JSON form, a string still has its quotes.
        cells = ", ".join(
            rf"regexp_replace(cell[{n}], '^(-?\d+)\.0+$', '\1') ->> '$'" for n in range(1, len(names) + 1)
        )
        pointers = ["/" + name.replace("~", "~0").replace("/", "~1") for name in names]
        query = f"SELECT {cells} FROM (SELECT json_extract(json, $pointers) AS cell FROM {records})"
        table = db.sql(query, params={"path": path, "pointers": pointers}).to_arrow_table()
    return table.rename_columns(names)


def _find_header(content: bytes, is_column: Callable[[str], bool]) -> tuple[int, int, str, list[str]]:
    """The first line with two known column names, or else one: its number, end, separator and cells.

    DuckDB's sniffer is not used: on a ragged file it drops the rows above the widest one without a word.
    """
    candidates = []
    for number, line in enumerate(islice(re.finditer(rb".*\n?", content), 50)):
        for separator in ",\t;|":
            start = line[0][:100_000].decode(errors="ignore")
            cells = [cell.strip() for cell in next(csv.reader([start], delimiter=separator), [])]
            merit = min(2, sum(map(is_column, cells))), any(cells), -number, len(cells)
            candidates.append((merit, (number, line.end(), separator, cells)))
    return max(candidates, key=lambda candidate: candidate[0])[1]


def _read_csv(content: bytes, is_column: Callable[[str], bool], notes: list[str]) -> pa.Table:
    import duckdb

    above, end, separator, names = _find_header(content, is_column)
    _check_width(names)
    if above:
        notes.append(f"The header is on line {above + 1}; the lines above it were skipped.")
    # Blank lines stand in for the header and the lines above, so that errors give the file's row numbers.
    rows = re.sub(rb"\n[ \t]+(?=\n|\Z)", b"\n", b"\n" * (above + 1) + content[end:])
    with _duckdb_on(rows) as (db, path):
        query = f"""FROM read_csv($path, auto_detect=false, header=false, skip={above + 1}, columns=$columns,
            delim=$separator, quote=$quote, escape=$escape, max_line_size={MAX_ROW_BYTES},
            buffer_size={2 * MAX_ROW_BYTES})"""
        fixed = {
            "path": path,
            "separator": separator,
            "columns": {f"c{n}": "VARCHAR" for n in range(len(names))},
        }
        # Standard quoting, then backslash escapes, then the plain TSV in which a quote is only a character.
        quotings = [('"', '"'), ('"', "\\")] + [("", "")] * (separator == "\t")
        errors = []
        for quote, escape in quotings:
            try:
                table = db.sql(query, params=fixed | {"quote": quote, "escape": escape}).to_arrow_table()
                return table.rename_columns(names)
            except duckdb.Error as error:
                errors.append(error)
        raise errors[0]
