"""From what a provider says of a person to their name and role here."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from ...store.keys import SIGN_ON_PREFIX
from ...store.settings import Settings

Claims = Mapping[str, Any]
LONGEST_LABEL = 80


def name_of(claims: Claims) -> str:
    """As `sso:ann@example.org (subject)`. People may choose their own label, but never their subject."""
    email = claims.get("email") if claims.get("email_verified") in (True, "true") else None
    labels = (email, claims.get("preferred_username"), claims.get("name"), claims.get("email"))
    label = next((each for each in labels if each and isinstance(each, str)), "")
    label = "".join(letter for letter in label if letter.isprintable() and letter not in "()")
    subject = quote(claims["sub"], safe="|:@/=+", errors="backslashreplace")
    return f"{SIGN_ON_PREFIX}{label[:LONGEST_LABEL].strip()} ({subject})"


def role_of(claims: Claims, settings: Settings) -> str | None:
    """Of several, the one that may do most."""
    claim = find_claim(claims, settings.oidc_roles_claim)
    held = claim if isinstance(claim, list) else [claim]
    roles = {
        "admin": settings.oidc_admins,
        "editor": settings.oidc_editors,
        "analyst": settings.oidc_analysts,
    }
    return next((role for role, values in roles.items() if any(value in held for value in values)), None)


def find_claim(claims: Claims, path: str) -> Any:
    """A dot may lead into a claim, as in `realm_access.roles`, or be part of a name, as in a URL."""
    if path in claims:
        return claims[path]
    for name, inner in claims.items():
        if isinstance(inner, dict) and path.startswith(f"{name}."):
            found = find_claim(inner, path.removeprefix(f"{name}."))
            if found is not None:
                return found
    return None
