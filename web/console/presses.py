"""What becomes of every press of a form's button: it acts once, warns first, and says what came of it.

The other half is `form` in templates/forms.html.
"""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse

from ...serving.errors import Needless, Refused
from ...store.keys import digest_of
from .notices import Notice, leave_notice
from .rendering import address_of, as_sentence, own_page, page, redirect

HIDDEN = ("token", "shown", "back", "agreed")  # the fields that nobody types
REPEAT_SECONDS = 10  # the page with the form stays up until the next has loaded
SIGNED_OUT = "Your session had ended, so your last press did nothing."


class NeedsConsent(Exception):
    """Its arguments are what the press would do, as its button says it, and the consequence."""


class Presses:
    def __init__(self) -> None:
        self._replies: dict[tuple[str, str], asyncio.Task[Response]] = {}

    async def answer(self, request: Request, handle: Callable[[], Awaitable[Response]]) -> Response:
        """The same press on the same showing of a page, as in a double click, gets the first one's reply."""
        if "shown" not in (form := await request.form()):
            return await _answer(request, handle)
        press = address_of(request), repr(form.multi_items())
        if not (reply := self._replies.get(press)):
            reply = self._replies[press] = asyncio.create_task(_answer(request, handle))
            forget = asyncio.get_running_loop().call_later
            reply.add_done_callback(lambda _: forget(REPEAT_SECONDS, self._replies.pop, press))
        return await asyncio.shield(reply)


async def require_consent(request: Request, action: str, consequence: str) -> None:
    """Asks first. If the consequence has changed by the time that they agree, it asks again."""
    if (await request.form()).get("agreed") != digest_of(consequence).hex():
        raise NeedsConsent(action, consequence)


async def go_back(request: Request, notice: Notice) -> Response:
    """To the page that the form was on."""
    back = await _back(request)
    response = RedirectResponse(back, 303)
    leave_notice(response, back, notice)
    return response


async def refuse(request: Request, cause: str, field: str | None = None) -> Response:
    text = f"Not done. {as_sentence(cause)}"
    return await go_back(request, Notice(text=text, tone="bad", field=field, typed=await _typed(request)))


async def sign_in_first(request: Request) -> Response:
    """Signing in then leads back to the form, filled in."""
    back = await _back(request)
    response = redirect("/sign-in", then=back)
    if "back" in await request.form():
        leave_notice(response, back, Notice(text=SIGNED_OUT, tone="bad", typed=await _typed(request)))
    return response


def fault_in(error: RequestValidationError) -> tuple[str, str]:
    """A field, and what is wrong with it."""
    first: Any = error.errors()[0]
    field = str(first["loc"][-1])
    return (
        field,
        f"{field.replace('_', ' ')}: {first['msg'].removeprefix('Value error, ').removeprefix('Input ')}",
    )


async def _answer(request: Request, handle: Callable[[], Awaitable[Response]]) -> Response:
    try:
        return await handle()
    except RequestValidationError as error:
        field, cause = fault_in(error)
        return await refuse(request, cause, field)
    except Refused as refusal:
        field, cause = refusal.args
        return await refuse(request, cause, field)
    except Needless as fact:
        return await go_back(request, Notice(text=f"There was nothing to do: {fact}."))
    except NeedsConsent as warning:
        return await _ask_consent(request, *warning.args)


async def _ask_consent(request: Request, action: str, consequence: str) -> Response:
    back, typed = await _back(request), await _typed(request)
    agreed = digest_of(consequence).hex()
    response = page(
        request,
        "consent",
        action=action,
        consequence=consequence,
        fields=typed | {"agreed": agreed},
        back=back,
    )
    response.headers["Cache-Control"] = "private, no-cache"  # or Back would lead to the browser's error page
    leave_notice(response, back, Notice(typed=typed))  # for whoever cancels
    return response


async def _back(request: Request) -> str:
    return own_page(str((await request.form()).get("back")))


async def _typed(request: Request) -> dict[str, str]:
    return {name: str(value) for name, value in (await request.form()).items() if name not in HIDDEN}
