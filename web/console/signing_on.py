"""Single sign-on: to the provider, and back with a session or with the reason why not."""

import logging
from typing import Annotated

from fastapi import Depends, Request, Response
from fastapi.responses import RedirectResponse

from ...serving.errors import NotFound
from ...store import sessions
from ...store.keys import Holder
from .attempts import LIFE_SECONDS, Attempt
from .backend import Backend, Console
from .claims import Claims, find_claim, name_of, role_of
from .guard import console_router, cookie_name, open_to
from .provider import CALLBACK_PATH, Provider, SignOnFailed, refusal_by_provider
from .rendering import page
from .signing_in import SIGNED_OUT, enter, is_https, leave, sign_in_page

router = console_router()
log = logging.getLogger(__name__)
UNKNOWN_ATTEMPT = (
    f"That sign-in took over {LIFE_SECONDS // 60} minutes, is over already, or did not begin in this browser."
    " Try again."
)


async def _provider(request: Request) -> Provider:
    if request.app.state.provider is None:
        raise NotFound("provider", "single sign-on is not set up here")
    return request.app.state.provider


SiteProvider = Annotated[Provider, Depends(_provider)]


@router.get("/sign-on")
@open_to("anyone")
async def begin(request: Request, console: Console, provider: SiteProvider, then: str = "") -> Response:
    attempt = Attempt.new(then)
    try:
        url = await provider.authorization_url(attempt, must_log_in=SIGNED_OUT in request.cookies)
    except SignOnFailed as failure:
        return _failed(request, attempt, failure)
    response = RedirectResponse(url, 303)
    attempt.remember(request, response, is_https(console.site.settings))
    return response


@router.get(CALLBACK_PATH)
@open_to("anyone")
async def finish(
    request: Request,
    console: Console,
    provider: SiteProvider,
    state: str = "",
    code: str = "",
    error: str = "",
) -> Response:
    if not (attempt := Attempt.of_browser(request, state)):
        return sign_in_page(request, "", 400, UNKNOWN_ATTEMPT)
    try:
        if error or not code:
            raise refusal_by_provider(error)
        response = await _admit(request, console, await provider.claims(attempt, code), attempt.then)
    except SignOnFailed as failure:
        response = _failed(request, attempt, failure)
    attempt.forget(response)
    return response


async def _admit(request: Request, console: Backend, claims: Claims, then: str) -> Response:
    settings, name = console.site.settings, name_of(claims)
    if role := role_of(claims, settings):
        earlier_token = request.cookies.get(cookie_name(request), "")
        token = await console.read(sessions.sign_on, Holder(name, role), earlier_token)
        response = enter(request, token, then, is_https(settings))
        response.delete_cookie(SIGNED_OUT)
        return response
    claim = settings.oidc_roles_claim
    was_sent = find_claim(claims, claim) is not None
    response = page(request, "no_role", 403, name=name, claim=claim, was_sent=was_sent, then=then)
    await leave(request, response)
    return response


def _failed(request: Request, attempt: Attempt, failure: SignOnFailed) -> Response:
    log.warning("A sign-on failed. %s", failure.cause)
    return sign_in_page(request, attempt.then, failure.status, failure.cause)
