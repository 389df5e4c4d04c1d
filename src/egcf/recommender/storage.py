"""The model file: safetensors, with the tree of dataclasses that owns the arrays as JSON in its header.

Loading builds only the classes listed here, so a file cannot run code. The names of those classes and of
their fields are the format: changing one needs a new `FORMAT_VERSION` and a migration. The fields that version 2
added have defaults, which is how version 1 opens, and version 3 only adds arrays of float16.
"""

import dataclasses
import json
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from egcf.errors import ModelFileError
from egcf.files import replacing
from egcf.graph.graph import Gate
from egcf.recommender.blend import Blend
from egcf.recommender.hops import FrozenHops, Gating
from egcf.recommender.scorers import Filters, ItemScores, ItemToItem, Vectors
from egcf.reviews.reviews import Items, Reviews
from egcf.reviews.strings import Strings, Vocabulary
from egcf.text.edges import EdgeEncoder
from egcf.text.encoders import ENCODERS
from egcf.text.lexicon import Lexicon
from egcf.text.said import Said

FORMAT_VERSION = 3
_MAX_HEADER_BYTES = 100_000_000
_KINDS = {
    kind.__name__: kind
    for kind in (
        *(Strings, Vocabulary, Reviews, Items),
        *(Lexicon, Said, EdgeEncoder, *ENCODERS.values()),
        *(ItemScores, Vectors, ItemToItem, Filters, Gate, Gating, FrozenHops, Blend),
    )
}
_DTYPES = {"U8": "u1", "I32": "<i4", "I64": "<i8", "F16": "<f2", "F32": "<f4", "F64": "<f8"}


def write(path: Path, contents: dict[str, Any]) -> None:
    arrays: dict[str, np.ndarray] = {}
    tree = json.dumps(_flatten(contents, arrays))
    metadata = {"format": "egcf", "version": str(FORMAT_VERSION), "tree": tree, "xxh3": _digest(tree, arrays)}
    write_arrays(path, arrays, metadata)


def write_arrays(path: Path, arrays: dict[str, np.ndarray], metadata: dict[str, str]) -> None:
    """A safetensors file, whole or not at all."""
    from safetensors import SafetensorError
    from safetensors.numpy import save_file

    with replacing(path) as draft:
        try:
            save_file(arrays, draft, metadata)
        except SafetensorError as error:
            raise OSError(f"Cannot write {path}: {error}") from error


def read(path: Path, mapped: bool = False) -> dict[str, Any]:
    """The contents, with their arrays `mapped` from the file, or else copied."""
    try:
        with path.open("rb") as file:
            size = int.from_bytes(file.read(8), "little")
            if size > _MAX_HEADER_BYTES:
                raise ValueError("no header")
            header = json.loads(file.read(size))
            body = np.asarray(np.memmap(file, np.uint8, "r", offset=8 + size) if mapped else np.fromfile(file, "u1"))
        metadata = header.pop("__metadata__")
        if metadata["format"] != "egcf":
            raise ValueError("another program's file")
        if int(metadata["version"]) > FORMAT_VERSION:
            raise ModelFileError(f"{path} was saved by a newer egcf (format {metadata['version']}). Upgrade egcf.")
        arrays = {
            name: body[slice(*entry["data_offsets"])].view(_DTYPES[entry["dtype"]]).reshape(entry["shape"])
            for name, entry in header.items()
        }
        if _digest(metadata["tree"], arrays) != metadata["xxh3"]:
            raise ValueError("altered")
        return _rebuild(json.loads(metadata["tree"]), arrays)
    except OSError as error:
        raise ModelFileError(f"Cannot open the model {path}: {error.strerror}. `egcf fit` makes one.") from error
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise ModelFileError(
            f"{path} is damaged or is not an egcf model. Copy it again, or make a new one with `egcf fit`."
        ) from error


def looks_like_model(path: Path) -> bool:
    """True of a damaged model too, which a new one may replace."""
    with path.open("rb") as file:
        return file.read(64)[8:].startswith(b'{"__metadata__"')


def _digest(tree: str, arrays: dict[str, np.ndarray]) -> str:
    digest = xxhash.xxh3_128(tree.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name}{array.dtype.str}{array.shape}".encode())
        digest.update(array.reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def _flatten(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    """Turns each value that JSON lacks into `{tag: contents}`, and moves arrays into `arrays`."""
    if isinstance(value, np.ndarray):
        name = str(len(arrays))
        arrays[name] = np.ascontiguousarray(value)
        return {"array": name}
    if getattr(value, "format", None) == "csr":
        return {"csr": _flatten([(value.data, value.indices, value.indptr), tuple(map(int, value.shape))], arrays)}
    if isinstance(value, list | tuple):
        return {type(value).__name__: [_flatten(part, arrays) for part in value]}
    if isinstance(value, dict):
        return {"dict": {key: _flatten(part, arrays) for key, part in value.items()}}
    if dataclasses.is_dataclass(value):
        value = value.packed() if isinstance(value, Strings) else value
        names = [field.name for field in dataclasses.fields(value) if field.metadata.get("stored", True)]
        fields = {name: _flatten(getattr(value, name), arrays) for name in names}
        return {_KINDS[type(value).__name__].__name__: fields}
    return value


def _rebuild(node: Any, arrays: dict[str, np.ndarray]) -> Any:
    if not isinstance(node, dict):
        return node
    [(tag, contents)] = node.items()
    if tag == "array":
        return arrays[contents]
    if tag == "csr":
        from scipy.sparse import csr_array

        matrix = csr_array(*_rebuild(contents, arrays))
        matrix.check_format()  # SciPy's products trust the indexes.
        return matrix
    if tag in ("list", "tuple"):
        parts = [_rebuild(part, arrays) for part in contents]
        return parts if tag == "list" else tuple(parts)
    fields = {key: _rebuild(part, arrays) for key, part in contents.items()}
    return fields if tag == "dict" else _KINDS[tag](**fields)
