"""Our own models, through the Python API."""

import time
from functools import partial
from pkgutil import resolve_name
from typing import Any

import numpy as np

import egcf
from egcf.models import MODELS
from peers.job import Job


def lists(job: Job) -> None:
    """A model that reads no text is spared the file's, as the peers are."""
    model = resolve_name(MODELS[job.model])(**job.grid[0])
    read = partial(egcf.read_reviews, text_col=None if hasattr(model.settings, "encoder") else "")
    validation = job.file("validation.parquet")
    fitted = model.fit(read(job.file("train.parquet")), validation=read(validation) if validation.exists() else None)
    fitted.recommend(k=job.k)[["user_id", "item_id"]].to_parquet(job.lists)
    job.say(settings=fitted.settings)


def curve(job: Job) -> None:
    """The training loop's own checks, which use the scorer that the peers' lists get. They are on the clock."""
    from egcf.training.curve import watching

    train, validation = (egcf.read_reviews(job.file(f"{part}.parquet")) for part in ("train", "validation"))
    model = resolve_name(MODELS[job.model])
    model(**job.grid[0] | {"steps": 1}).fit(train, validation=validation)
    job.say(ready=True)

    def say(number: int, start: float, point: dict[str, float]) -> None:
        job.say(trial=number, steps=point["step"], seconds=time.perf_counter() - start, ndcg=point["ndcg"])

    for number, settings in enumerate(job.grid):
        with watching(partial(say, number, time.perf_counter())):
            model(**settings).fit(train, validation=validation)


def rank(job: Job) -> None:
    from egcf.ranking.metrics import user_metrics
    from egcf.recommender.held_out import HeldOut
    from egcf.recommender.scorers import Vectors

    train, test = (egcf.read_reviews(job.file(f"{part}.parquet")) for part in ("train", "test"))
    held_out, everyone, nothing = HeldOut.of(train, test), np.arange(len(train.users)), np.array([], int)

    def top_k(scorer: Vectors) -> np.ndarray:
        return np.concatenate([best for best, _ in scorer.rank(train, everyone, job.k, nothing)])

    def evaluate(scorer: Vectors) -> Any:
        return user_metrics(held_out.lists(scorer, job.k), job.k, held_out.rows, train)["ndcg"].mean()

    for kind in ("trained", "unit"):
        vectors = np.load(job.file(f"{kind}.npz"))
        user, item = train.users.find(vectors["users"].tolist()), train.items.find(vectors["items"].tolist())
        scorer = Vectors(vectors["user"][np.argsort(user)], vectors["item"][np.argsort(item)])
        agreement = np.mean(top_k(scorer)[user] == item[np.load(job.file(f"{kind} lists.npy"))])
        (listing, _), (evaluating, ndcg) = (job.time(partial(work, scorer)) for work in (top_k, evaluate))
        job.say(vectors=kind, top_k=listing, evaluation=evaluating, ndcg=ndcg, agreement=agreement)


def main(job: Job) -> None:
    {"lists": lists, "curve": curve, "rank": rank}[job.task](job)
