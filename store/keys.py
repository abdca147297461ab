"""The keys of the HTTP API and the console. Only a digest is stored, so a key is shown once."""

import hashlib
import secrets
import time
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple

from sqlalchemy import Connection, func, select
from sqlalchemy.dialects.postgresql import insert

from ..schema.tables import api_keys
from .errors import SiteError
from .site import Site

PREFIX = "mednet_"  # so that scanners for leaked secrets can tell one
SIGN_ON_PREFIX = "sso:"  # of the names that single sign-on gives, so that the audit log tells them from keys
# A server trusts its copy of the keys for this long, so a change is waited out before it is called done.
TRUSTED_SECONDS = 0.25
IS_UNREVOKED = api_keys.c.revoked_at.is_(None)
HAS_EXPIRED = api_keys.c.expires_at <= func.now()
IS_VALID = IS_UNREVOKED & HAS_EXPIRED.is_not(True)
LISTED = ("name", "role", "created_at", "revoked_at", "expires_at", "last_used_at")


class Holder(NamedTuple):
    name: str
    role: str


class StoredKey(NamedTuple):
    holder: Holder
    expires_at: datetime | None


def digest_of(key: str) -> bytes:
    return hashlib.sha256(key.encode()).digest()


def has_passed(expiry: datetime | None) -> bool:
    return expiry is not None and expiry <= datetime.now(UTC)


def add_key(site: Site, name: str, role: str, expires_at: datetime | None = None) -> str:
    """An expired key of that name is revoked, and so gives up the name."""
    _check_name(name)
    if has_passed(expires_at):
        raise SiteError(f"{expires_at:%Y-%m-%d %H:%M} UTC has passed; let the key expire at a later time.")
    key = PREFIX + secrets.token_urlsafe(32)
    row = insert(api_keys).values(digest=digest_of(key), name=name, role=role, expires_at=expires_at)
    with site.engine.begin() as connection:
        _revoke(connection, api_keys.c.name == name, HAS_EXPIRED)
        if not connection.scalar(row.on_conflict_do_nothing().returning(api_keys.c.name)):
            raise SiteError(f"There is a key named {name!r} already; revoke it, or choose another name.")
    time.sleep(TRUSTED_SECONDS)
    return key


def revoke_key(site: Site, name: str) -> None:
    with site.engine.begin() as connection:
        if not _revoke(connection, api_keys.c.name == name):
            raise SiteError(f"No valid key is named {name!r}; `mednet keys list` shows them.")
    time.sleep(TRUSTED_SECONDS)


def list_keys(site: Site) -> list[Any]:
    with site.engine.connect() as connection:
        return list(connection.execute(select(*api_keys.c[LISTED]).order_by(api_keys.c.created_at)))


def unrevoked_keys(connection: Connection) -> dict[bytes, StoredKey]:
    rows = connection.execute(select(*api_keys.c["digest", "name", "role", "expires_at"]).where(IS_UNREVOKED))
    return {row.digest: StoredKey(Holder(row.name, row.role), row.expires_at) for row in rows}


def record_uses(connection: Connection, used_at: Mapping[bytes, datetime]) -> None:
    for digest in sorted(used_at):  # in one order, or two replicas could deadlock
        latest = func.greatest(api_keys.c.last_used_at, used_at[digest])
        connection.execute(api_keys.update().filter_by(digest=digest).values(last_used_at=latest))


def _check_name(name: str) -> None:
    if not (name.strip() and name.isprintable() and len(name) <= 200):
        raise SiteError(
            "A key's name needs 1 to 200 printable characters; name it after whoever will use it."
        )
    if name.strip().lower().startswith(SIGN_ON_PREFIX):
        raise SiteError(
            f"Names that begin with {SIGN_ON_PREFIX} are those of single sign-on; choose another."
        )


def _revoke(connection: Connection, *conditions: Any) -> bool:
    revocation = api_keys.update().where(IS_UNREVOKED, *conditions).values(revoked_at=func.now())
    return bool(connection.execute(revocation).rowcount)
