"""What every request passes before anything is parsed, so that a refusal costs next to nothing."""

import asyncio
import json
import math
import time
from collections.abc import Mapping
from datetime import UTC
from typing import Any

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ...serving.online.dispatcher import OVERLOADED
from ...serving.online.service import Service
from ...store.actors import ACTOR, Actor
from .shapes import MOST_BYTES

MOST_AT_ONCE, MOST_UPLOADS = 200, 1000
UPLOAD_SECONDS = 10
TOO_LARGE = f"body: is over the limit of {MOST_BYTES:,} bytes; send less at a time"


def problem(
    status: int, detail: str, field: str | None = None, headers: Mapping[str, str] | None = None, **more: Any
) -> Response:
    body = json.dumps(fault(detail, field) | more)
    waiting = {"Retry-After": "1"} if status in (429, 503) else {}
    return Response(body, status, {**waiting, **(headers or {})}, "application/json")


def fault(detail: str, field: str | None) -> dict[str, Any]:
    return {"detail": f"{field}: {detail}" if field else detail, "field": field}


class AuthMiddleware:
    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app, self._service = app, service
        self._under_way = self._uploads = 0
        self._rate, self._full_at = service.site.settings.api_rate, dict[str, float]()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        is_api = scope["path"].startswith("/v1")
        try:
            if is_api and (refusal := await self._refusal(scope)):
                return await refusal(scope, receive, send)
            receive = await self._uploaded(scope, receive)  # first, so that one that stalls takes no place
        except HTTPException as error:
            refusal = problem(error.status_code, error.detail, headers={"Connection": "close"})
            return await refusal(scope, receive, send)
        except ClientDisconnect:
            return None
        await (self._answer if is_api else self._app)(scope, receive, send)

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._under_way >= MOST_AT_ONCE:
            return await problem(503, "too many requests are under way")(scope, receive, send)
        scope["path"] = scope["raw_path"].decode("latin-1")  # an id may hold a slash
        self._under_way += 1
        acting = ACTOR.set(Actor(scope["state"]["holder"].name, "http"))
        try:
            await self._app(scope, receive, send)
        finally:
            ACTOR.reset(acting)
            self._under_way -= 1

    async def _uploaded(self, scope: Scope, receive: Receive) -> Receive:
        """Waits for the whole body, and gives a `receive` that hands it on."""
        if scope["method"] in ("GET", "HEAD"):  # no route reads theirs
            return receive
        if self._uploads >= MOST_UPLOADS:
            raise HTTPException(503, "too many bodies are being sent")
        self._uploads += 1
        try:
            body = await asyncio.wait_for(_body(Request(scope, receive)), UPLOAD_SECONDS)
        except TimeoutError:
            raise HTTPException(408, f"body: did not arrive within {UPLOAD_SECONDS} s") from None
        finally:
            self._uploads -= 1
        waiting: list[Message] = [{"type": "http.request", "body": body}]

        async def replayed() -> Message:
            return waiting.pop() if waiting else await receive()

        return replayed

    async def _refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        scheme, _, key = headers.get("authorization", "").partition(" ")
        key = key.strip() if scheme.lower() == "bearer" else ""
        if not (holder := key and await self._service.keys.holder_of(key)):
            return problem(401, self._advice_on(key), "Authorization", {"WWW-Authenticate": "Bearer"})
        if holder.role not in ("app", "admin"):
            cause = f"this key has the role {holder.role}, and /v1 needs app or admin"
            return problem(403, cause, "Authorization")
        scope.setdefault("state", {})["holder"] = holder
        if int(headers.get("content-length", 0)) > MOST_BYTES:
            return problem(413, TOO_LARGE)
        if wait := self._wait(holder.name):
            return problem(
                429, f"this key is over {self._rate:g} requests a second", headers={"Retry-After": str(wait)}
            )
        if scope["path"].endswith("/feed") and self._service.dispatcher.is_overloaded:
            return problem(503, OVERLOADED)
        return None

    def _advice_on(self, refused_key: str) -> str:
        if expiry := self._service.keys.expiry_of(refused_key):
            when = f"{expiry.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
            return f"this key expired at {when}; make another with `mednet keys add`"
        return "send `Authorization: Bearer KEY`, with a valid key from `mednet keys add`"

    def _wait(self, name: str) -> int:
        """A token bucket that holds a second's worth, kept as the time at which it will be full again."""
        now, cost = time.monotonic(), 1 / self._rate
        full_at = max(self._full_at.get(name, now), now)
        if (excess := full_at - now + cost - max(1, cost)) > 1e-9:
            return math.ceil(excess)
        self._full_at[name] = full_at + cost
        return 0


async def _body(request: Request) -> bytes:
    """Not every body says how long it is."""
    body = bytearray()
    async for part in request.stream():
        body += part
        if len(body) > MOST_BYTES:
            raise HTTPException(413, TOO_LARGE)
    return bytes(body)
