"""What every request to the console passes. A route is for editors and admins, unless it is opened."""

import hmac
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any, Literal, NamedTuple, TypeVar
from urllib.parse import urlsplit

from fastapi import APIRouter, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException

from ...serving.errors import NotFound, Unavailable
from ...store.actors import ACTOR, Actor
from ...store.keys import digest_of
from ...store.sessions import Session, signed_in
from .backend import Backend
from .presses import fault_in, refuse, sign_in_first
from .rendering import address_of, as_sentence, page, redirect

Endpoint = TypeVar("Endpoint", bound=Callable[..., Any])
Handler = Callable[[Request], Coroutine[Any, Any, Response]]
Audience = Literal["anyone", "analysts"]

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'unsafe-inline'; img-src data:; "
        "form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
    ),
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
TITLES = {403: "Not allowed", 404: "Not found", 503: "Not available just now"}
FORGED = "This form did not come from a page of this session. Go back, reload the page, and try again."
_audiences: dict[Callable[..., Any], Audience] = {}


class Viewer(NamedTuple):
    name: str
    role: str
    form_token: str

    @property
    def is_editor(self) -> bool:
        return self.role in ("editor", "admin")


def open_to(audience: Audience) -> Callable[[Endpoint], Endpoint]:
    def opened(endpoint: Endpoint) -> Endpoint:
        _audiences[endpoint] = audience
        return endpoint

    return opened


def cookie_name(request: Request) -> str:
    """A browser shares cookies between ports, and a site and its copy may be served from one machine."""
    return f"mednet_session_{digest_of(request.headers.get('host', '')).hex()[:8]}"


class GuardedRoute(APIRoute):
    def get_route_handler(self) -> Handler:
        return partial(_guarded, super().get_route_handler(), _audiences.get(self.endpoint))


def console_router() -> APIRouter:
    return APIRouter(route_class=GuardedRoute, include_in_schema=False)


async def unknown_page(request: Request) -> Response:
    """For a browser at an address that no route has."""

    async def not_found(request: Request) -> Response:
        request.state.viewer = await _viewer_of(request)
        raise NotFound("address", "there is no such page")

    return await _guarded(not_found, "anyone", request)


async def _guarded(handle: Handler, audience: Audience | None, request: Request) -> Response:
    request.state.viewer = None
    try:
        response = await _turned_away(request, audience) or await _as_viewer(request, handle)
    except (HTTPException, RequestValidationError, NotFound, Unavailable) as error:
        status, cause = _explained(error)
        response = page(
            request, "problem", status, title=TITLES.get(status, "That cannot be done"), cause=cause
        )
    for name, value in HEADERS.items():
        response.headers.setdefault(name, value)
    return response


async def _turned_away(request: Request, audience: Audience | None) -> Response | None:
    is_change = request.method == "POST"
    if is_change and _is_cross_site(request):
        raise HTTPException(403, FORGED)
    if audience == "anyone":
        return None
    viewer = request.state.viewer = await _viewer_of(request)
    if not viewer:
        wanted = address_of(request)
        return (
            await sign_in_first(request) if is_change else redirect("/sign-in", then=wanted != "/" and wanted)
        )
    if not (viewer.is_editor or audience):
        raise HTTPException(403, "This is for editors. An analyst sees aggregates, and changes nothing.")
    if is_change:
        given = str((await request.form()).get("token"))
        if not hmac.compare_digest(given.encode(), viewer.form_token.encode()):
            if request.headers.get("sec-fetch-site") == "same-origin":  # they signed in again in another tab
                return await refuse(request, "this page was of an earlier session; press it again")
            raise HTTPException(403, FORGED)
    return None


async def _viewer_of(request: Request) -> Viewer | None:
    token = request.cookies.get(cookie_name(request))
    session = await _session(request.app.state.console, token) if token else None
    return session and Viewer(session.name, session.role, digest_of(f"form {token}").hex())


async def _session(console: Backend, token: str) -> Session | None:
    """One that was opened in a way that has since been turned off does not count."""
    session, settings = await console.read(signed_in, token), console.site.settings
    if session is None:
        return None
    if session.key_digest is None:
        return session if settings.oidc_issuer else None
    if not settings.console_takes_keys:
        return None
    console.service.keys.uses.note(session.key_digest)
    return session


async def _as_viewer(request: Request, handle: Handler) -> Response:
    """So that the audit log names them."""
    viewer = request.state.viewer
    acting = ACTOR.set(Actor(viewer.name, "console") if viewer else None)
    try:
        if viewer and request.method == "POST":
            return await request.app.state.console.presses.answer(request, partial(handle, request))
        return await handle(request)
    finally:
        ACTOR.reset(acting)


def _is_cross_site(request: Request) -> bool:
    """By the browser's own word, which also protects the form that signs in."""
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("origin")
    return origin is not None and urlsplit(origin).netloc != request.headers.get("host")


def _explained(error: Exception) -> tuple[int, str]:
    if isinstance(error, HTTPException):
        return error.status_code, error.detail
    if isinstance(error, RequestValidationError):
        return 422, as_sentence(fault_in(error)[1])
    if isinstance(error, NotFound):
        return 404, as_sentence(error.args[1])
    return 503, f"{error}. Try again shortly; `mednet status` says more."
