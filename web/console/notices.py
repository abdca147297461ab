"""What came of a press. A cookie carries it to the page that the press came from, which shows it once."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Mapping
from contextlib import suppress
from typing import Literal
from urllib.parse import unquote

from fastapi import Request, Response
from pydantic import BaseModel

from ...store.keys import digest_of

COOKIE, LIFE_SECONDS = "mednet_notice", 1800  # long enough to sign in again
LONGEST_TEXT, LONGEST_KEPT = 400, 200  # a cookie holds 4 KB


class Notice(BaseModel):
    """`typed` fills the form in again, and `field` is the one at fault."""

    text: str = ""
    tone: Literal["good", "bad", "plain"] = "plain"
    field: str | None = None
    typed: dict[str, str] = {}


def leave_notice(response: Response, address: str, notice: Notice) -> None:
    text = notice.text if len(notice.text) <= LONGEST_TEXT else f"{notice.text[:LONGEST_TEXT]}…"
    short = notice.model_copy(update={"text": text, "typed": _shortened(notice.typed)})
    packed = urlsafe_b64encode(short.model_dump_json().encode()).decode().rstrip("=")
    response.set_cookie(COOKIE, f"{_mark_of(address)}.{packed}", LIFE_SECONDS, httponly=True, samesite="lax")


def notice_for(request: Request, address: str) -> Notice | None:
    """One that was left for another page is not this page's."""
    mark, _, packed = request.cookies.get(COOKIE, "").partition(".")
    if mark == _mark_of(address):
        with suppress(ValueError):
            return Notice.model_validate_json(urlsafe_b64decode(f"{packed}==="))
    return None


def _mark_of(address: str) -> str:
    return digest_of(unquote(address)).hex()[:16]


def _shortened(typed: Mapping[str, str]) -> dict[str, str]:
    return {name: value[:LONGEST_KEPT] for name, value in typed.items()}
