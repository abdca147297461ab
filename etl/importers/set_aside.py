"""A mapping's bad rows, kept in `set_aside_rows`. Those that lack a parent are taken up when it comes."""

from collections.abc import Sequence

from psycopg import Connection

from .checks import Reference, doctor_column
from .identity import digest_of
from .sources import Upkeep
from .staging import UNKNOWN, Staged

# With its mark, so that a source which comes back is read from its beginning, and loses no row.
_FORGET_OTHERS = """
    WITH outdated AS (
        DELETE FROM mednet.set_aside_rows WHERE mapping = %s AND definition <> ALL (%s) RETURNING definition
    )
    DELETE FROM mednet.import_marks WHERE source IN (TABLE outdated)
"""


def forget_other_sources(connection: Connection, upkeeps: Sequence[Upkeep]) -> None:
    """Drop the rows of sources that have been edited, or taken out of the mapping."""
    connection.execute(_FORGET_OTHERS, [upkeeps[0].mapping, [upkeep.definition for upkeep in upkeeps]])


def take_up(staged: Staged, upkeep: Upkeep, parents: Sequence[Reference]) -> None:
    """A source that is read whole gives its rows again by itself."""
    columns = ", ".join(f"waiting.{column}" for column in staged.source.columns)
    for column, _, known, _ in () if upkeep.is_read_whole else parents:
        values = {"definition": upkeep.definition}
        staged.run("take_up", values, column=column.name, known=known, waiting_columns=columns)


def set_aside(staged: Staged, upkeep: Upkeep) -> int:
    """Record the bad rows in place of earlier versions, and count those that were taken up for good."""
    was_read = f"digest IN (SELECT {digest_of(staged.source.table)} FROM {staged.name})"
    doctor = doctor_column(staged)
    staged.run(
        "set_aside",
        {"definition": upkeep.definition, "mapping": upkeep.mapping, "source": staged.source.name},
        doctor="NULL::text" if doctor is None else doctor.name,
        was_read="true" if upkeep.is_read_whole else was_read,
    )
    query = f"SELECT count(*) FROM {staged.name} WHERE line = 0 AND problem IS NULL"
    [(taken_up,)] = staged.connection.execute(query.encode())
    return taken_up


def admit_without_parent(staged: Staged, parents: Sequence[Reference]) -> None:
    """A question goes on without its unknown author, or else its removal would never reach the lists."""
    for column in (parent.column for parent in parents if parent.column.nullable):
        staged.connection.execute(
            f"UPDATE {staged.name} SET {column.name} = NULL, problem = NULL "
            f"WHERE bad_column = '{column.name}' AND starts_with(problem, '{UNKNOWN}')".encode()
        )
