"""The site's OpenID Connect provider, through Authlib.

Nothing that the provider says is kept between requests. People sign on seldom, and so a new signing key
works at once, a withdrawn one stops at once, and a server starts without the provider.
"""

import asyncio
import logging
import re
import ssl
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import httpx2
from authlib.integrations.base_client.errors import (
    InvalidIDTokenError,
    InvalidUserInfoError,
    MismatchingIssuerError,
    OAuthError,
)
from authlib.integrations.starlette_client import OAuth, StarletteOAuth2App

from ...store.settings import DISCOVERY_PATH, Settings, is_protected
from .attempts import Attempt
from .claims import Claims, find_claim

log = logging.getLogger(__name__)

CALLBACK_PATH = "/sign-on/callback"
REPLY_SECONDS, MOST_AT_ONCE = 10, 8
ENDPOINTS = ("authorization_endpoint", "token_endpoint", "jwks_uri")
# Authlib would take any that the provider lists. These need the provider's private key.
ALGORITHMS = [
    *(kind + bits for kind in ("RS", "PS", "ES") for bits in ("256", "384", "512")),
    "EdDSA",
    "Ed25519",
]
CLAIM_RULES: Any = {
    "sub": {"essential": True, "validate": lambda _, subject: len(subject) <= 255},
    # Authlib's leeway is for a provider whose clock is ahead. The expiry of a new token needs none.
    "exp": {"validate": lambda _, expiry: expiry > time.time()},
}
ERROR_CODE = re.compile(r"[a-z_]{1,50}")


class SignOnFailed(Exception):
    """Its cause is fit for a page, and for the log."""

    def __init__(self, status: int, cause: str) -> None:
        self.status, self.cause = status, cause


def refusal_by_provider(code: object) -> SignOnFailed:
    """Only the error's code is told, since its description may repeat what was sent."""
    told = code if ERROR_CODE.fullmatch(str(code)) else "no reason that can be shown"
    return SignOnFailed(403, f"The provider refused to sign you in (`{told}`).")


class Provider:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._issuer = settings, str(settings.oidc_issuer)
        self._callback = f"{settings.console_url}{CALLBACK_PATH}"
        self._tls = ssl.create_default_context()
        self._turns = asyncio.Semaphore(MOST_AT_ONCE)  # anyone can start a sign-on

    async def authorization_url(self, attempt: Attempt, must_log_in: bool) -> str:
        async with self._client() as client:
            found = await client.create_authorization_url(
                self._callback,
                state=attempt.state,
                nonce=attempt.nonce,
                code_verifier=attempt.code_verifier,
                prompt="login" if must_log_in else None,
            )
            return found["url"]

    async def claims(self, attempt: Attempt, code: str) -> Claims:
        """Authlib checks the ID token's signature, algorithm, issuer, audience, nonce and times."""
        async with self._client() as client:
            token = await client.fetch_access_token(
                self._callback, code=code, code_verifier=attempt.code_verifier
            )
            claims = await client.parse_id_token(token, attempt.nonce, CLAIM_RULES)
            if claims is None:
                raise SignOnFailed(403, "The provider sent no ID token.")
            has_roles = find_claim(claims, self._settings.oidc_roles_claim) is not None
            if has_roles or not is_protected(client.server_metadata.get("userinfo_endpoint", "")):
                return claims
            # Some providers keep the ID token small. Authlib checks that this is of the same subject.
            more = await client.userinfo(token=token | {"userinfo": claims})
            return more | claims

    @asynccontextmanager
    async def _client(self) -> AsyncIterator[StarletteOAuth2App]:
        """Whatever fails within is a `SignOnFailed`."""
        try:
            async with asyncio.timeout(REPLY_SECONDS), self._turns:
                yield await self._discovered()
        except SignOnFailed:
            raise
        except Exception as error:  # a malformed reply can make Authlib raise nearly anything
            raise _explained(error) from None

    async def _discovered(self) -> StarletteOAuth2App:
        settings = self._settings
        assert settings.oidc_client_secret
        client: Any = OAuth().register(
            "provider",
            client_id=settings.oidc_client_id,
            client_secret=settings.oidc_client_secret.get_secret_value(),
            server_metadata_url=self._issuer.rstrip("/") + DISCOVERY_PATH,
            client_kwargs={
                "scope": " ".join(dict.fromkeys(["openid", *settings.oidc_scopes.replace(",", " ").split()])),
                "code_challenge_method": "S256",
                "verify": self._tls,
                "timeout": REPLY_SECONDS,
                "trust_env": self._issuer.startswith("https://"),  # a proxy would read plain HTTP
            },
        )
        metadata = await client.load_server_metadata()  # which checks that it names our issuer
        for endpoint in ENDPOINTS:
            if not is_protected(metadata.get(endpoint, "")):
                raise SignOnFailed(503, f"The provider gives no `{endpoint}` with HTTPS.")
        metadata["id_token_signing_alg_values_supported"] = ALGORITHMS
        methods = metadata.get("token_endpoint_auth_methods_supported") or ()
        if "client_secret_post" in methods and "client_secret_basic" not in methods:
            client.client_kwargs["token_endpoint_auth_method"] = "client_secret_post"
        return client


def _explained(error: Exception) -> SignOnFailed:
    if isinstance(error, MismatchingIssuerError):
        return SignOnFailed(503, "The provider calls itself by another name than `MEDNET_OIDC_ISSUER`.")
    if isinstance(error, InvalidIDTokenError | InvalidUserInfoError):
        flaw = (error.description or error.error or "")[:100]
        return SignOnFailed(403, f"The provider's answer did not pass its checks ({flaw}).")
    if isinstance(error, OAuthError):
        return refusal_by_provider(error.error)
    if isinstance(error, httpx2.HTTPStatusError):
        return SignOnFailed(503, f"The provider answered with status {error.response.status_code}.")
    if isinstance(error, httpx2.ConnectError):
        log.warning("Cannot connect to the provider of single sign-on: %s", error)  # such as its certificate
    if isinstance(error, httpx2.HTTPError | TimeoutError):
        return SignOnFailed(503, "The provider cannot be reached just now. Try again shortly.")
    log.warning("%s in reading the provider's answer", type(error).__name__)  # its text may quote a token
    return SignOnFailed(503, "The provider's answer cannot be read.")
