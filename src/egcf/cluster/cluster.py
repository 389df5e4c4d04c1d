"""The Python API for several workers."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout

from egcf.errors import DataError, SettingError
from egcf.extras import extra
from egcf.files import make_folder
from egcf.models import MODELS, model_class
from egcf.models.base import Model
from egcf.recommender.lists import Block
from egcf.recommender.recommender import Recommender
from egcf.reviews.columns import plain
from egcf.reviews.fingerprint import fingerprint
from egcf.reviews.pieces import Piece, name_of, pieces_of
from egcf.reviews.reading import listed, read_items, read_orders, read_reviews
from egcf.reviews.reviews import Source, summed
from egcf.reviews.rows import warn_of
from egcf.shop.model_file import WORK_LOCK, WORK_MARKER
from egcf.text.encoders import pretrained_name

with extra("cluster", "Using several workers"):
    from egcf.cluster.chunks import Chunk, Chunker
    from egcf.cluster.connecting import Crew, connected
    from egcf.cluster.joining import joined
    from egcf.cluster.listing import everyones_lists
    from egcf.cluster.shares import Shares
    from egcf.cluster.tasks import mapped
    from egcf.cluster.training import Job


class Cluster:
    """In a `with` block: so many `workers` on a Ray of this machine's own, or on the cluster at `address`.

    A cluster has one worker a node unless told otherwise. Its nodes need the same egcf, and a shared disk.
    """

    def __init__(self, workers: int | None = None, address: str | None = None) -> None:
        if not (address if workers is None else isinstance(workers, int) and workers >= 1):
            raise SettingError("Give a number of workers from 1 up, or a cluster's address.")
        self._workers, self._address, self._stack = workers, address, ExitStack()
        self._crew: Crew | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._crew = None
        self._stack.close()

    @property
    def crew(self) -> Crew:
        """Ray starts here, once a request has been found sound."""
        self._crew = self._crew or self._stack.enter_context(connected(self._workers, self._address))
        return self._crew

    def fit(
        self,
        model: Model[Any],
        reviews: Any,
        items: Any = None,
        *,
        validation: Any = None,
        interactions: Any = (),
        work: str | Path | None = None,
        erased: Collection[str] = (),
        on_read: Callable[[list[Source]], None] = lambda sources: None,
        **columns: Any,
    ) -> Recommender:
        """As `model.fit(read_reviews(reviews, interactions=interactions, **columns), items, validation=validation)`.

        The folder `work` keeps all that is done, so that the same call goes on from there; delete it once the model
        is saved. `erased` are digests of users to leave out, and `on_read` is told how the files were understood.
        """
        _check(model)
        items, encoder = None if items is None else read_items(items), getattr(model.settings, "encoder", "none")
        if name := pretrained_name(encoder):  # A worker starts in another folder.
            model, encoder = model.changed(encoder=name), name
        model = model.changed(device="cpu")
        with ExitStack() as stack:
            if work is None:
                shared = tempfile.TemporaryDirectory(".egcf-work", ".", "." if self._address else None, True)
                work = stack.enter_context(shared)
            chunker = Chunker(stack.enter_context(_claimed(Path(work))), encoder, tuple(sorted(erased)))
            orders = listed(interactions)
            read = [self._cut(chunker, reviews, columns), *(self._cut(chunker, each, None) for each in orders)]
            on_read([source for _, sources in read for source in sources])
            shares = Shares(
                chunker,
                read[0][0],
                [(name_of(each), chunks) for each, (chunks, _) in zip(orders, read[1:], strict=True)],
                None if validation is None else self._cut(chunker, validation, columns)[0],
            )
            if chunker.encoder != "none":
                list(mapped(chunker.encode, shares.reviews, self.crew, "Encoding"))
            job = f"{version('egcf')} {model.name} {model.settings!r} {self.crew.workers} {shares!r}"
            parts = Job(model, shares, items, chunker.folder / fingerprint(job, items)).run(self.crew)
            return joined(parts, chunker.folder.parent)

    def recommend_blocks(self, path: str | Path, k: int = 10, items: Any = None, **options: Any) -> Iterator[Block]:
        """As `load(path).with_items(items).recommend_blocks(None, k, **options)`."""
        return everyones_lists(Path(path), k, None if items is None else read_items(items), options, self.crew)

    def _cut(self, chunker: Chunker, source: Any, columns: dict[str, Any] | None) -> tuple[list[Chunk], list[Source]]:
        """Workers read the files. What only this process can reach, such as a table or a query, it reads itself."""
        read = read_orders if columns is None else lambda each: read_reviews(each, **columns)
        pieces = list(pieces_of(source))
        files = [part for piece in pieces if _is_file(piece) for part in piece.split()]
        here = [chunker.cut(read(piece), columns) for piece in pieces if not _is_file(piece)]
        there = list(mapped(partial(chunker.cut, columns=columns), files, self.crew, "Reading")) if files else []
        if not (chunks := [chunk for chunks, _ in here + there for chunk in chunks]):
            read(source)  # Says why.
            raise DataError(f"{name_of(source)}: all its users have been erased.")
        sources = _by_file([each for _, sources in there for each in sources])
        warn_of(name_of(source), sources)
        return chunks, [each for _, sources in here for each in sources] + sources


def _is_file(piece: Any) -> bool:
    """Standard input and pipes are not."""
    return isinstance(piece, Piece) and os.path.isfile(piece.path) and not piece.name.startswith("/dev/")  # noqa: PTH113


def _check(model: Model[Any]) -> None:
    if not model.on_workers or model.name not in MODELS:
        able = ", ".join(name for name in MODELS if model_class(name).on_workers)
        raise SettingError(f"The model {model.name} fits in one process only. These can use workers: {able}.")
    if model.settings.device == "cuda":
        raise SettingError("Workers train on their CPUs. Leave out --device cuda, or --workers and --cluster.")


@contextmanager
def _claimed(folder: Path) -> Iterator[Path]:
    """The folder will hold the reviews, and will be deleted, so it must be private and ours."""
    if folder.exists() and (not folder.is_dir() or (any(folder.iterdir()) and not (folder / WORK_MARKER).exists())):
        raise SettingError(f"{folder} exists, and is not the work of an earlier fit. Move it, or use another name.")
    make_folder(folder, 0o700)
    (folder / WORK_MARKER).touch()
    try:
        lock = FileLock(folder / WORK_LOCK).acquire(blocking=False)
    except Timeout:
        raise SettingError(f"Another fit is at work in {folder}. Wait for it, or use another name.") from None
    try:
        with lock:
            yield folder.resolve()
    finally:
        if {path.name for path in folder.iterdir()} <= {WORK_MARKER, WORK_LOCK}:  # Nothing worth keeping was done.
            shutil.rmtree(folder)


def _by_file(pieces: list[Source]) -> list[Source]:
    files: dict[str, Source] = {}
    for piece in pieces:
        if earlier := files.get(piece.name):
            if earlier.columns != piece.columns:
                raise DataError(f"{piece.name}: its parts suggest different columns. Name them with --text-col.")
            aside, unread = summed([earlier.set_aside, piece.set_aside]), summed([earlier.unreadable, piece.unreadable])
            piece = replace(earlier, rows=earlier.rows + piece.rows, set_aside=aside, unreadable=unread)
        files[piece.name] = piece
    for role in "user", "item":  # One process would compare the two files' ids, which none here has.
        if len(names := {plain(str(each.columns[role])): each.name for each in files.values()}) > 1:
            raise DataError(f"{' and '.join(names.values())} name their {role} column differently. Rename one.")
    return list(files.values())
