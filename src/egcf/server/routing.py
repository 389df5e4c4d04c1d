"""What every route does around its own work: the key, errors as replies, and the clock."""

from collections.abc import Callable, Coroutine
from time import perf_counter
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute
from pydantic import ValidationError
from starlette.exceptions import HTTPException

from egcf.errors import EgcfError
from egcf.recommender.asking import UnknownId
from egcf.recommender.scorers import Unsupported
from egcf.server.live import without_ids
from egcf.server.schemas import MAX_BODY_BYTES
from egcf.writing import say

# The tag of the routes that EGCF_READ_KEY opens.
LISTS = "Item lists"
_SHOWN_ERRORS = 3


class Route(APIRoute):
    """The key is checked before the body is read."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle, lists_only = super().get_route_handler(), LISTS in self.tags

        async def guarded(request: Request) -> Response:
            start, service = perf_counter(), request.app.state.service
            try:
                service.check_key(request, lists_only)
                response = await handle(request)
            except Exception as error:
                status, detail = _problem(error)
                response = JSONResponse({"detail": detail}, status, getattr(error, "headers", None))
            route = f"{request.method} {self.path_format}"
            service.live.metrics.requests.labels(route, response.status_code).observe(perf_counter() - start)
            return response

        return guarded


def _problem(error: Exception) -> tuple[int, str]:
    if isinstance(error, HTTPException):
        too_large = f"The body is over {MAX_BODY_BYTES // 2**20} MiB. Send it in parts."
        return error.status_code, too_large if error.status_code == 413 else error.detail
    if isinstance(error, RequestValidationError | ValidationError):
        if isinstance(getattr(error, "body", None), bytes):
            return 415, "Send the body as JSON, with `Content-Type: application/json`."
        found = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()[:_SHOWN_ERRORS])
        return 422, "; ".join(found).encode(errors="replace").decode()
    if isinstance(error, EgcfError):
        return 404 if isinstance(error, UnknownId) else 409 if isinstance(error, Unsupported) else 422, str(error)
    say(f"A request failed. {without_ids(error)}")
    if isinstance(error, OSError):
        return 503, "The service cannot use its files now. Try again."
    return 500, "The service failed. Its log says where."
