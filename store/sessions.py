"""Who is signed in to the console: by a key, with which the session ends, or by single sign-on."""

import secrets
from datetime import timedelta
from typing import NamedTuple

from sqlalchemy import Connection, func, or_, select

from ..schema.tables import api_keys, sessions
from .keys import IS_VALID, Holder, digest_of

LIFE = timedelta(hours=12)
ROLES = ("admin", "editor", "analyst")


class Session(NamedTuple):
    name: str
    role: str
    key_digest: bytes | None  # None for single sign-on


def sign_in(connection: Connection, key: str) -> str | None:
    """Gives the session's token, if the key is valid and its role opens the console."""
    found = (
        select(api_keys.c.digest).filter_by(digest=digest_of(key)).where(IS_VALID, api_keys.c.role.in_(ROLES))
    )
    key_digest = connection.scalar(found)
    return _open(connection, key_digest=key_digest) if key_digest else None


def sign_on(connection: Connection, person: Holder, earlier_token: str) -> str:
    """Gives the session's token. If another tab has signed them on, its session and its forms stay good."""
    if signed_in(connection, earlier_token) == Session(*person, key_digest=None):
        return earlier_token
    sign_out(connection, earlier_token)
    return _open(connection, name=person.name, role=person.role)


def signed_in(connection: Connection, token: str) -> Session | None:
    name = func.coalesce(api_keys.c.name, sessions.c.name)
    role = func.coalesce(api_keys.c.role, sessions.c.role)
    query = (
        select(name, role, sessions.c.key_digest)
        .outerjoin_from(sessions, api_keys)
        .where(sessions.c.digest == digest_of(token), sessions.c.expires_at > func.now())
        .where(or_(sessions.c.key_digest.is_(None), IS_VALID), role.in_(ROLES))
    )
    return Session(*row) if (row := connection.execute(query).first()) else None


def sign_out(connection: Connection, token: str) -> None:
    connection.execute(sessions.delete().filter_by(digest=digest_of(token)))


def _open(connection: Connection, **whose: str | bytes) -> str:
    token = secrets.token_urlsafe(32)
    connection.execute(sessions.delete().where(sessions.c.expires_at < func.now()))
    connection.execute(
        sessions.insert().values(digest=digest_of(token), expires_at=func.now() + LIFE, **whose)
    )
    return token
