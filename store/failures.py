"""What went wrong and what to do about it, in one line, for every failure that a user can mend."""

import errno
import re

import psycopg
from neo4j import exceptions as neo4j

from ..etl.errors import EtlError
from ..gnn.errors import GnnError
from ..schema.errors import SchemaError
from .errors import SiteError
from .logs import redact

START = "run `mednet up`, or check {} and that the server is running"
FREE_SPACE = "free some space and run the command again. The published lists stay in place"


def explain(error: BaseException) -> str | None:
    """None means a bug, which deserves its traceback."""
    cause = getattr(error, "orig", None) or error  # SQLAlchemy wraps the driver's errors
    if isinstance(cause, SiteError | EtlError | GnnError | SchemaError):
        line = str(cause)
    elif isinstance(cause, psycopg.Error):
        line = _postgres(cause)
    elif isinstance(cause, neo4j.Neo4jError | neo4j.DriverError):
        line = _neo4j(cause)
    else:
        line = _machine(cause)
    return line and redact(" ".join(line.splitlines()))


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
    if isinstance(error, errors.TransactionRollback | errors.DeadlockDetected | errors.QueryCanceled):
        return f"Postgres cancelled the work ({said}); run the command again."
    if isinstance(error, psycopg.OperationalError):
        return f"Postgres is not available ({said}); {START.format('MEDNET_POSTGRES_URL')}."
    return None


def _neo4j(error: neo4j.Neo4jError | neo4j.DriverError) -> str | None:
    code = getattr(error, "code", None) or ""
    said = (
        str(error.message if isinstance(error, neo4j.Neo4jError) else error).partition("\n")[0].rstrip(":.")
    )
    if ".Security." in code:
        return "Neo4j refused the user or password; check MEDNET_NEO4J_USER and MEDNET_NEO4J_PASSWORD."
    if code.endswith("DatabaseNotFound"):
        return f"Neo4j has no such database ({said}); check MEDNET_NEO4J_DATABASE."
    if "Memory" in code:
        return "Neo4j ran out of memory; give it more heap (MEDNET_NEO4J_HEAP_MB for a local server)."
    if isinstance(error, neo4j.ConfigurationError):
        return "MEDNET_NEO4J_URL cannot be used; write it as neo4j://HOST:7687, without user or password."
    if isinstance(error, neo4j.DatabaseError):
        return f"Neo4j failed ({said}); check its disk space and debug.log, then restart it."
    if isinstance(error, neo4j.ServiceUnavailable | neo4j.SessionExpired | neo4j.TransientError):
        return f"Neo4j is not available ({said}); {START.format('MEDNET_NEO4J_URL')}."
    return None


def _machine(error: BaseException) -> str | None:
    full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    if full or "No space left on device" in str(error):  # safetensors and Arrow have their own classes
        return f"The disk is full; {FREE_SPACE}."
    if isinstance(error, OSError) and error.filename:
        return f"Cannot use {error.filename} ({error.strerror}); check the path and its permissions."
    if isinstance(error, MemoryError):
        return "The machine ran out of memory; stop other work, or use a larger machine."
    return None
