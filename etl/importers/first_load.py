"""A large import into an empty site, where keys and indexes are far cheaper made last than kept up."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from psycopg import Connection
from psycopg.errors import InsufficientPrivilege, LockNotAvailable

from ...schema.tables import SITE_TABLES, doctors, publications, questions

LARGE_ROWS = 200_000


@contextmanager
def constraints_last(connection: Connection, rows: int) -> Iterator[None]:
    """All within the import's transaction, so nobody ever sees the tables without their constraints."""
    restoring = _take_off(connection) if rows >= LARGE_ROWS else []
    yield
    for statement in restoring:
        connection.execute(statement.encode())


def _take_off(connection: Connection) -> list[str]:
    """This locks readers out until the commit, which only a site that is new or truncated can bear."""
    names = (f"SELECT '{table}' WHERE NOT EXISTS (TABLE {table})" for table in SITE_TABLES)
    empty = [name for (name,) in connection.execute(" UNION ALL ".join(names).encode())]
    if any(table.fullname not in empty for table in (doctors, questions, publications)):
        return []
    query = Path(__file__).parent.joinpath("sql", "constraints.sql").read_bytes()
    try:
        with connection.transaction():
            connection.execute(f"LOCK {', '.join(empty)} NOWAIT".encode())
            statements = connection.execute(query, {"tables": empty}).fetchall()
            for drop, _ in statements:
                connection.execute(drop.encode())
    except (InsufficientPrivilege, LockNotAvailable):  # not the tables' owner, or not alone
        return []
    return [restore for _, restore in statements]
