"""Names for pieces of work, under which their results are kept so that a rerun can skip them."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import egcf
from egcf.files import make_folder
from egcf.models.base import Model
from egcf.reviews.fingerprint import fingerprint

LIBRARIES = ("egcf", "torch", "numpy", "scipy", "numba", "scikit-learn")


def job_name(model: Model[Any], *details: Any) -> str:
    """Covers the source too: the result of a model that has since been edited must not pass for a new one."""
    own = getattr(inspect.getmodule(type(model)), "__file__", None)
    # A class typed into a notebook has no file, so only its identity can tell it from its next version.
    source = _package(), Path(own).read_text("utf-8") if own else id(type(model))
    settings = model.settings.model_dump_json(), sorted(model.settings.model_fields_set)
    return fingerprint(repr((source, model.name, settings, details)))


@cache
def _package() -> str:
    files = sorted(Path(egcf.__file__).parent.rglob("*.py"))
    return fingerprint(*(path.read_text("utf-8") for path in files), *map(version, LIBRARIES))


@contextmanager
def work_folder(work: str | Path | None) -> Iterator[Path]:
    """`work`, or without it a folder that is deleted afterwards."""
    if work is None:
        with TemporaryDirectory() as folder:
            yield Path(folder)
        return
    make_folder(Path(work), 0o700)
    yield Path(work)
