"""A short name for exactly this data, whatever file or order of rows it came in."""

from collections.abc import Iterator
from dataclasses import fields
from typing import Any

import numpy as np
import xxhash

from egcf.reviews.reviews import Items, Reviews
from egcf.reviews.strings import Strings, Vocabulary

_BLOCK = 1 << 18


def fingerprint(*parts: Reviews | Items | str | None) -> str:
    digest = xxhash.xxh3_64()
    for array in _arrays(parts):
        digest.update(str(array.shape).encode())
        digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def _arrays(value: Any) -> Iterator[np.ndarray]:
    if isinstance(value, np.ndarray):
        yield np.nan_to_num(value, nan=-np.inf) if value.dtype.kind == "f" else value.astype(np.int64)
    elif isinstance(value, Strings):
        yield from (value.take(slice(n, n + _BLOCK)).packed().data for n in range(0, len(value), _BLOCK))
        yield value.ends - value.starts
    elif isinstance(value, Reviews | Items | Vocabulary):
        names = (
            field.name for field in fields(value) if field.name != "sources" and field.metadata.get("stored", True)
        )
        yield from _arrays([getattr(value, name) for name in names])
    elif isinstance(value, list | tuple | dict):
        for part in value.items() if isinstance(value, dict) else value:
            yield from _arrays(part)
    else:
        yield np.frombuffer(str(value).encode(), np.uint8)
