"""Postgres advisory locks, which keep jobs apart across processes and machines and end with their holder."""

from __future__ import annotations

import logging
import os
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import psycopg

if TYPE_CHECKING:
    from .site import Site

log = logging.getLogger(__name__)

LOCKS = ("training", "lists", "graph")  # always taken in this order, so that no two jobs deadlock
LOCK_SPACE = 0x6D65646E  # "medn": keeps clear of the site's own advisory locks
RUN_SPACE = LOCK_SPACE + 1  # a run holds its id here while it lives, which tells a slow one from a killed one
TURN_SPACE = LOCK_SPACE + 2  # a scheduler holds a job's number here while it runs that job

HOLDER = """
    SELECT application_name FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND granted AND (classid, objid, objsubid) = (%s, %s, 2)
      AND datname = current_database()
"""


@dataclass
class Held:
    """The connection on which a site holds its locks."""

    connection: psycopg.Connection
    names: list[str] = field(default_factory=list)


@contextmanager
def locked(site: Site, *names: str) -> Iterator[None]:
    """Hold the named locks, waiting for each in turn. A site may ask again for one that it holds."""
    with ExitStack() as stack:
        held = stack.enter_context(lock_session(site))
        for name in sorted(set(names) - set(held.names), key=LOCKS.index):
            stack.enter_context(_holding(held, name))
        yield


@contextmanager
def lock_session(site: Site, job: str = "job") -> Iterator[Held]:
    """The site's connection for locks, named so that whoever waits can say for whom."""
    if site.held:
        yield site.held
        return
    connection = site.connect()
    try:
        connection.autocommit = True
        name = f"mednet {job}, pid {os.getpid()} on {socket.gethostname()}"
        connection.execute("SELECT set_config('application_name', %s, false)", [name])
        connection.execute("SET statement_timeout = 0; SET lock_timeout = 0; SET idle_session_timeout = 0")
        connection.execute("SET tcp_keepalives_idle = 30")  # frees the locks of a machine that lost power
        site.held = Held(connection)
        yield site.held
    finally:
        site.held = None
        connection.close()


def try_lock(connection: psycopg.Connection, key: tuple[int, int]) -> str | None:
    """Take the lock if it is free. If it is not, say who holds it."""
    if connection.execute("SELECT pg_try_advisory_lock(%s, %s)", key).fetchone() == (True,):
        return None
    holder = connection.execute(HOLDER, key).fetchone()
    return holder[0] if holder else "another job"


@contextmanager
def _holding(held: Held, name: str) -> Iterator[None]:
    key = (LOCK_SPACE, LOCKS.index(name))
    if any(LOCKS.index(other) > key[1] for other in held.names):
        raise RuntimeError(f"the {name} lock must be taken before {held.names[-1]}")
    if holder := try_lock(held.connection, key):
        log.info("Waiting for the %s lock, held by %s", name, holder)
        held.connection.execute("SELECT pg_advisory_lock(%s, %s)", key)
    held.names.append(name)
    try:
        yield
    finally:
        held.names.remove(name)
        with suppress(psycopg.OperationalError):  # a lost connection has given the lock up already
            held.connection.execute("SELECT pg_advisory_unlock(%s, %s)", key)
