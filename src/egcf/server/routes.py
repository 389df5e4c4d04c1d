"""The routes under /v1."""

import time
from typing import Annotated

from fastapi import APIRouter, Body, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic_core import to_json

from egcf.errors import DataError, ModelFileError
from egcf.recommender.asking import UnknownId
from egcf.recommender.reasons import Explanation, additive
from egcf.reviews.strings import digest
from egcf.server import schemas as s
from egcf.server.routing import LISTS, Route
from egcf.server.served import Record, Served, records
from egcf.server.service import Service

_SECONDS_FOR_A_BUSY_FILE = 10
Search = Annotated[str, Query(max_length=s.MAX_ID, description="Part of the name, in any letter case.")]
router = APIRouter(prefix="/v1", route_class=Route, responses={"4XX": {"model": s.Problem}})


def _of(request: Request) -> tuple[Service, Served]:
    service = request.app.state.service
    return service, service.live.served


def _reply(body: bytes | Record) -> Response:
    return Response(body if isinstance(body, bytes) else to_json(body), media_type="application/json")


@router.get(
    "/users/{user:path}/recommendations",
    tags=[LISTS],
    response_model=s.Recommendations,
    openapi_extra=s.Options.parameters("user"),
)
async def recommend_for_user(request: Request) -> Response:
    """The best items for one user. An unknown user gets popular ones."""
    (service, served), query = _of(request), request.scope["query_string"]
    options = s.Options.of_query(query)
    service.check_key(request, lists_only=not options["reasons"])
    person = served.person(s.path_id(request.path_params["user"]))
    key = person.id, person.version, query
    if (body := served.cache.get(key)) is None:
        body = to_json({"items": await service.lists(served, [person], options)})
        served.cache.put(key, body, len(person.id) + len(query))
    return _reply(body)


@router.post("/recommendations", tags=[LISTS], response_model=s.Recommendations)
async def recommend(request: Request, asked: s.ListsRequest) -> Response:
    """The best items for several users, or for a history, which adds to a known user's reviews."""
    service, served = _of(request)
    service.check_key(request, lists_only=not asked.reasons)
    histories = asked.histories()
    people = [served.person(user, rows) for user, rows in histories.items()]
    items = await service.lists(served, people, asked.model_dump(exclude={"users", "history"}))
    unknown = served.unknown_items([row for rows in histories.values() for row in rows])
    return _reply({"items": items, "unknown_items": unknown})


@router.get(
    "/items/{item:path}/similar", tags=[LISTS], response_model=s.Similar, openapi_extra=s.Filters.parameters("item")
)
async def similar(request: Request) -> Response:
    """The items most like one item."""
    service, served = _of(request)
    item, filters = s.path_id(request.path_params["item"]), s.Filters.of_query(request.scope["query_string"])
    items = await service.score(lambda: list(records(served.model.similar_blocks(item, **filters))))
    return _reply({"items": items})


@router.get("/items", tags=[LISTS])
async def find_items(request: Request, q: Search = "", k: s.K = 10) -> Record:
    """Items by id or title, the most reviewed first."""
    service, served = _of(request)
    return {"items": await service.score(served.find_items, q.strip(), k)}


@router.get("/users/{user:path}/explanations/{item:path}", tags=["Users"], response_model=Explanation)
async def explain_for_user(request: Request, user: str, item: str) -> Response:
    """What each of the user's reviews contributes to the item's score."""
    service, served = _of(request)
    return _reply(await service.score(served.explain, served.person(s.path_id(user)), s.path_id(item)))


@router.post("/explanations", tags=["Users"], response_model=Explanation)
async def explain(request: Request, asked: s.ExplanationRequest) -> Response:
    """The same for a history, all of which is taken to be one user's."""
    service, served = _of(request)
    person = served.person(asked.user_id or "", [review.row() for review in asked.history])
    return _reply(await service.score(served.explain, person, asked.item_id))


@router.get("/users", tags=["Users"])
async def find_users(request: Request, q: Search = "", k: s.K = 10) -> Record:
    """Users by id. One who is known only from posted reviews is found by their whole id."""
    service, served = _of(request)
    found = await service.score(served.find_users, q := q.strip(), k)
    if q not in (user["user_id"] for user in found) and (rows := served.person(q).rows):
        found = [{"user_id": q, "reviews": len(rows)}, *found[: k - 1]]
    return {"users": [user for user in found if not served.person(user["user_id"]).erased]}


@router.get("/users/{user:path}/reviews", tags=["Users"])
async def reviews_of_user(request: Request, user: str) -> Record:
    """The user's reviews of items that the model knows, newest first."""
    service, served = _of(request)
    person = served.person(s.path_id(user))
    if not (reviews := await service.score(served.reviews, person)) and not person.rows:
        raise UnknownId(f"There is no review by the user {person.id!r}.")
    return {"reviews": reviews}


@router.delete("/users/{user}", tags=["Changes"], responses={202: {"model": s.Erasure}})
async def erase(request: Request, response: Response, user: str) -> s.Erasure:
    """Erases the user's reviews, quotes and vectors from the model file and the log, for good."""
    service, served = _of(request)
    file, person = service.live.file, served.person(s.path_id(user))
    had = len(await service.score(served.reviews, person)) + len(served.unknown_items(person.rows))
    await run_in_threadpool(file.log.erase, [digest(person.id)])
    try:
        finished = await run_in_threadpool(file.scrub, _SECONDS_FOR_A_BUSY_FILE)
    except (ModelFileError, OSError):
        finished = False  # The watcher tries again, and says why it fails.
    response.status_code = 200 if finished else 202
    return s.Erasure(reviews=had, finished=finished)


@router.post("/reviews", tags=["Changes"])
async def post_reviews(
    request: Request, reviews: Annotated[list[s.PostedReview], Body(max_length=s.MAX_REVIEWS)]
) -> s.Stored:
    """Stores all the reviews or none, before it replies. They shape their users' next lists."""
    service, served = _of(request)
    additive(served.model, "take in new reviews")
    if scale := served.model.rating_scale:
        # A sender on another scale would be misread: one star is a like among ratings of 0 and 1.
        for n, review in enumerate(reviews):
            if review.rating is not None and not min(scale[0], 0) <= review.rating <= scale[1]:
                raise DataError(f"body.{n}.rating: this model's ratings run from {scale[0]:g} to {scale[1]:g}.")
    now = time.time()
    rows = [review.row(now) for review in reviews]
    stored = await run_in_threadpool(served.log.add, rows)
    service.live.metrics.posted.inc(stored)
    return s.Stored(stored=stored, of_erased_users=len(rows) - stored, unknown_items=served.unknown_items(rows))


@router.get("/model", tags=["Model"])
async def describe_model(request: Request) -> Record:
    """The model's size, its accuracy on held-out rows, and whether a full fit is due."""
    _, served = _of(request)
    model = served.model
    sizes = {"users": len(model.reviews.users), "items": len(model.reviews.items), "reviews": len(model.reviews)}
    shown = ("model", "held_out", "scores_histories", "advice", "rating_scale")
    return sizes | {name: getattr(model, name) for name in shown}
