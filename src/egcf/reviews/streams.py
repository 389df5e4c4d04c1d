"""A path in; its bytes, unpacked, or its lines of text out. The limits of size are here."""

from __future__ import annotations

import io
import json
import re
import shutil
import sys
import zipfile
import zlib
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Any

from egcf.databases import check_not_address
from egcf.errors import DataError

MAX_CELL = 16 << 20
MAX_TYPED = 1 << 20
MAX_COLUMNS = 2000
MAX_NESTING = 64
MAX_EXPANSION, ALWAYS_ALLOWED = 200, 256 << 20  # Review files shrink about fivefold when packed.
FORMATS = "egcf reads CSV, TSV, JSON, Parquet and Excel"
TOO_LONG = f"is over the limit of {MAX_CELL >> 20} MiB. Shorten it, or close its quotes."

_CODECS = {"gzip": rb"\x1f\x8b", "bz2": rb"BZh\d1AY", "zstd": rb"\x28\xb5\x2f\xfd"}
_STRAY, _NOT_ASCII = re.compile("[\udc80-\udcff]"), re.compile("[^\0-\x7f]+")
# How Central European and Turkish letters look in Windows-1252.
_MISREAD = re.compile(r"[žšýðþ]|(?<=[a-z])[³¹¿¾Ÿ](?=[a-z])|õ(?!e)")
_AS_WINDOWS = {0xDC00 + byte: bytes([byte]).decode("cp1252", "replace") for byte in range(128, 256)}


def head(file: IO[bytes], size: int = 16) -> bytes:
    file.seek(0)
    start = file.read(size)
    file.seek(0)
    return start


def check_expansion(unpacked: int, packed: int) -> None:
    if unpacked > max(MAX_EXPANSION * packed, ALWAYS_ALLOWED):
        raise DataError(f"it unpacks to over {MAX_EXPANSION} times its size, which is the limit. Save it as plain CSV.")


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    """A file that can be read more than once. `-` is standard input."""
    try:
        with ExitStack() as stack:
            file: IO[bytes] = sys.stdin.buffer if str(path) == "-" else stack.enter_context(path.open("rb"))
            if str(path) == "-" or not file.seekable():
                shutil.copyfileobj(file, file := stack.enter_context(SpooledTemporaryFile(1 << 24)))
            if inner := _inner(packed := file):
                file = stack.enter_context(SpooledTemporaryFile(1 << 24))
                while piece := inner.read(1 << 20):
                    file.write(piece)
                    check_expansion(file.tell(), packed.tell())
            file.seek(0)
            yield file
    except FileNotFoundError:
        raise DataError("there is no such file. Check the path.") from None
    except IsADirectoryError:
        raise DataError("this is a folder. Name a file in it.") from None
    except PermissionError:
        raise DataError("permission to read it was denied. Check the file's permissions.") from None
    except (OSError, EOFError, ValueError, NotImplementedError, zlib.error, zipfile.BadZipFile) as error:
        raise DataError(f"it is damaged, cut short or unreadable ({error}). Export it again.") from None


def _inner(file: IO[bytes]) -> Any:
    """The stream of what a compressed file, or a zip archive that is no workbook, holds."""
    start = head(file)
    for codec, magic in _CODECS.items():
        if re.match(magic, start):
            import pyarrow as pa

            return pa.input_stream(file, codec)
    if start.startswith(b"PK\x03\x04"):
        archive = zipfile.ZipFile(file)
        if any(member.flag_bits & 1 for member in archive.infolist()):
            raise DataError("this zip archive has a password. Unpack it first.")
        names = [name for name in archive.namelist() if not re.search(r"/$|^__MACOSX|(^|/)\.", name)]
        if not {"[Content_Types].xml", "mimetype"} & set(names):
            if len(names) != 1:
                raise DataError(f"this zip archive holds {len(names)} files. Unpack it, and name the folder.")
            return archive.open(names[0])
    return None


def read_text(path: Path) -> str:
    """A file that a person wrote, such as settings or a query."""
    check_not_address(path)
    try:
        with opened(path) as file:
            if file.seek(0, io.SEEK_END) > MAX_TYPED:
                raise DataError(f"it is over the limit of {MAX_TYPED >> 20} MiB. Check the path.")
            return "".join(lines(file, []))
    except DataError as error:
        raise DataError(f"{path}: {error}") from None


def lines(file: IO[bytes], notes: list[str], longest: int = MAX_CELL) -> Generator[str, None, None]:
    """Unicode text, with any line ending. Bytes that are not UTF-8 are read as Windows-1252, each on its own."""
    encoding = json.detect_encoding(head(file, 4))
    text = io.TextIOWrapper(file, encoding, "surrogateescape")
    strays = letters = runs = misread = first = 0
    try:
        for number, line in enumerate(iter(partial(text.readline, longest + 1), ""), 1):
            if len(line) > longest:
                raise DataError(f"line {number:,} {TOO_LONG}")
            if not line.isascii():
                line = line.removeprefix("\ufeff")  # Left where files were joined.
                if found := len(_STRAY.findall(line)):
                    others = _NOT_ASCII.findall(line)
                    strays, letters, runs = strays + found, letters + sum(map(len, others)), runs + len(others)
                    line, first = line.translate(_AS_WINDOWS), first or number
                    misread += len(_MISREAD.findall(line))
            yield line
    finally:
        if not file.closed:
            text.detach()
    # Western accents stand alone among plain letters, where other scripts make whole words of such bytes.
    if (strays > max(4, letters / 3) and letters > 2 * runs) or misread > max(1, strays / 20):
        raise DataError(f"line {first:,} is not text in a known encoding; {FORMATS}. Save it as UTF-8.")
    if strays:
        notes.append(f"Bytes that are not UTF-8 were read as Windows-1252: {strays:,}, from line {first:,} on.")
