"""Writing a file whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from egcf.errors import SettingError

SQLITE_START = b"SQLite format 3"


def check_writable(path: Path) -> None:
    """Lets a long job fail at its start instead of its end."""
    if path.exists() and not path.is_file():
        raise SettingError(f"Cannot write {path}: it is a folder or a device. Give the name of a file.")
    if not path.resolve().parent.is_dir():
        raise SettingError(f"Cannot write {path}: there is no folder {path.parent}.")
    if not os.access(path.resolve().parent, os.W_OK):
        raise SettingError(f"Cannot write {path}: the folder {path.parent} is not writable.")


def stamp_of(path: Path, anywhere: bool = False) -> str:
    """Changes whenever the file does, and survives a rename. Empty for a file that is not there.

    One that holds `anywhere` does without the inode, which need not be the same on every machine.
    """
    with suppress(OSError):
        found = path.stat()
        return f"{'' if anywhere else found.st_ino} {found.st_size} {found.st_mtime_ns}"
    return ""


def make_folder(folder: Path, mode: int = 0o777) -> None:
    try:
        folder.mkdir(mode, parents=True, exist_ok=True)
    except OSError as error:
        raise SettingError(f"Cannot make the folder {folder}: {error.strerror}. Name another.") from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a draft, which replaces `path` by a rename only if the block ends without an error.

    The draft has a hidden folder to itself, because some writers put a temporary file of their own beside it.
    """
    from filelock import FileLock

    check_writable(path)
    path = path.resolve()
    remove_dead_drafts(path.parent)
    folder = Path(tempfile.mkdtemp(".egcf-draft", ".", path.parent))
    draft = folder / "draft"
    try:
        with FileLock(folder / "lock"):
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
        shutil.rmtree(folder, ignore_errors=True)


def remove_dead_drafts(folder: Path) -> None:
    """Deletes what killed writers left in `folder`. A live writer holds its lock from before its draft exists."""
    from filelock import FileLock

    for draft in list(folder.glob(".*.egcf-draft/draft")):
        with suppress(OSError), FileLock(draft.with_name("lock"), blocking=False):
            shutil.rmtree(draft.parent)
