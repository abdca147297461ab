"""The record of who changed what in the console. A row is written before its work begins."""

import getpass
import logging
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, Literal, NamedTuple

from sqlalchemy import Connection, func, text

from ..schema.tables import edits
from .failures import explain
from .locks import EDIT_SPACE
from .site import Site

log = logging.getLogger(__name__)

# Only the id of a doctor is kept, which `erase` can find. Anything else might be a name.
OPEN = """
    WITH edit AS (
        INSERT INTO mednet.edits (editor, action, question_id, doctor_id, details)
        VALUES (%s, %s, %s, (SELECT id FROM mednet.doctors WHERE id = %s FOR KEY SHARE), %s) RETURNING id)
    SELECT id, pg_advisory_lock(%s, id::int) FROM edit"""
LISTED = text(f"""
    SELECT e.*, q.title, d.name, CASE
        WHEN failure IS NOT NULL THEN 'failed' WHEN finished_at IS NOT NULL THEN 'done'
        WHEN e.id IN (SELECT objid::bigint FROM pg_locks JOIN pg_database ON pg_database.oid = database
                      WHERE locktype = 'advisory' AND classid = {EDIT_SPACE} AND datname = current_database())
        THEN 'running' ELSE 'cut off' END AS state
    FROM mednet.edits AS e
    LEFT JOIN mednet.questions AS q ON q.id = question_id LEFT JOIN mednet.doctors AS d ON d.id = doctor_id
    WHERE (CAST(:id AS bigint) IS NULL OR e.id = :id)
      AND (CAST(:question AS text) IS NULL OR question_id = :question)
    ORDER BY e.id DESC LIMIT :limit""")


class Edit(NamedTuple):
    editor: str
    action: str
    question_id: str | None = None
    doctor_id: str | None = None
    details: str | None = None


class Actor(NamedTuple):
    name: str
    source: Literal["console", "command", "http"]


ACTOR = ContextVar[Actor | None]("actor", default=None)


def record(connection: Connection, action: str, **about: str | None) -> None:
    """In the transaction that makes the change. It is `about` a `question_id`, `doctor_id` and `details`."""
    name, source = ACTOR.get() or Actor(getpass.getuser(), "command")
    connection.execute(
        edits.insert().values(editor=name, source=source, action=action, finished_at=func.now(), **about)
    )


def carry_out(site: Site, edit: Edit, work: Callable[[Site], None], opened: Callable[[int], None]) -> None:
    """`opened` is told the row's id. A lock on that id tells slow work from work that was cut off."""
    with site.locks.session("console") as session:
        [(id, _)] = session.execute(OPEN, [*edit, EDIT_SPACE]).fetchall()
        opened(id)
        failure = None
        try:
            work(site)
        except Exception as error:
            if not (failure := explain(error)):
                log.exception("Unexpected error:")
                failure = f"{type(error).__name__}; see the server's log."
            if edit.doctor_id is not None:
                failure = failure.replace(repr(edit.doctor_id), "that doctor")
        with site.engine.begin() as connection:
            connection.execute(
                edits.update().filter_by(id=id).values(finished_at=func.now(), failure=failure)
            )


def list_edits(
    connection: Connection, limit: int, question_id: str | None = None, id: int | None = None
) -> list[Any]:
    """The newest first, each with its `state`, and the `title` and `name` of what it names."""
    return list(connection.execute(LISTED, {"id": id, "question": question_id, "limit": limit}))
