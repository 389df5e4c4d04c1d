"""Cells of any Arrow type in; ids, text, numbers, ratings and vectors out."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Sequence
from functools import partial, reduce
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from egcf.errors import DataError

MISSING = ["", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "\\n", "-", "–", "—", "?"]
NUMBER = r"[+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d+)?"
_RATING = re.compile(rf"(?:rated )?({NUMBER}) ?(?:(?:/|out of|of|von|sur|de|su) ?{NUMBER})? ?(?:[^\W\d]+|[%★*])?")
_VERDICTS = dict.fromkeys(["true", "yes", "y", "recommended", "positive", "like"], 1.0)
_VERDICTS |= dict.fromkeys(["false", "no", "n", "not recommended", "negative", "dislike"], 0.0)


def texts(cells: pa.Array) -> pa.Array:
    """Trimmed text, empty where missing. Whole numbers give their plain digits, and lists are joined."""
    kind = cells.type
    if pa.types.is_dictionary(kind):
        cells = texts(cells.dictionary).take(cells.indices)
    elif pa.types.is_floating(kind):
        numbers = floats(cells)
        whole = (numbers == np.trunc(numbers)) & (np.abs(numbers) < 2.0**63)
        digits = pa.array(np.where(whole, numbers, 0).astype(np.int64)).cast(pa.string())
        cells = pc.if_else(whole, digits, pc.if_else(np.isnan(numbers), "", cells.cast(pa.string())))
    elif pa.types.is_decimal(kind):
        cells = pc.replace_substring_regex(cells.cast(pa.string()), r"\.0+$", "")
    elif pa.types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType):
        cells = pa.array(map(in_words, cells.to_pylist()), pa.large_string())
    cells = pc.utf8_trim_whitespace(cells.cast(pa.large_string()).fill_null(""))
    # macOS stores an accent apart from its letter.
    return rewritten(cells, pc.invert(pc.string_is_ascii(cells)), partial(normalize, "NFC"))


def rewritten(cells: pa.Array, rows: pa.Array, rewrite: Callable[[str], str]) -> pa.Array:
    if not rows.true_count:
        return cells
    return pc.replace_with_mask(cells, rows, pa.array(map(rewrite, cells.filter(rows).to_pylist()), cells.type))


def in_words(cell: object) -> str:
    if isinstance(cell, dict):
        return json.dumps(cell, ensure_ascii=False, default=str)
    return ", ".join(map(in_words, cell)) if isinstance(cell, list) else "" if cell is None else str(cell)


def floats(cells: pa.Array) -> np.ndarray:
    """Numbers as float64, NaN where missing or infinite."""
    numbers = cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    return np.where(np.isfinite(numbers), numbers, np.nan)


def numbers(cells: pa.Array) -> np.ndarray:
    """As `floats`, from text too, with a decimal point or comma."""
    if pa.types.is_floating(cells.type):
        return floats(cells)
    spelled = texts(cells)
    return floats(pc.replace_substring(pc.if_else(among(spelled, MISSING), None, spelled), ",", "."))


def flags(cells: pa.Array) -> np.ndarray:
    return cells.to_numpy(zero_copy_only=False)


def among(cells: pa.Array, words: Sequence[str]) -> np.ndarray:
    """Which cells are one of these lower-case words, in any case."""
    return flags(pc.is_in(pc.utf8_lower(cells), pa.array(words, cells.type)))


def by_distinct(cells: pa.Array, parse: Callable[[list[str]], Sequence[float]]) -> np.ndarray:
    """Parses each distinct text once, since a column of millions holds few of them."""
    coded = cells.dictionary_encode()
    return np.array(parse(coded.dictionary.to_pylist()), np.float64)[coded.indices.to_numpy()]


def ids(cells: pa.Array) -> pa.Array:
    spelled = texts(cells)
    damaged = np.zeros(len(cells), bool)
    if pc.match_substring_regex(spelled, r"^[\[{=']|^-?\d+[.,\x{a0}eE]").true_count:  # Few files need more than this.
        spelled = _without_number_formats(spelled)
        damaged |= flags(pc.match_substring_regex(spelled, r"^\d([.,]\d+)?[eE]\+\d\d$"))
    if pa.types.is_nested(cells.type) or pc.match_substring_regex(spelled, r'^(\{"|\[["{]|\[[\d, ]+\]$)').true_count:
        raise DataError("it holds lists or nested records. Put one id in each row, in a column of its own.")
    if pa.types.is_floating(cells.type):
        damaged |= np.abs(floats(cells)) > 2.0 ** (np.finfo(f"float{cells.type.bit_width}").nmant + 1)
    if damaged.any():
        raise DataError(
            f"the id {spelled[damaged.argmax()]} was stored as a rounded number and has lost digits. "
            "Export the column as text."
        )
    return spelled


def _without_number_formats(ids: pa.Array) -> pa.Array:
    """pandas writes `1024.0` in a column with a gap, spreadsheets `1,024`, and exports that guard zeros `="007"`.

    A CSV such as egcf writes has an apostrophe before an id that a spreadsheet would run as a formula.
    """
    for whole, added in (r"-?\d+\.0+", r"\.0+$"), (r"\d{1,3}([,\x{a0}]\d{3})*", r"\D"):
        if not pc.match_substring_regex(ids, f"^({whole})?$").false_count:
            return pc.replace_substring_regex(ids, added, "")
    return pc.replace_substring_regex(ids, r"""^="(.*)"$|^'([=+@-])""", r"\1\2")


def joined(columns: Sequence[pa.Array]) -> pa.Array:
    """Each row's texts, a line each, without the empty ones."""
    newline = pa.scalar("\n", pa.large_string())
    return reduce(lambda a, b: pc.utf8_trim(pc.binary_join_element_wise(a, b, newline), "\n"), columns)


def ratings(cells: pa.Array) -> np.ndarray:
    """Ratings on their own scale, NaN where missing or unreadable."""
    if pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type):
        return floats(cells).astype(np.float32)
    return by_distinct(texts(cells), lambda distinct: list(map(_rating, distinct))).astype(np.float32)


def _rating(cell: str) -> float:
    word = " ".join(normalize("NFKC", cell[:100].replace("½", ".5")).lower().replace("\ufe0f", "").split())
    if word in _VERDICTS:
        return _VERDICTS[word]
    if re.fullmatch("[★⭐*]+☆*", word):
        return len(word.rstrip("☆"))
    if len(word) < 50 and (match := _RATING.fullmatch(word)):
        rating = float(match[1].replace(",", "."))
        if abs(rating) < 1e30:
            return rating
    return np.nan


def vectors(cells: pa.Array) -> np.ndarray:
    """Lists of numbers, or text such as `[0.1, 0.2]`, as rows × width, zero where missing."""
    advice = "Each cell must be empty or a list of finite numbers, all of one length; see --vector-col."
    try:
        if not pa.types.is_nested(cells.type):
            inner = pc.utf8_trim(texts(cells), "[] \n")
            cells = pc.split_pattern_regex(pc.if_else(among(inner, MISSING), None, inner), r"[,\s]+")
        lengths = pc.list_value_length(cells).fill_null(0).to_numpy()
        numbers = pc.list_flatten(cells).cast(pa.float32(), safe=False).to_numpy(zero_copy_only=False)
    except pa.ArrowException:
        raise DataError(f"it does not hold vectors. {advice}") from None
    width = lengths.max()
    if len(numbers) != width * np.count_nonzero(lengths) or not np.isfinite(numbers).all():
        raise DataError(f"its vectors differ in length or have gaps. {advice}")
    matrix = np.zeros((len(cells), width), np.float32)
    matrix[lengths > 0] = numbers.reshape(np.count_nonzero(lengths), width)
    return matrix
