"""What can be wrong with a row only in the company of other rows."""

from collections.abc import Sequence

from psycopg import Connection
from sqlalchemy import Column, Table

from ...schema.tables import citations, doctors
from .refusals import BadRow, Refusals
from .staging import Staged


def drop_erased(connection: Connection, staged: Staged) -> int:
    """Do as the triggers would, but first, so that an erased doctor is not reported as unknown."""
    dropped = 0
    for column in _columns(staged):
        if column is doctors.c.id or column.references(doctors.c.id):
            action = f"DELETE FROM {staged.name}"
            if column.nullable:
                action = f"UPDATE {staged.name} SET {column.name} = NULL"
            done = connection.execute(staged.statement("drop_erased", action=action, column=column.name))
            dropped += 0 if column.nullable else done.rowcount
    return dropped


def check(connection: Connection, staged: Staged, everything: Sequence[Staged], refusals: Refusals) -> None:
    """Mark and report bad rows. The tables that this one refers to must have been checked already."""

    def mark(template: str, column: str, **parts: str) -> None:
        statement = staged.statement(template, column=column, **parts)
        for line, value, problem, fields in connection.cursor().stream(statement):
            del fields["line"], fields["is_bad"]
            refusals.add(BadRow(staged.source, line, column, value, problem, fields))

    for column in staged.source.table.columns:
        if column.name not in staged.source.columns and not column.nullable and not column.server_default:
            mark("mark_incomplete", staged.key[0], missing=column.name)
    for column in _columns(staged):
        for parent in (key.column.table for key in column.foreign_keys):
            mark("mark_unknown", column.name, parent=parent.name, known=_known_ids(parent, everything))
    if staged.details and staged.source.table is not citations:  # a paper cited twice keeps its first time
        mark("mark_contradicting", staged.key[0], unit=staged.source.unit)


def _columns(staged: Staged) -> list[Column]:
    return [staged.source.table.c[name] for name in staged.source.columns]


def _known_ids(parent: Table, everything: Sequence[Staged]) -> str:
    """A query for the ids that `parent` will hold after the import."""
    given = [staged for staged in everything if staged.source.table is parent]
    stored = f"SELECT id FROM {parent.fullname}"
    if any(staged.source.max_deleted_share is not None for staged in given):
        stored += f" WHERE id IN ({' UNION ALL '.join(f'SELECT id FROM {staged.name}' for staged in given)})"
    return " UNION ALL ".join([stored, *(f"SELECT id FROM {one.name} WHERE NOT is_bad" for one in given)])
