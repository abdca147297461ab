"""Who is at work, and how that reaches child processes and Postgres, whose triggers write the audit log."""

import json
import os
import pwd
from contextlib import suppress
from contextvars import ContextVar
from functools import cache
from typing import Literal, NamedTuple

import psycopg

from .errors import SiteError

VARIABLE = "MEDNET_ACTOR"
SET_ACTOR = """
    SELECT set_config('mednet.actor', %s, false), set_config('mednet.source', %s, false),
           set_config('mednet.edit', %s, false)"""


class Actor(NamedTuple):
    name: str
    source: Literal["console", "command", "http", "scheduler"]
    # The row that the console has opened for this work, which then needs no other.
    edit: int | None = None


ACTOR = ContextVar[Actor | None]("actor", default=None)
SCHEDULER = Actor("mednet", "scheduler")


def current_actor() -> Actor:
    return ACTOR.get() or _inherited_actor() or Actor(_system_user(), "command")


def actor_variables() -> dict[str, str]:
    """For the environment of a job. One that no request has asked for is the scheduler's."""
    return {VARIABLE: json.dumps(ACTOR.get() or SCHEDULER)}


def ping_as_actor(connection: psycopg.Connection, last: Actor | None) -> Actor:
    """One round trip on an idle connection, which also tells Postgres the actor if it is not the `last`."""
    actor = current_actor()
    connection.autocommit = True
    if actor == last:
        connection.execute(";", prepare=False)
    else:
        connection.execute(SET_ACTOR, [actor.name, actor.source, str(actor.edit or "")], prepare=False)
    connection.autocommit = False
    return actor


def _inherited_actor() -> Actor | None:
    if not (given := os.environ.get(VARIABLE)):
        return None
    with suppress(ValueError):
        match json.loads(given):
            case [str(name), "console" | "http" | "scheduler" as source, int() | None as edit]:
                return Actor(name, source, edit)
    raise SiteError(f"{VARIABLE} is set by mednet for its own jobs, and is not a setting; unset it.")


def _system_user() -> str:
    user, behind_sudo = _name_of(os.getuid()), os.environ.get("SUDO_USER")
    name = f"{behind_sudo} as {user}" if behind_sudo and behind_sudo != user else user
    return name.encode(errors="replace").decode()  # the system's names need not be UTF-8


@cache  # the system may ask a directory server
def _name_of(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:  # as in a container that runs under any uid
        return f"uid {uid}"
