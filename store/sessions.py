"""Who is signed in to the console. A session ends with its key."""

import secrets
from datetime import timedelta

from sqlalchemy import Connection, func, select

from ..schema.tables import api_keys, sessions
from .keys import IS_VALID, Holder, digest_of

LIFE = timedelta(hours=12)
ROLES = ("editor", "analyst")


def sign_in(connection: Connection, key: str) -> str | None:
    """Gives the session's token, if the key is an editor's or an analyst's."""
    found = (
        select(api_keys.c.digest).filter_by(digest=digest_of(key)).where(IS_VALID, api_keys.c.role.in_(ROLES))
    )
    if not (key_digest := connection.scalar(found)):
        return None
    token = secrets.token_urlsafe(32)
    connection.execute(sessions.delete().where(sessions.c.expires_at < func.now()))
    connection.execute(
        sessions.insert().values(digest=digest_of(token), key_digest=key_digest, expires_at=func.now() + LIFE)
    )
    return token


def signed_in(connection: Connection, token: str) -> Holder | None:
    query = select(api_keys.c.name, api_keys.c.role).join_from(sessions, api_keys)
    is_theirs = sessions.c.digest == digest_of(token), sessions.c.expires_at > func.now(), IS_VALID
    return Holder(*row) if (row := connection.execute(query.where(*is_theirs)).first()) else None


def sign_out(connection: Connection, token: str) -> None:
    connection.execute(sessions.delete().filter_by(digest=digest_of(token)))
