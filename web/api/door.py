"""What every request under /v1 passes before anything is parsed, so that a refusal costs next to nothing."""

import json
import math
import time
from collections.abc import Mapping

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ...serving.online.dispatcher import OVERLOADED
from ...serving.online.service import Service
from .shapes import MOST_BYTES

MOST_AT_ONCE = 200
TOO_LARGE = f"body: is over the limit of {MOST_BYTES:,} bytes; send less at a time"


def problem(
    status: int, detail: str, field: str | None = None, headers: Mapping[str, str] | None = None
) -> Response:
    body = json.dumps({"detail": f"{field}: {detail}" if field else detail, "field": field})
    waiting = {"Retry-After": "1"} if status in (429, 503) else {}
    return Response(body, status, {**waiting, **(headers or {})}, "application/json")


class Door:
    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app, self._service, self._under_way = app, service, 0
        self._rate, self._full_at = service.site.settings.api_rate, dict[str, float]()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not scope["path"].startswith("/v1"):
            return await self._app(scope, _limited(receive), send)
        if refusal := await self._refusal(scope):
            return await refusal(scope, receive, send)
        scope["path"] = scope["raw_path"].decode("latin-1")  # an id may hold a slash
        self._under_way += 1
        try:
            await self._app(scope, _limited(receive), send)
        finally:
            self._under_way -= 1

    async def _refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        scheme, _, key = headers.get("authorization", "").partition(" ")
        if not (holder := scheme.lower() == "bearer" and await self._service.holder_of(key.strip())):
            advice = "send `Authorization: Bearer KEY`, with a valid key from `mednet keys add`"
            return problem(401, advice, "Authorization", {"WWW-Authenticate": "Bearer"})
        if holder.role != "app":
            return problem(403, f"this key has the role {holder.role}, and /v1 needs app", "Authorization")
        if int(headers.get("content-length", 0)) > MOST_BYTES:
            return problem(413, TOO_LARGE)
        if wait := self._wait(holder.name):
            return problem(
                429, f"this key is over {self._rate:g} requests a second", headers={"Retry-After": str(wait)}
            )
        if scope["path"].endswith("/feed") and self._service.dispatcher.is_overloaded:
            return problem(503, OVERLOADED)
        return problem(503, "too many requests are under way") if self._under_way >= MOST_AT_ONCE else None

    def _wait(self, name: str) -> int:
        """A token bucket that holds a second's worth, kept as the time at which it will be full again."""
        now, cost = time.monotonic(), 1 / self._rate
        full_at = max(self._full_at.get(name, now), now)
        if (excess := full_at - now + cost - max(1, cost)) > 1e-9:
            return math.ceil(excess)
        self._full_at[name] = full_at + cost
        return 0


def _limited(receive: Receive) -> Receive:
    """For a body that does not say how long it is."""
    size = 0

    async def limited() -> Message:
        nonlocal size
        message = await receive()
        if (size := size + len(message.get("body", b""))) > MOST_BYTES:
            raise HTTPException(413, TOO_LARGE)
        return message

    return limited
