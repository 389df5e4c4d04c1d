"""Names for pieces of work, under which their results are kept so that a rerun can skip them."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import egcf
from egcf.errors import SettingError
from egcf.models.base import Model
from egcf.reviews.fingerprint import fingerprint

LIBRARIES = ("egcf", "torch", "numpy", "scipy", "numba", "scikit-learn")


def job_name(model: Model[Any], *details: Any) -> str:
    """Covers the source too: the result of a model that has since been edited must not pass for a new one."""
    files = sorted(Path(egcf.__file__).parent.rglob("*.py"))
    own = getattr(inspect.getmodule(type(model)), "__file__", None)
    # A class typed into a notebook has no file, so only its identity can tell it from its next version.
    source = [path.read_text("utf-8") for path in files], Path(own).read_text("utf-8") if own else id(type(model))
    settings = model.settings.model_dump_json(), sorted(model.settings.model_fields_set)
    return fingerprint(repr((source, [version(name) for name in LIBRARIES], model.name, settings, details)))


@contextmanager
def work_folder(work: str | Path | None) -> Iterator[Path]:
    """`work`, or without it a folder that is deleted afterwards."""
    if work is None:
        with TemporaryDirectory() as folder:
            yield Path(folder)
        return
    try:
        Path(work).mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise SettingError(f"Cannot keep results in {work}: {error.strerror}. Give --work another folder.") from error
    yield Path(work)
