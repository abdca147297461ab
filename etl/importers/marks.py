"""How far each appended SELECT has been read. A mark moves in the transaction that imports its rows."""

from datetime import datetime

from psycopg import Connection
from sqlalchemy import Table


def read_mark(connection: Connection, source: str, table: Table) -> datetime | None:
    """A table that has been emptied since starts again from the beginning."""
    query = (
        f"SELECT read_until FROM mednet.import_marks WHERE source = %s AND EXISTS (TABLE {table.fullname})"
    )
    row = connection.execute(query.encode(), [source]).fetchone()
    return row[0] if row else None


def write_mark(connection: Connection, source: str, read_until: datetime) -> None:
    connection.execute(
        "INSERT INTO mednet.import_marks (source, read_until) VALUES (%s, %s) "
        "ON CONFLICT (source) DO UPDATE SET read_until = excluded.read_until",
        [source, read_until],
    )
