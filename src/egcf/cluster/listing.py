"""Every user's list, from workers that each map the model's file."""

from collections.abc import Iterator
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from egcf.cluster.connecting import Crew
from egcf.cluster.tasks import mapped
from egcf.errors import ModelFileError
from egcf.files import stamp_of
from egcf.recommender.lists import Block
from egcf.recommender.recommender import Recommender, load
from egcf.reviews.reviews import Items

_ROWS_A_TASK, _TASKS_A_WORKER = 200_000, 4


def everyones_lists(path: Path, k: int, items: Items | None, options: dict[str, Any], crew: Crew) -> Iterator[Block]:
    """The driver refuses wrong options, and writes what the workers find."""
    path = path.resolve()
    stamp, model = stamp_of(path, anywhere=True), load(path, mapped=True)
    nobody = list((model.with_items(items) if items else model).recommend_blocks([], k, **options))
    users = len(model.reviews.users)
    size = max(min(_ROWS_A_TASK // k, -(-users // (_TASKS_A_WORKER * crew.workers))), 1)
    stretches = [slice(first, first + size) for first in range(0, users, size)]
    results = mapped(partial(_lists, path, stamp, k, items, options), stretches, crew, "Listing")
    return (block for blocks in results for block in blocks) if users else iter(nobody)


def _lists(path: Path, stamp: str, k: int, items: Items | None, options: dict[str, Any], users: slice) -> list[Block]:
    model = _opened(path, stamp)
    return list((model.with_items(items) if items else model).recommend_blocks(users, k, **options))


@lru_cache(1)
def _opened(path: Path, stamp: str) -> Recommender:
    model = load(path, mapped=True)
    if stamp_of(path, anywhere=True) != stamp:
        raise ModelFileError(f"A worker finds another model in {path} than this command did. Run it again.")
    return model
