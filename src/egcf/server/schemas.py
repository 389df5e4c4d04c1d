"""What requests and replies hold, with every limit."""

from datetime import datetime
from functools import lru_cache
from typing import Annotated, Any, Literal, Self
from urllib.parse import parse_qsl, unquote

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    field_validator,
    model_validator,
)

from egcf.errors import SettingError
from egcf.recommender.asking import unix_seconds
from egcf.recommender.filtering import conditions
from egcf.reviews.rows import PLACEHOLDER_USERS
from egcf.shop.log import Row

MAX_BODY_BYTES = 8 * 2**20
MAX_K = MAX_USERS = MAX_REVIEWS = 1_000
MAX_HISTORY, MAX_TEXT, MAX_ID = 10_000, 100_000, 512
# Users × k. Reasons and diversity cost much more for each row.
MAX_ROWS, MAX_SLOW_ROWS = 100_000, 2_000


def _digits(value: Any) -> Any:
    return str(value) if type(value) is int else value


Id = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_ID), BeforeValidator(_digits)]
Ids = Annotated[list[Id], Field(fail_fast=True)]
K = Annotated[int, Field(ge=1, le=MAX_K)]
Value = str | bool | int | float


def path_id(sent: str) -> str:
    if not 0 < len(name := unquote(sent).strip()) <= MAX_ID:
        raise SettingError(f"An id has from 1 to {MAX_ID} characters.")
    return name


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, str_max_length=MAX_TEXT)


class Review(Strict):
    user_id: Id | None = None
    item_id: Id
    text: str | None = None
    rating: Annotated[float, Field(ge=-1_000, le=1_000)] | None = None
    timestamp: datetime | None = Field(None, description="ISO 8601, or Unix seconds or milliseconds. UTC by default.")

    @field_validator("timestamp", mode="before")
    @classmethod
    def _as_exports_write_it(cls, time: Any) -> Any:
        return time.removesuffix(" UTC") if isinstance(time, str) else time

    def row(self, now: float | None = None) -> Row:
        time = now if self.timestamp is None else unix_seconds(self.timestamp)
        return self.user_id or "", self.item_id, (self.text or "").strip(), self.rating, time


class PostedReview(Review):
    user_id: Id

    @field_validator("user_id")
    @classmethod
    def _is_one_person(cls, user: str) -> str:
        if user.lower() in PLACEHOLDER_USERS:
            raise ValueError("this name stands for many people. Give each user an id of their own")
        return user


def _as_review(value: Any) -> Any:
    return {"item_id": value} if isinstance(value, str | int) else value


History = Annotated[
    list[Annotated[Review, BeforeValidator(_as_review, json_schema_input_type=Review | str)]],
    Field(max_length=MAX_HISTORY, fail_fast=True, description="Reviews or bare item ids. Nothing is stored."),
]


class Filters(Strict):
    k: K = 10
    allow: Ids | None = Field(None, description="Only these items.")
    deny: Ids | None = Field(None, description="Not these items.")
    where: dict[str, Value | Annotated[list[Value], Field(fail_fast=True)]] | None = Field(
        None, max_length=100, description="Item fields, and the value or values that each must have."
    )
    one_per: str | None = Field(None, description="At most one item for each value of this item field.")

    @classmethod
    @lru_cache(maxsize=256)
    def of_query(cls, query: bytes) -> dict[str, Any]:
        """The options in a query string. FastAPI's own parsing would take longer than the rest of the request."""
        given: dict[str, Any] = {}
        for name, value in parse_qsl(query.decode(errors="replace"), keep_blank_values=True):
            if name == "where":
                given.setdefault(name, []).append(value)
            elif name in ("allow", "deny"):
                given.setdefault(name, []).extend(filter(None, [value]))
            else:
                given[name] = value
        given |= {"where": conditions(given["where"])} if "where" in given else {}
        return cls.model_validate(given).model_dump()

    @classmethod
    def parameters(cls, *in_path: str) -> dict[str, Any]:
        """What `of_query` takes, in OpenAPI's terms."""
        text = {"type": "string"}
        fields = cls.model_json_schema()["properties"]
        fields["where"] = {"type": "array", "items": text, "description": "FIELD=VALUE; repeatable."}
        path = [{"name": name, "in": "path", "required": True, "schema": text} for name in in_path]
        return {"parameters": path + [{"name": name, "in": "query", "schema": kind} for name, kind in fields.items()]}


class Options(Filters):
    include_seen: bool = Field(False, description="Also list what the user already has.")
    diversity: float = Field(0, ge=0, le=1, description="Prefer items unlike each other.")
    reasons: bool = Field(False, description="Add the review that did most for each item.")


class ListsRequest(Options):
    users: Ids | None = Field(None, min_length=1, max_length=MAX_USERS, description="By default, the history's.")
    history: History | None = None

    @model_validator(mode="after")
    def _is_bounded(self) -> Self:
        if self.users is None and self.history is None:
            raise ValueError("give `users`, a `history` or both")
        users = len(self.users or {review.user_id for review in self.history or ()})
        most = MAX_SLOW_ROWS if self.reasons or self.diversity else MAX_ROWS
        if users > MAX_USERS or users * self.k > most:
            raise ValueError(f"ask for at most {MAX_USERS:,} users, and {most:,} items in all")
        return self

    def histories(self) -> dict[str, list[Row]]:
        """Each user's rows. Rows that name no user are the one user's, or else a nameless visitor's."""
        rows = [review.row() for review in self.history or ()]
        users = self.users or [row[0] for row in rows] or [""]
        found: dict[str, list[Row]] = {user: [] for user in users}
        for row in rows:
            if not row[0] and len(found) > 1:
                raise SettingError("The request is for several users, so give each row of the history a user_id.")
            found.get(row[0] or users[0], []).append(row)
        return found


class ExplanationRequest(Strict):
    user_id: Id | None = None
    item_id: Id
    history: History = []


class Listed(BaseModel):
    item_id: str
    rank: int
    score: float
    title: str = Field("", description="If there is an item file.")


class Recommended(Listed):
    user_id: str
    source: Literal["model", "popular"]
    reason: str = Field("", description="With `reasons`, as are the next two.")
    reason_item_id: str = ""
    quote: str = ""


class Recommendations(BaseModel):
    items: list[Recommended]
    unknown_items: list[str] = Field([], description="Those of the history, which were skipped.")


class Similar(BaseModel):
    items: list[Listed]


class Stored(BaseModel):
    stored: int
    of_erased_users: int = Field(description="These were not stored.")
    unknown_items: list[str] = Field(description="Stored, but of no effect until `egcf update`.")


class Erasure(BaseModel):
    reviews: int = Field(description="How many the user had. With 0, check the id.")
    finished: bool = Field(description="If not, the user is hidden, and leaves the files as soon as they are free.")


class Problem(BaseModel):
    detail: str
