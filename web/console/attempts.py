"""A sign-on that is under way. The browser holds one for each tab, so any replica can finish it."""

import re
import secrets
from typing import NamedTuple, Self
from urllib.parse import quote, unquote

from fastapi import Request, Response

from ...store.keys import digest_of

COOKIE_PREFIX, COOKIE_PATH = "mednet_sign_on_", "/sign-on"
COOKIE_NAME = re.compile(COOKIE_PREFIX + "[0-9a-f]{16}")
LIFE_SECONDS = 15 * 60
# Together these keep the cookies under the 8 kB that proxies allow a header.
MOST_AT_ONCE, LONGEST_PAGE = 5, 1200


class Attempt(NamedTuple):
    """All that the provider is told is a digest of the secret, which only the browser's cookie has."""

    secret: str
    then: str

    @classmethod
    def new(cls, then: str) -> Self:
        return cls(secrets.token_urlsafe(32), then if len(quote(then, safe="")) <= LONGEST_PAGE else "")

    @classmethod
    def of_browser(cls, request: Request, state: str) -> Self | None:
        secret, _, then = request.cookies.get(_cookie_name(state), "").partition(".")
        attempt = cls(secret, unquote(then))
        return attempt if secret and secrets.compare_digest(attempt.state.encode(), state.encode()) else None

    @property
    def state(self) -> str:
        return self._derived("state")

    @property
    def nonce(self) -> str:
        return self._derived("nonce")

    @property
    def code_verifier(self) -> str:
        return self._derived("code verifier")

    def remember(self, request: Request, response: Response, is_secure: bool) -> None:
        earlier = [name for name in request.cookies if COOKIE_NAME.fullmatch(name)]  # the oldest first
        for name in earlier[: 1 - MOST_AT_ONCE]:
            response.delete_cookie(name, COOKIE_PATH)
        response.set_cookie(
            _cookie_name(self.state),
            f"{self.secret}.{quote(self.then, safe='')}",
            LIFE_SECONDS,
            path=COOKIE_PATH,
            secure=is_secure,
            httponly=True,
            samesite="lax",  # a strict one would not come back from the provider
        )

    def forget(self, response: Response) -> None:
        response.delete_cookie(_cookie_name(self.state), COOKIE_PATH)

    def _derived(self, purpose: str) -> str:
        return digest_of(f"{purpose} {self.secret}").hex()


def _cookie_name(state: str) -> str:
    return COOKIE_PREFIX + state[:16]
