"""What went wrong and what to do about it, in one line, for every failure that a user can mend."""

import errno
import re

import psycopg
from neo4j import exceptions as neo4j

from ..etl.errors import EtlError
from ..gnn.devices import explain_memory
from ..gnn.errors import GnnError
from ..schema.errors import SchemaError
from .errors import ServerAway, SiteError
from .logs import redact

START = "run `mednet up`, or check {} and that the server is running"
FREE_SPACE = "free some space and run the command again. The published lists stay in place"
AGAIN = "run the command again"
NEO4J_AWAY = "ServiceUnavailable|SessionExpired|ConnectionPoolError|BoltError"
NEO4J_CANCELLED = "TransientError|Terminated|LockClientStopped|LockAcquisitionTimeout|EntityNotFound"

# The first pattern that is found in the error's code or its classes' names gives the cause and the remedy.
NEO4J_FAILURES = {
    "CredentialsExpired": "Neo4j's password has expired; set a new one, also in MEDNET_NEO4J_PASSWORD.",
    "AuthorizationExpired|AuthProvider": f"Neo4j could not confirm the login ({{said}}); {AGAIN}.",
    "ReadOnly|AccessMode": (
        "Neo4j's database is read-only ({said}); make it writable, or name another in MEDNET_NEO4J_URL."
    ),
    r"Security\.Forbidden": (
        "Neo4j refused ({said}); MEDNET_NEO4J_USER must name a user who can read, write and create "
        "constraints and indexes."
    ),
    r"\.Security\.|AuthError": (
        "Neo4j refused the user or password; check MEDNET_NEO4J_USER and MEDNET_NEO4J_PASSWORD."
    ),
    "NotALeader|NoLeader|WriteServiceUnavailable": (
        "That Neo4j server takes no writes ({said}); write MEDNET_NEO4J_URL with neo4j://, which finds a "
        "cluster's leader, or wait until one is elected."
    ),
    "DatabaseNotFound": "Neo4j has no such database ({said}); check MEDNET_NEO4J_DATABASE.",
    "DatabaseUnavailable": (
        "Neo4j's database is stopped or still starting ({said}); wait, or find the cause in its debug.log."
    ),
    "Memory": "Neo4j ran out of memory; give it more heap (MEDNET_NEO4J_HEAP_MB for a local server).",
    "TransactionTimedOut": (
        "Neo4j ended a transaction that outlasted its time limit; raise db.transaction.timeout on the server."
    ),
    "ConstraintCreationFailed": (
        "Neo4j cannot create a constraint ({said}); delete the nodes that repeat a key, and try again."
    ),
    "ConstraintError": "Neo4j refused a write ({said}); drop the constraint if it is your own.",
    "UnsupportedServerProduct": "That server is not Neo4j ({said}); check MEDNET_NEO4J_URL.",
    "ConfigurationError": (
        "MEDNET_NEO4J_URL cannot be used; write it as neo4j://HOST:7687, without user or password."
    ),
    r"\bDatabaseError": "Neo4j failed ({said}); check its disk space and debug.log, then restart it.",
    NEO4J_AWAY: (f"Neo4j is not available ({{said}}); {START.format('MEDNET_NEO4J_URL')}."),
    NEO4J_CANCELLED: (f"Neo4j cancelled the work ({{said}}); {AGAIN}."),
}
OTHER_NEO4J_FAILURE = (
    "Neo4j could not do the work ({kind}: {said}); if that happens again, report it as a bug."
)


def explain(error: BaseException) -> str | None:
    """None means a bug, which deserves its traceback."""
    cause = getattr(error, "orig", None) or error  # SQLAlchemy wraps the driver's errors
    if isinstance(cause, SiteError | EtlError | GnnError | SchemaError):
        line = str(cause)
    elif isinstance(cause, psycopg.Error):
        line = _postgres(cause)
    elif _is_from_neo4j(cause):
        line = _neo4j(cause)
    else:
        line = _machine(cause)
    return line and redact(" ".join(line.splitlines()))


def is_outage(error: BaseException) -> bool:
    """Whether a server is away or has dropped the work, so that the same work may succeed later."""
    cause = getattr(error, "orig", None) or error
    if _is_from_neo4j(cause):
        return bool(re.search(f"{NEO4J_AWAY}|{NEO4J_CANCELLED}", " ".join(_kinds(cause))))
    return isinstance(cause, psycopg.OperationalError | ServerAway)


def _postgres(error: psycopg.Error) -> str | None:
    said = re.sub(r"\s+", " ", str(error).partition("\n")[0]).removeprefix("connection failed: ")
    errors = psycopg.errors
    if isinstance(error, errors.UndefinedTable | errors.InvalidSchemaName | errors.UndefinedColumn):
        return f"Postgres lacks the current schema ({said}); run `mednet migrate`."
    if isinstance(error, errors.DiskFull):
        return f"The disk of Postgres is full; {FREE_SPACE}."
    if isinstance(error, errors.InsufficientPrivilege | errors.ReadOnlySqlTransaction):
        return f"Postgres refused ({said}); MEDNET_POSTGRES_URL must name a user who can write schema mednet."
    if "password" in said and isinstance(error, psycopg.OperationalError):
        return "Postgres refused the user or password; check MEDNET_POSTGRES_URL."
    if isinstance(
        error,
        errors.TransactionRollback
        | errors.SerializationFailure
        | errors.DeadlockDetected
        | errors.QueryCanceled,
    ):
        return f"Postgres cancelled the work ({said}); {AGAIN}."
    if isinstance(error, errors.LockNotAvailable):
        return f"A long transaction holds the site's tables ({said}); {AGAIN} after it."
    if isinstance(error, psycopg.OperationalError):
        return f"Postgres is not available ({said}); {START.format('MEDNET_POSTGRES_URL')}."
    return None


def _neo4j(error: BaseException) -> str:
    is_reply = isinstance(error, neo4j.Neo4jError)
    said = str(error.message if is_reply else error).partition("\n")[0].rstrip(":.")
    kinds = _kinds(error)
    lines = (line for pattern, line in NEO4J_FAILURES.items() if re.search(pattern, " ".join(kinds)))
    return next(lines, OTHER_NEO4J_FAILURE).format(said=said, kind=kinds[0])


def _is_from_neo4j(error: BaseException) -> bool:
    return type(error).__module__.partition(".")[0] == "neo4j"  # some of its errors have no public base


def _kinds(error: BaseException) -> list[str]:
    codes = [str(error.code)] if isinstance(error, neo4j.Neo4jError) else []
    return [*codes, *(kind.__name__ for kind in type(error).__mro__)]


def _machine(error: BaseException) -> str | None:
    full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    if full or "No space left on device" in str(error):  # safetensors and Arrow have their own classes
        return f"The disk is full; {FREE_SPACE}."
    if isinstance(error, OSError) and error.filename:
        return f"Cannot use {error.filename} ({error.strerror}); check the path and its permissions."
    return explain_memory(error)
