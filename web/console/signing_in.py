"""The page that signs in, signing in with a key, and signing out."""

from typing import Annotated

from fastapi import Form, Request, Response
from fastapi.responses import RedirectResponse

from ...store import sessions
from ...store.keys import digest_of
from ...store.settings import Settings
from .backend import Console
from .guard import console_router, cookie_name, open_to
from .notices import Notice, notice_for
from .rendering import own_page, page, redirect

router = console_router()
LOOPBACK = ("localhost", "127.0.0.1", "::1")
# The provider's own session outlasts ours. With this cookie, the next sign-on asks who is there.
SIGNED_OUT, SIGNED_OUT_SECONDS = "mednet_signed_out", 30 * 24 * 3600


@router.get("/sign-in")
@open_to("anyone")
async def sign_in_form(request: Request, then: str = "") -> Response:
    return sign_in_page(request, then)


@router.post("/sign-in")
@open_to("anyone")
async def sign_in(
    request: Request, console: Console, key: Annotated[str, Form()] = "", then: str = ""
) -> Response:
    if not console.site.settings.console_takes_keys:
        return sign_in_page(request, then, 403, "Keys do not open this console. Use single sign-on.")
    key = key.strip()
    if not (token := await console.read(sessions.sign_in, key)):
        refusal = "That is not a valid key of an editor, an analyst or an admin. It may have expired."
        return sign_in_page(request, then, 401, refusal)
    console.service.keys.uses.note(digest_of(key))
    return enter(request, token, then, _may_be_https(request))


@router.post("/sign-out")
@open_to("analysts")
async def sign_out(request: Request) -> Response:
    response = redirect("/sign-in")
    await leave(request, response)
    return response


def sign_in_page(request: Request, then: str, status: int = 200, refusal: str | None = None) -> Response:
    """It never leads on to the provider by itself, which would undo signing out."""
    settings: Settings = request.app.state.console.site.settings
    sign_on = f"{settings.console_url}/sign-on" if settings.oidc_issuer else None
    ways = {"sign_on": sign_on, "takes_keys": settings.console_takes_keys}
    notice = notice_for(request, then) or Notice()  # of a press without a session; that page shows it again
    return page(request, "sign_in", status, then=then, refusal=refusal, notice=notice, **ways)


def enter(request: Request, token: str, then: str, is_secure: bool) -> Response:
    """Hands the browser its session, and leads to the page that was wanted."""
    response = RedirectResponse(own_page(then), 303)
    lasting = int(sessions.LIFE.total_seconds())
    response.set_cookie(cookie_name(request), token, lasting, secure=is_secure, httponly=True, samesite="lax")
    return response


async def leave(request: Request, response: Response) -> None:
    """Ends the browser's session, if it has one."""
    console = request.app.state.console
    await console.read(sessions.sign_out, request.cookies.get(cookie_name(request), ""))
    response.delete_cookie(cookie_name(request))
    if console.site.settings.oidc_issuer:
        is_secure = is_https(console.site.settings)
        response.set_cookie(SIGNED_OUT, "1", SIGNED_OUT_SECONDS, secure=is_secure, httponly=True)


def is_https(settings: Settings) -> bool:
    return str(settings.console_url).startswith("https://")


def _may_be_https(request: Request) -> bool:
    """A proxy hides the scheme. No header need be trusted, since a false one harms only its sender."""
    if origin := request.headers.get("origin"):  # the browser's own word
        return not origin.startswith("http://")
    is_forwarded = "https" in request.headers.get("x-forwarded-proto", "")
    return is_forwarded or request.url.hostname not in LOOPBACK
