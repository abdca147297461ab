"""What went wrong and what to do about it, in one line, for every failure that a user can mend."""

import errno
import logging

import psycopg
from neo4j import exceptions as neo4j
from psycopg import errors as postgres

from ..etl.errors import EtlError
from ..etl.postgres import READ_ONLY
from ..gnn.devices import explain_memory
from ..gnn.errors import GnnError
from ..schema.errors import SchemaError
from ..text.errors import TextError
from .errors import ServerAway, SiteError
from .logs import redact

START = "run `mednet up`, or check {} and that the server is running"
FREE_SPACE = "free some space and run the command again. The published lists stay in place"
AGAIN = "run the command again"

# SQLSTATEs, or their classes.
POSTGRES_AWAY = ("08", "25006", "53300", "57P")  # no connection, read-only, no free connection, shutting down
POSTGRES_CONFLICT = ("40", "55P03")  # a deadlock, a failure to serialise, or a lock that was not had in time
POSTGRES_TIME_LIMIT = ("57014", "25P03", "25P04")  # of a statement, an idle transaction and a transaction

NEO4J_AWAY = f"Neo4j is not available ({{said}}); {START.format('MEDNET_NEO4J_URL')}."
NEO4J_CANCELLED = f"Neo4j cancelled the work ({{said}}); {AGAIN}."
NEO4J_UNCONFIRMED = f"Neo4j could not confirm the login ({{said}}); {AGAIN}."
NEO4J_PASSWORD = "Neo4j refused the user or password; check MEDNET_NEO4J_USER and MEDNET_NEO4J_PASSWORD."
NEO4J_MEMORY = "Neo4j ran out of memory; give it more heap (MEDNET_NEO4J_HEAP_MB for a local server)."
NEO4J_READ_ONLY = (
    "Neo4j's database is read-only ({said}); make it writable, or name another in MEDNET_NEO4J_URL."
)
NEO4J_NO_LEADER = (
    "That Neo4j server takes no writes ({said}); write MEDNET_NEO4J_URL with neo4j://, which finds a "
    "cluster's leader, or wait until one is elected."
)
NEO4J_TIMED_OUT = (
    "Neo4j ended a transaction that outlasted its time limit; raise db.transaction.timeout on the server."
)
NEO4J_BUG = "Neo4j could not do the work ({kind}: {said}); if that happens again, report it as a bug."

# By the last word of the server's code, where the driver has no class that says as much.
NEO4J_BY_TITLE = {
    "CredentialsExpired": "Neo4j's password has expired; set a new one, also in MEDNET_NEO4J_PASSWORD.",
    "AuthenticationRateLimit": NEO4J_PASSWORD,
    "AuthorizationExpired": NEO4J_UNCONFIRMED,
    "AuthProviderTimeout": NEO4J_UNCONFIRMED,
    "AuthProviderFailed": NEO4J_UNCONFIRMED,
    "Forbidden": (
        "Neo4j refused ({said}); MEDNET_NEO4J_USER must name a user who can read, write and create "
        "constraints and indexes."
    ),
    "ForbiddenOnReadOnlyDatabase": NEO4J_READ_ONLY,
    "WriteOnReadOnlyAccessDatabase": NEO4J_READ_ONLY,
    "AccessMode": NEO4J_READ_ONLY,
    "NoLeaderAvailable": NEO4J_NO_LEADER,
    "DatabaseNotFound": "Neo4j has no such database ({said}); check MEDNET_NEO4J_DATABASE.",
    "MemoryPoolOutOfMemoryError": NEO4J_MEMORY,
    "OutOfMemoryError": NEO4J_MEMORY,
    "TransactionMemoryLimit": NEO4J_MEMORY,
    "TransactionOutOfMemoryError": NEO4J_MEMORY,
    "TransactionTimedOut": NEO4J_TIMED_OUT,
    "TransactionTimedOutClientConfiguration": NEO4J_TIMED_OUT,
    "ConstraintCreationFailed": (
        "Neo4j cannot create a constraint ({said}); delete the nodes that repeat a key, and try again."
    ),
    "Terminated": NEO4J_CANCELLED,
    "LockClientStopped": NEO4J_CANCELLED,
    "LockAcquisitionTimeout": NEO4J_CANCELLED,
    "EntityNotFound": NEO4J_CANCELLED,
}
# Or else by the first of these classes. Whatever has none of them comes from the driver's connections.
NEO4J_BY_CLASS = {
    neo4j.AuthError: NEO4J_PASSWORD,
    neo4j.NotALeader | neo4j.WriteServiceUnavailable: NEO4J_NO_LEADER,
    neo4j.DatabaseUnavailable: (
        "Neo4j's database is stopped or still starting ({said}); wait, or find the cause in its debug.log."
    ),
    neo4j.ConstraintError: "Neo4j refused a write ({said}); drop the constraint if it is your own.",
    neo4j.UnsupportedServerProduct: "That server is not Neo4j ({said}); check MEDNET_NEO4J_URL.",
    neo4j.ConfigurationError: (
        "MEDNET_NEO4J_URL cannot be used; write it as neo4j://HOST:7687, without user or password."
    ),
    neo4j.DatabaseError: "Neo4j failed ({said}); check its disk space and debug.log, then restart it.",
    neo4j.TransientError: NEO4J_CANCELLED,
    neo4j.Neo4jError | neo4j.ResultError | neo4j.SessionError | neo4j.TransactionError: NEO4J_BUG,
}


def explain(error: BaseException) -> str | None:
    """None means a bug, which deserves its traceback."""
    cause = getattr(error, "orig", None) or error  # SQLAlchemy wraps the driver's errors
    if isinstance(cause, SiteError | EtlError | GnnError | SchemaError | TextError):
        line = str(cause)
    elif isinstance(cause, psycopg.Error):
        line = _postgres(cause)
    elif _is_from_neo4j(cause):
        line = _neo4j(cause)
    else:
        line = _machine(cause)
    return line and redact(" ".join(line.splitlines()))


def is_outage(error: BaseException) -> bool:
    """Whether a server is away or has dropped the work, so that the same work may succeed later.

    A limit that the work has run into is none: it would be reached again, for ever.
    """
    cause = getattr(error, "orig", None) or error
    if _is_from_neo4j(cause):
        line = _neo4j_line(cause)
        is_retryable = isinstance(cause, neo4j.Neo4jError | neo4j.DriverError) and cause.is_retryable()
        return line in (NEO4J_AWAY, NEO4J_CANCELLED) or (is_retryable and line != NEO4J_MEMORY)
    if isinstance(cause, psycopg.Error) and cause.sqlstate:
        return cause.sqlstate.startswith((*POSTGRES_AWAY, *POSTGRES_CONFLICT))
    return isinstance(cause, psycopg.OperationalError | ServerAway) and not _refuses_password(cause)


def is_from_a_database(error: BaseException) -> bool:
    cause = getattr(error, "orig", None) or error
    return isinstance(cause, psycopg.Error | ServerAway) or _is_from_neo4j(cause)


def _postgres(error: psycopg.Error) -> str | None:
    said = " ".join(str(error).partition("\n")[0].split()).removeprefix("connection failed: ")
    state = error.sqlstate or ""
    if isinstance(error, postgres.UndefinedTable | postgres.InvalidSchemaName | postgres.UndefinedColumn):
        return f"Postgres lacks the current schema ({said}); run `mednet migrate`."
    if isinstance(error, postgres.DiskFull):
        return f"The disk of Postgres is full; {FREE_SPACE}."
    if isinstance(error, postgres.InsufficientPrivilege):
        return f"Postgres refused ({said}); MEDNET_POSTGRES_URL must name a user who can write schema mednet."
    if isinstance(error, postgres.ReadOnlySqlTransaction) or READ_ONLY in said:
        return (
            "Postgres is read-only; wait for the failover to end, or name the primary in MEDNET_POSTGRES_URL."
        )
    if _refuses_password(error):
        return "Postgres refused the user or password; check MEDNET_POSTGRES_URL."
    if state.startswith(POSTGRES_CONFLICT):
        return f"Postgres cancelled the work ({said}); {AGAIN}."
    if state.startswith(POSTGRES_TIME_LIMIT):
        return (
            f"Postgres cancelled the work ({said}); {AGAIN}, and exempt mednet from what ends long queries."
        )
    if isinstance(error, postgres.LockNotAvailable):
        return f"A long transaction holds the site's tables ({said}); {AGAIN} after it."
    if is_outage(error):
        return f"Postgres is not available ({said}); {START.format('MEDNET_POSTGRES_URL')}."
    if isinstance(error, psycopg.OperationalError):
        return f"Postgres could not do the work ({said}); its log says more, and which limit to raise."
    return None


def _refuses_password(error: BaseException) -> bool:
    """libpq gives no SQLSTATE for a connection that fails."""
    return isinstance(error, psycopg.OperationalError) and "password" in str(error).partition("\n")[0]


def _neo4j(error: BaseException) -> str:
    said = error.message if isinstance(error, neo4j.Neo4jError) and error.message else str(error)
    kind = error.code if isinstance(error, neo4j.Neo4jError) else type(error).__name__
    return _neo4j_line(error).format(said=said.partition("\n")[0].rstrip(":."), kind=kind)


def _neo4j_line(error: BaseException) -> str:
    if isinstance(error, neo4j.Neo4jError):
        if not error.code:  # no reply, but how driver 5 says that it got no connection in time
            return NEO4J_AWAY
        if line := NEO4J_BY_TITLE.get(error.code.rpartition(".")[2]):
            return line
    return next((line for kind, line in NEO4J_BY_CLASS.items() if isinstance(error, kind)), NEO4J_AWAY)


def _is_from_neo4j(error: BaseException) -> bool:
    return type(error).__module__.partition(".")[0] == "neo4j"  # some of its errors have no public base


def _machine(error: BaseException) -> str | None:
    full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    if full or "No space left on device" in str(error):  # safetensors and Arrow have their own classes
        return f"The disk is full; {FREE_SPACE}."
    if isinstance(error, OSError) and error.filename:
        return f"Cannot use {error.filename} ({error.strerror}); check the path and its permissions."
    return explain_memory(error)


class Warnings:
    """For work that is tried again and again: a failure is logged once, until it changes."""

    def __init__(self, log: logging.Logger) -> None:
        self._log, self._last = log, ""

    def warn(self, what: str, error: Exception) -> None:
        line = explain(error)
        if (warning := line or repr(error)) != self._last:
            self._log.warning("%s: %s", what, warning, exc_info=None if line else error)
        self._last = warning

    def forget(self) -> None:
        self._last = ""
