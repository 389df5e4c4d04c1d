"""The workers' models laid end to end, through files, so that no process has to hold the whole."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np

from egcf.recommender import storage
from egcf.recommender.blend import graph_of, with_graph
from egcf.recommender.recommender import Recommender, load
from egcf.reviews.reviews import Reviews
from egcf.reviews.strings import Strings, Vocabulary


def save_part(model: Recommender, path: Path) -> None:
    """Only the first member saves the item side, which is the same in all."""
    graph = graph_of(model.scorer)
    vectors = {"user": graph and graph.user, "r": graph and graph.gating and graph.gating.vectors}
    if model.reviews.team.rank == 0:
        nobody = np.zeros(len(model.reviews.users), bool), np.zeros(len(model.reviews), bool)
        reviews = replace(model.reviews.take(nobody[1]), users=Vocabulary.of([]))
        replace(model, reviews=reviews, scorer=model.scorer.keeping(*nobody)).save(path.with_name("items"))
    storage.write(path, {"reviews": replace(model.reviews, items=Vocabulary.of([]))} | vectors)


def joined(paths: list[Path], scratch: Path) -> Recommender:
    """Its large arrays are mapped from nameless files in the folder `scratch`, which last as long as it does."""

    def end_to_end(arrays: Iterable[np.ndarray]) -> np.ndarray:
        with TemporaryFile(dir=scratch) as file:
            for array in arrays:
                array.tofile(file)
            file.flush()
            whole = np.asarray(np.memmap(file, array.dtype, "r")) if file.tell() else array
        return whole.reshape(-1, *array.shape[1:]) if whole.size else np.zeros((0, *array.shape[1:]), array.dtype)

    def strings(columns: list[Strings]) -> Strings:
        sizes, data = [len(column.data) for column in columns], end_to_end(column.data for column in columns)
        bounds = end_to_end(_shifted([np.zeros(1, np.int64), *(column.ends for column in columns)], [0, *sizes]))
        return Strings(data, bounds[:-1], bounds[1:])

    model, parts = load(paths[0].with_name("items")), [storage.read(path, mapped=True) for path in paths]
    own = [part["reviews"] for part in parts]
    reviews = Reviews(
        Vocabulary(strings([part.users.ids for part in own])),
        model.reviews.items,
        end_to_end(_shifted([part.user for part in own], [len(part.users) for part in own])),
        *(end_to_end(getattr(part, name) for part in own) for name in ("item", "rating", "time")),  # type: ignore
        text=strings([part.text for part in own]),
    )
    scorer = model.scorer
    if graph := graph_of(model.scorer):
        gating = graph.gating and replace(graph.gating, vectors=end_to_end(part["r"] for part in parts))
        scorer = with_graph(scorer, replace(graph, user=end_to_end(part["user"] for part in parts), gating=gating))
    return replace(model, reviews=reviews, scorer=scorer)


def _shifted(arrays: list[np.ndarray], sizes: list[int]) -> Iterator[np.ndarray]:
    """Indexes into things of these `sizes`, as indexes into those things laid end to end."""
    return (array + sum(sizes[:n]) for n, array in enumerate(arrays))
