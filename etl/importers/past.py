"""An appended SELECT is read from its mark, but rows from before it can be new to us.

A forum that merges two users gives one's rows to the other, and one that shows a topic again shows its old
replies. So when a parent comes or goes, the sources of its children are read again from when it began.
"""

from collections.abc import Sequence

from sqlalchemy import Table

from ...gnn.data.progress import Progress
from ...gnn.data.rules import OPEN_STATUSES
from ...schema.tables import doctors, questions
from .checks import Reference, drop_erased, follow_merged
from .held import BEGAN, columns_naming
from .marks import ask_to_reread, take_reread
from .paper_names import rename_references
from .sources import Upkeep, with_whole_key
from .staging import GOOD, Staged, stage

# An event may be dated before its doctor or its question.
_FIRST_EVENT = "SELECT occurred_at FROM mednet.events WHERE {column} IN (SELECT id FROM gone)"
_TRACES = {
    doctors: [
        _FIRST_EVENT.format(column="doctor_id"),
        "SELECT created_at FROM mednet.questions WHERE author_id IN (SELECT id FROM gone)",
    ],
    questions: [_FIRST_EVENT.format(column="question_id")],
}


def reread_for_gone(staged: Staged) -> None:
    """For the rows in the temporary table `gone`, before they are deleted."""
    table = staged.source.table
    if table in BEGAN:
        began = f"SELECT {BEGAN[table]} FROM {table.fullname} WHERE id IN (SELECT id FROM gone)"
        ask_to_reread(staged.connection, _children(table), [began, *_TRACES.get(table, ())])


def reread_for_new(staged: Staged) -> None:
    """For the rows that are about to be added, and the questions that are about to be shown again."""
    table, columns, times = staged.source.table, staged.source.columns, []
    if BEGAN.get(table) in columns:
        is_new = f"NOT EXISTS (SELECT FROM {table.fullname} WHERE id = given.id)"
        times.append(f"SELECT {BEGAN[table]} FROM {staged.name} AS given WHERE {GOOD} AND {is_new}")
    if table is questions and "status" in columns:
        is_open = f"status IN {OPEN_STATUSES['view']}"
        shown = f"SELECT id FROM {staged.name} WHERE {GOOD} AND {is_open}"
        times.append(f"SELECT created_at FROM mednet.questions WHERE NOT {is_open} AND id IN ({shown})")
    if times:
        ask_to_reread(staged.connection, _children(table), times)


def take_up_past(staged: Staged, upkeep: Upkeep, parents: Sequence[Reference], progress: Progress) -> None:
    """Add to `staged` the rows from before its mark that we lack, if there is reason to look for any."""
    if upkeep.max_deleted_share is not None and upkeep.source_from:
        staged.run("note_deleted", {"definition": upkeep.definition})
    start = take_reread(staged.connection, upkeep.definition)
    if not (start and upkeep.source_from and upkeep.since and start < upkeep.since):
        return
    past = stage(
        staged.connection, with_whole_key(upkeep.source_from(start)), f"{staged.name}_past", [], progress
    )
    follow_merged(past)
    drop_erased(past)
    rename_references(past)
    known = [
        f"EXISTS (SELECT FROM ({parent.known}) AS known WHERE known.id = given.{parent.column.name})"
        for parent in parents
        if not parent.column.nullable
    ]
    staged.run("take_up_past", past=past.name, will_have_parents=" AND ".join(known) or "true")
    staged.connection.execute(f"ANALYZE {staged.name}".encode())
    for author in (parent.column for parent in parents if parent.column.nullable):
        past.run("follow_authors", column=author.name)


def _children(table: Table) -> list[str]:
    return [column.table.name for column in columns_naming(table)]
