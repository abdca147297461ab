"""What can be wrong with a row only in the company of other rows."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sqlalchemy import Column, Table

from ...schema.tables import citations, doctors, parent_of
from .staging import GOOD, Staged


class Reference(NamedTuple):
    """A column that names rows of `parent`, with queries for the ids there."""

    column: Column
    parent: Table
    known: str  # those that it will hold after the import
    marked: str  # those that a source marks as deleted


def references(staged: Staged, everything: Sequence[Staged]) -> Iterator[Reference]:
    """The tables that this one refers to must have been checked already."""
    for column in _columns(staged):
        if (parent := parent_of(column)) is not None:
            given = [f"SELECT id FROM {one.name}" for one in everything if one.source.table is parent]
            known = [f"SELECT id FROM {parent.fullname}", *(f"{ids} WHERE {GOOD}" for ids in given)]
            marked = [f"{ids} WHERE is_deleted" for ids in given]
            yield Reference(column, parent, " UNION ALL ".join(known), " UNION ALL ".join(marked))


def mend_whole_numbers(staged: Staged, parents: Sequence[Reference]) -> Iterator[str]:
    """Gives a note for each column that it has mended. A table's own ids may really be written so."""
    source = staged.source
    if not source.is_delimited:
        return
    if "id" in source.columns and staged.run("ids_are_floats").rowcount:
        staged.run("mark_floats")
        yield f"Kept the .0 that ends every id in {source.name}. If pandas added it, export whole numbers."
    for column, _, known, _ in parents:
        if staged.run("whole_numbers", column=column.name, known=known).rowcount:
            yield f"Read {column.name} in {source.name} as whole numbers, without their .0."


def follow_merged(staged: Staged) -> None:
    """A source may still have an account that was merged. All but its profile go to the kept one."""
    if (column := doctor_column(staged)) is None:
        return
    if not (merged := dict(staged.run("find_merged", column=column.name).fetchall())):
        return
    if column is doctors.c.id:
        staged.connection.execute(f"DELETE FROM {staged.name} WHERE id = ANY (%s)".encode(), [list(merged)])
        return
    key = (f"coalesce(kept_id, {name})" if name == column.name else name for name in staged.key)
    values = {"old": list(merged), "kept": list(merged.values())}
    staged.run("follow_merged", values, column=column.name, new_key=", ".join(key))


def drop_erased(staged: Staged) -> int:
    """Do as the triggers would, but first, so that an erased doctor is not reported as unknown."""
    if (column := doctor_column(staged)) is None:
        return 0
    done = staged.run("drop_erased", action=_removal(staged, column), column=column.name)
    return 0 if column.nullable else done.rowcount


def follow_deleted(staged: Staged, parents: Sequence[Reference]) -> None:
    for column, _, known, marked in parents:
        if marked:
            action = _removal(staged, column)
            staged.run("follow_deleted", action=action, column=column.name, known=known, marked=marked)


def mark_bad_rows(staged: Staged, parents: Sequence[Reference]) -> None:
    for column in staged.source.table.columns:
        if column.name not in staged.source.columns and not column.nullable and not column.server_default:
            staged.run("mark_incomplete", column=staged.key[0], missing=column.name)
    for column, parent, known, _ in parents:
        staged.run("mark_unknown", column=column.name, parent=parent.name, known=known)
    if staged.details and staged.source.table is not citations:  # a paper cited twice keeps its first time
        staged.run("mark_contradicting", column=staged.key[0], unit=staged.source.unit)


def doctor_column(staged: Staged) -> Column | None:
    naming = (one for one in _columns(staged) if one is doctors.c.id or parent_of(one) is doctors)
    return next(naming, None)


def _removal(staged: Staged, column: Column) -> str:
    return (
        f"UPDATE {staged.name} SET {column.name} = NULL" if column.nullable else f"DELETE FROM {staged.name}"
    )


def _columns(staged: Staged) -> list[Column]:
    return [staged.source.table.c[name] for name in staged.source.columns]
