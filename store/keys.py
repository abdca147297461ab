"""The keys of the HTTP API. Only a digest is stored, so a key is shown once."""

import hashlib
import secrets
import time
from typing import Any, NamedTuple

from sqlalchemy import Connection, func, select
from sqlalchemy.dialects.postgresql import insert

from ..schema.tables import api_keys
from .errors import SiteError
from .site import Site

PREFIX = "mednet_"  # so that scanners for leaked secrets can tell one
# A server trusts its copy of the keys for this long, so a change is waited out before it is called done.
TRUSTED_SECONDS = 0.25
IS_VALID = api_keys.c.revoked_at.is_(None)
LISTED = ("name", "role", "created_at", "revoked_at")


class Holder(NamedTuple):
    name: str
    role: str


def digest_of(key: str) -> bytes:
    return hashlib.sha256(key.encode()).digest()


def add_key(site: Site, name: str, role: str) -> str:
    if not (name.strip() and name.isprintable() and len(name) <= 200):
        raise SiteError(
            "A key's name needs 1 to 200 printable characters; name it after whoever will use it."
        )
    key = PREFIX + secrets.token_urlsafe(32)
    row = insert(api_keys).values(digest=digest_of(key), name=name, role=role).on_conflict_do_nothing()
    with site.engine.begin() as connection:
        if not connection.scalar(row.returning(api_keys.c.name)):
            raise SiteError(f"There is a key named {name!r} already; revoke it, or choose another name.")
    time.sleep(TRUSTED_SECONDS)
    return key


def revoke_key(site: Site, name: str) -> None:
    row = api_keys.update().where(api_keys.c.name == name, IS_VALID).values(revoked_at=func.now())
    with site.engine.begin() as connection:
        if not connection.execute(row).rowcount:
            raise SiteError(f"No valid key is named {name!r}; `mednet keys list` shows them.")
    time.sleep(TRUSTED_SECONDS)


def list_keys(site: Site) -> list[Any]:
    with site.engine.connect() as connection:
        return list(connection.execute(select(*api_keys.c[LISTED]).order_by(api_keys.c.created_at)))


def valid_keys(connection: Connection) -> dict[bytes, Holder]:
    rows = connection.execute(select(api_keys.c.digest, api_keys.c.name, api_keys.c.role).where(IS_VALID))
    return {digest: Holder(name, role) for digest, name, role in rows}
