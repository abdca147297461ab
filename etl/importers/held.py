"""The rows that go with a deleted doctor, question or paper wait in `held_rows`, and return if it does.

A forum that hides a topic for a day looks just like one that deletes it, and no source can give again what
the app wrote, such as a dismissal or an editor's block.
"""

from collections import Counter
from collections.abc import Sequence

from psycopg import Connection
from sqlalchemy import Column, Table

from ...schema.tables import (
    SITE_TABLES,
    attributions,
    doctor_groups,
    doctors,
    parent_of,
    publications,
    questions,
)
from .sources import key_of
from .staging import Staged
from .statements import statement

BEGAN = {doctors: "joined_at", questions: "created_at", publications: "published_at"}
DAYS_FOR_A_DOCTOR = 30  # someone who has left should not be on record for good

# A membership may end while its doctor is away, so it never returns by itself.
_DEPENDENTS = (*(table for table in SITE_TABLES if table is not doctor_groups), attributions)
# One that waits for its question outlasts its author, as a stored one would.
DISOWN_HELD_ANSWERS = """
    UPDATE mednet.held_rows AS held SET doctor_id = NULL, fields = fields - 'doctor_id'
    WHERE table_name = 'answers' AND parent_table = 'questions'"""
_HAS_LEFT = f"""held_at < now() - interval '{DAYS_FOR_A_DOCTOR} days' AND doctor_id IS NOT NULL
    AND NOT EXISTS (SELECT FROM mednet.doctors WHERE id = held.doctor_id)"""
_FORGET_DOCTORS = (
    f"{DISOWN_HELD_ANSWERS} AND {_HAS_LEFT}; DELETE FROM mednet.held_rows AS held WHERE {_HAS_LEFT}"
)


def columns_naming(parent: Table) -> list[Column]:
    return [column for table in _DEPENDENTS for column in table.columns if parent_of(column) is parent]


def hold_dependents(connection: Connection, parent: Table, mirrors: Sequence[int]) -> int:
    """Of the rows in the temporary table `gone`. `mirrors` are the owners whose rows need no holding."""
    held = 0
    if parent is questions:
        connection.execute(statement("hold_audiences", questions))
    for column in columns_naming(parent):
        if column.nullable:
            connection.execute(statement("hold_authors", column.table, column=column.name))
            continue
        doctor = "doctor_id" if "doctor_id" in column.table.columns else "NULL::text"
        names = {"column": column.name, "doctor": doctor, "parent": parent.name, "began": BEGAN[parent]}
        held += connection.execute(statement("hold", column.table, **names), {"mirrors": mirrors}).rowcount
    return held


def restore_held(connection: Connection, everything: Sequence[Staged]) -> Counter[str]:
    """Gives the number of rows that have returned, by table."""
    restored: Counter[str] = Counter()
    if not connection.execute("SELECT 1 FROM mednet.held_rows LIMIT 1").fetchone():
        return restored
    connection.execute(_FORGET_DOCTORS.encode())
    returned = b" UNION ALL ".join(statement("returned", table, began=time) for table, time in BEGAN.items())
    connection.execute(b"CREATE TEMPORARY TABLE returned ON COMMIT DROP AS " + returned)
    connection.execute("ANALYZE returned")
    names = {name for (name,) in connection.execute("SELECT DISTINCT table_name FROM returned")}
    for table in (table for table in _DEPENDENTS if table.name in names):
        for author in (
            column for column in columns_naming(doctors) if column.table is table and column.nullable
        ):
            connection.execute(statement("restore_authors", table, column=author.name))
        if table is not questions:
            restoring = statement(
                "restore", table, marked=_marked(table, everything), kept_columns=_kept(table)
            )
            restored[table.name] = connection.execute(restoring).rowcount
    return restored


def _kept(table: Table) -> str:
    """Its columns, but no author who has gone while the row was held."""
    return ", ".join(
        f"(SELECT author.id FROM mednet.doctors AS author WHERE author.id = {column.name})"
        if column.nullable and parent_of(column) is doctors
        else column.name
        for column in table.columns
    )


def _marked(table: Table, everything: Sequence[Staged]) -> str:
    places = [f"{one.name} WHERE is_deleted" for one in everything if one.source.table is table]
    key = ", ".join(key_of(table))
    return " UNION ALL ".join(f"SELECT {key} FROM {place}" for place in [f"{table} WHERE false", *places])
