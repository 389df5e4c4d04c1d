"""The parts of egcf that need packages of their own."""

from collections.abc import Iterator
from contextlib import contextmanager

from egcf.errors import SettingError


@contextmanager
def extra(name: str, job: str) -> Iterator[None]:
    """Wraps the imports of an extra, so that a missing one names the command that installs it."""
    try:
        yield
    except ImportError as error:
        raise SettingError(f"""{job} needs an extra: run `pip install ".[{name}]"` in egcf's folder.""") from error
