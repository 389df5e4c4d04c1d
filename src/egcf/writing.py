"""Tables and records as text, CSV, JSON or Parquet, on standard output or in a file."""

import csv
import json
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain
from math import isfinite
from pathlib import Path
from shutil import get_terminal_size
from textwrap import TextWrapper
from typing import TYPE_CHECKING, Any, Literal, TextIO, get_args

from egcf.errors import SettingError
from egcf.files import replacing

if TYPE_CHECKING:
    import pyarrow as pa

Block = Mapping[str, Any]
FormatName = Literal["table", "json", "jsonl", "csv", "parquet"]
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_FORMULA_START = ("=", "+", "-", "@", "\t", "\r")


def say(message: str) -> None:
    print("\n".join(map(_printable, message.split("\n"))), file=sys.stderr)


def choose_format(name: FormatName | None, path: Path | None, otherwise: FormatName = "table") -> str:
    ending = path.suffix[1:].lower() if path else ""
    if name == "parquet" and path is None:
        raise SettingError("Parquet is not text: name a file for it with -o.")
    return name or (ending if ending in get_args(FormatName) else otherwise)


def write_rows(blocks: Iterable[Block], form: str, path: Path | None) -> None:
    """Writes one or more blocks of columns as they come."""
    blocks = iter(blocks)
    first = next(blocks)
    blocks = chain([first], blocks)
    if form == "parquet":
        assert path is not None
        _write_parquet(blocks, first, path)
        return
    with _opened(path) as out:
        if form == "table":
            for block in blocks:
                out.write(table(block, header=block is first, folded=out.isatty()))
        elif form == "csv":
            writer = csv.writer(out)
            writer.writerow(map(_inert, first))
            for block in blocks:
                writer.writerows(zip(*(map(_inert, _listed(column)) for column in block.values()), strict=True))
        elif form == "jsonl":
            out.writelines(f"{line}\n" for block in blocks for line in _json_rows(block))
        else:
            lines = (line for block in blocks for line in _json_rows(block))
            out.write("[")
            out.writelines(f"{',' if n else ''}\n{line}" for n, line in enumerate(lines))
            out.write("\n]\n")


def write_record(record: dict[str, Any], text: str, form: str, path: Path | None) -> None:
    """Writes one nested result: as `text` for people, as JSON, or as one row with dotted column names."""
    if form in ("csv", "parquet"):
        write_rows([record_row(record)], form, path)
        return
    with _opened(path) as out:
        out.write(text if form == "table" else json.dumps(record, indent=2 if form == "json" else None) + "\n")


def record_row(record: dict[str, Any]) -> Block:
    return {name: [value] for name, value in _flattened(record)}


def table(block: Block, header: bool = True, folded: bool = False) -> str:
    """If `folded`, a `quote` stands under its row, since beside it a terminal has no room."""
    if folded and "quote" in block:
        lines = table({name: block[name] for name in block if name != "quote"}, header).splitlines(keepends=True)
        wrap = TextWrapper(min(get_terminal_size().columns, 120), initial_indent=" " * 4, subsequent_indent=" " * 4)
        quotes = [""] * header + [
            wrap.fill(_printable(f"“{quote}”")) + "\n" if quote else "" for quote in block["quote"]
        ]
        return "".join(line + quote for line, quote in zip(lines, quotes, strict=True))
    from rich.cells import cell_len

    columns = []
    for name, column in block.items():
        values = _listed(column)
        cells = [_printable(name)] * header + list(map(_shown, values))
        width, numeric = max(map(cell_len, [name, *cells])), any(type(value) in (int, float) for value in values)
        columns.append([cell.rjust(width) if numeric else cell + " " * (width - cell_len(cell)) for cell in cells])
    return "".join("  ".join(row).rstrip() + "\n" for row in zip(*columns, strict=True))


def schema_of(block: Any) -> "pa.Schema":
    """A column in which the block shows no value is taken to be text."""
    import pyarrow as pa

    unknown = {pa.null(): pa.string(), pa.list_(pa.null()): pa.list_(pa.string())}
    return pa.schema(field.with_type(unknown.get(field.type, field.type)) for field in pa.table(block).schema)


def _write_parquet(blocks: Iterable[Block], first: Block, path: Path) -> None:
    import pyarrow as pa
    from pyarrow.parquet import ParquetWriter

    schema = schema_of(dict(first))
    with replacing(path) as draft, ParquetWriter(draft, schema) as writer:
        for block in blocks:
            writer.write_table(pa.table(dict(block), schema))


@contextmanager
def _opened(path: Path | None) -> Iterator[TextIO]:
    if path is None:
        yield sys.stdout
    else:
        with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
            yield file


def _json_rows(block: Block) -> Iterator[str]:
    template = "{" + ", ".join(f"{json.dumps(name).replace('%', '%%')}: %s" for name in block) + "}"
    return (template % row for row in zip(*map(_json_cells, block.values()), strict=True))


def _json_cells(column: Any) -> Iterator[str]:
    """Columns of plain text or numbers skip `json.dumps`, which costs several times more a cell."""
    cells = _listed(column)
    kinds = set(map(type, cells))
    if kinds == {str}:
        return map(json.encoder.encode_basestring_ascii, cells)
    if kinds <= {int, float} and isfinite(sum(cells)):
        return map(repr, cells)
    return (json.dumps(None if isinstance(cell, float) and not isfinite(cell) else cell) for cell in cells)


def _flattened(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, json.dumps(value) if isinstance(value, list) else value


def _listed(column: Any) -> list[Any]:
    return column.tolist() if hasattr(column, "tolist") else list(column)


def _shown(cell: Any) -> str:
    if isinstance(cell, list):
        return ", ".join(map(_shown, cell))
    if cell is None or cell != cell:
        return ""
    return f"{cell:.4f}" if isinstance(cell, float) else _printable(str(cell))


def _printable(text: str) -> str:
    """Text from a file must not be able to steer the terminal."""
    return _CONTROL.sub(" ", text)


def _inert(cell: Any) -> Any:
    """A leading apostrophe stops a spreadsheet from running the cell as a formula."""
    if isinstance(cell, str):
        return f"'{cell}" if cell.lstrip(" \n").startswith(_FORMULA_START) else cell
    if isinstance(cell, list | dict):
        return json.dumps(cell, ensure_ascii=False)
    return cell if cell == cell else None
