"""Postgres advisory locks, which keep jobs apart across processes and machines and end with their holder."""

import logging
import os
import socket
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

import psycopg

from .catalogue import LOCKS, Lock

log = logging.getLogger(__name__)

ORDER = list(LOCKS)
LOCK_SPACE = 0x6D65646E  # "medn": keeps clear of the site's own advisory locks
RUN_SPACE = LOCK_SPACE + 1  # a run holds its id here while it lives, which tells a slow one from a killed one
TURN_SPACE = LOCK_SPACE + 2  # a scheduler holds a job's number here while it runs that job
FOLLOWER = (LOCK_SPACE + 3, 0)  # held by the one follower that publishes
EDIT_SPACE = LOCK_SPACE + 4  # an edit in the console holds its id here, as a run does
WEBHOOK_SENDER = (LOCK_SPACE + 5, 0)  # held by the one process that sends webhooks

HOLDER = """
    SELECT application_name FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND granted AND (classid, objid, objsubid) = (%s, %s, 2)
      AND datname = current_database()
"""


class Locks:
    """The locks that one `Site` holds, all on one connection."""

    def __init__(self, connect: Callable[[], psycopg.Connection]) -> None:
        self._connect = connect
        self._connection: psycopg.Connection | None = None
        self._held: list[Lock] = []

    @contextmanager
    def holding(self, *locks: Lock) -> Iterator[None]:
        """Waits for each in turn. One that is held already may be asked for again."""
        with self.session() as connection, ExitStack() as stack:
            for lock in sorted(set(locks) - set(self._held), key=ORDER.index):
                stack.enter_context(self._holding_one(connection, lock))
            yield

    @contextmanager
    def session(self, job: str = "job") -> Iterator[psycopg.Connection]:
        """The connection, named so that whoever waits can say for whom. Its locks end with it."""
        if self._connection:
            yield self._connection
            return
        connection = self._connect()
        try:
            _prepare(connection, f"mednet {job}, pid {os.getpid()} on {socket.gethostname()}")
            self._connection = connection
            yield connection
        finally:
            self._connection = None
            connection.close()

    def require(self, lock: Lock) -> None:
        """For work that is only safe within a longer stretch under the lock, which its caller must hold."""
        if lock not in self._held:
            raise RuntimeError(f"the {lock} lock is not held")

    @property
    def holds_any(self) -> bool:
        return bool(self._held)

    def is_free(self, *locks: Lock) -> bool:
        """Whether no other job holds any of them just now."""
        with self.session() as connection:
            others = set(locks) - set(self._held)
            return not any(holder_of(connection, (LOCK_SPACE, LOCKS[lock])) for lock in others)

    def confirm(self) -> None:
        """Raises if Postgres has been lost, and so the locks, which another job may have by now."""
        if self._connection:
            self._connection.execute("SELECT")

    @contextmanager
    def _holding_one(self, connection: psycopg.Connection, lock: Lock) -> Iterator[None]:
        if any(ORDER.index(other) > ORDER.index(lock) for other in self._held):
            raise RuntimeError(f"the {lock} lock must be taken before {self._held[-1]}")
        key = (LOCK_SPACE, LOCKS[lock])
        if holder := try_lock(connection, key):
            log.info("Waiting for the %s lock, held by %s", lock, holder)
            connection.execute("SELECT pg_advisory_lock(%s, %s)", key)
        self._held.append(lock)
        try:
            yield
        finally:
            self._held.remove(lock)
            with suppress(psycopg.OperationalError):  # a lost connection has given the lock up already
                connection.execute("SELECT pg_advisory_unlock(%s, %s)", key)


def try_lock(connection: psycopg.Connection, key: tuple[int, int]) -> str | None:
    """Take the lock if it is free. If it is not, say who holds it."""
    if connection.execute("SELECT pg_try_advisory_lock(%s, %s)", key).fetchone() == (True,):
        return None
    return holder_of(connection, key) or "another job"


def holder_of(connection: psycopg.Connection, key: tuple[int, int]) -> str | None:
    holder = connection.execute(HOLDER, key).fetchone()
    return (holder[0] or "another job") if holder else None


def _prepare(connection: psycopg.Connection, name: str) -> None:
    connection.autocommit = True
    connection.execute("SELECT set_config('application_name', %s, false)", [name])
