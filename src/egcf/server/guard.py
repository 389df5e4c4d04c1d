"""Who may ask: the keys, and the refusal of other sites' pages."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from functools import lru_cache
from hmac import compare_digest
from ipaddress import ip_address

from fastapi import HTTPException
from fastapi.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from egcf.errors import SettingError

_HEADERS = [
    (b"cache-control", b"no-store"),
    (b"x-content-type-options", b"nosniff"),
    (b"content-security-policy", b"default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"),
]


@lru_cache
def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


@dataclass(frozen=True)
class Keys:
    """`full` opens every route, and `read` those that return item lists. Without `full`, none needs a key."""

    full: str = field(default="", repr=False)
    read: str = field(default="", repr=False)

    @classmethod
    def from_environment(cls) -> Keys:
        keys = cls(*(os.environ.get(name, "").strip() for name in ("EGCF_API_KEY", "EGCF_READ_KEY")))
        if keys.read and keys.full in ("", keys.read):
            raise SettingError("EGCF_READ_KEY would open every route. Set EGCF_API_KEY too, to another value.")
        if not (both := keys.full + keys.read).isascii() or not both.isprintable():
            raise SettingError("A key travels in an HTTP header, so EGCF_API_KEY and EGCF_READ_KEY must be ASCII.")
        return keys

    def check(self, authorization: str, lists_only: bool) -> None:
        scheme, _, token = authorization.partition(" ")
        given = token.strip().encode() if scheme.lower() == "bearer" else b""
        if not self.full or compare_digest(given, self.full.encode()):
            return
        if not (self.read and compare_digest(given, self.read.encode())):
            raise HTTPException(401, "Send the key as `Authorization: Bearer <key>`.", {"WWW-Authenticate": "Bearer"})
        if not lists_only:
            raise HTTPException(403, "The read key opens only item lists, without reasons. Use EGCF_API_KEY.")


@dataclass(frozen=True)
class Guard:
    """The middleware in front of every route."""

    app: ASGIApp
    keys: Keys

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        # Routes match the path as it was sent, so that `%2F` in an id is no separator. `schemas.path_id` decodes it.
        scope["path"] = scope["raw_path"].decode("latin-1")
        refusal = self._refusal(scope["path"], dict(scope["headers"]))
        app = JSONResponse({"detail": refusal}, 403) if refusal else self.app
        return await app(scope, receive, send_with_headers)

    def _refusal(self, path: str, headers: dict[bytes, bytes]) -> str | None:
        host = headers.get(b"host", b"").decode("latin-1")
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        # Another site can point its own name at 127.0.0.1, and so pass for this one.
        if not self.keys.full and not is_loopback(name):
            return "Without EGCF_API_KEY, the service answers only to localhost. Set a key to use another name."
        if b"sec-fetch-site" in headers:
            foreign = headers[b"sec-fetch-site"] not in (b"same-origin", b"none")
        else:
            foreign = b"origin" in headers and headers[b"origin"].partition(b"://")[2] != headers.get(b"host")
        if foreign and path != "/":
            return "A page on another site may not call this service. Call it from your own server."
        return None
