"""Writing a file whole or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from egcf.errors import SettingError


def check_writable(path: Path) -> None:
    """Lets a long job fail at its start instead of its end."""
    if path.exists() and not path.is_file():
        raise SettingError(f"Cannot write {path}: it is a folder or a device. Give the name of a file.")
    if not path.resolve().parent.is_dir():
        raise SettingError(f"Cannot write {path}: there is no folder {path.parent}.")
    if not os.access(path.resolve().parent, os.W_OK):
        raise SettingError(f"Cannot write {path}: the folder {path.parent} is not writable.")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a draft beside `path`, which replaces it by a rename only if the block ends without an error."""
    check_writable(path)
    path = path.resolve()
    draft = path.with_name(f".{uuid.uuid4().hex}.egcf-draft")
    try:
        draft.touch()
        if path.exists():
            shutil.copymode(path, draft)
        mode = draft.stat().st_mode
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.chmod(mode)  # A writer may have put a file of its own in the draft's place.
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
