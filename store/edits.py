"""The audit log: who changed what. Triggers write most of it, as migration 0016 describes."""

import logging
from collections.abc import Callable
from datetime import datetime
from typing import Any, Literal, NamedTuple

from sqlalchemy import Connection, text

from .actors import ACTOR, Actor
from .failures import explain
from .locks import EDIT_SPACE
from .site import Site

log = logging.getLogger(__name__)

RECORD = text("SELECT mednet.audit(:action, :question_id, :doctor_id, :details, covers_rest => true)")
# Only the id of a doctor is kept, which `erase` can find. Anything else might be a name.
OPEN = """
    WITH edit AS (
        INSERT INTO mednet.edits (editor, action, question_id, doctor_id, details)
        VALUES (%s, %s, %s, (SELECT id FROM mednet.doctors WHERE id = %s FOR KEY SHARE), %s) RETURNING id)
    SELECT id, pg_advisory_lock(%s, id::int) FROM edit"""
# A doctor who could not be asked an anonymous question may be its author, so no such row names anyone.
CLOSE = text("""
    UPDATE mednet.edits SET finished_at = now(), failure = :failure, doctor_id = CASE
        WHEN CAST(:failure AS text) IS NULL
          OR NOT EXISTS (SELECT FROM mednet.questions WHERE id = question_id AND is_anonymous)
        THEN doctor_id END
    WHERE id = :id""")
_IS_RUNNING = f"""e.id = ANY (ARRAY(
    SELECT objid::bigint FROM pg_locks JOIN pg_database ON pg_database.oid = database
    WHERE locktype = 'advisory' AND classid = {EDIT_SPACE} AND datname = current_database()))"""
# The same holds here for work that has not ended, and for a question that became anonymous later.
LIST = f"""
    SELECT e.id, made_at, editor, source, action, question_id, named.doctor_id, details, finished_at, failure,
        q.title, d.name, CASE
        WHEN failure IS NOT NULL THEN 'failed'
        WHEN finished_at IS NULL THEN CASE WHEN {_IS_RUNNING} THEN 'running' ELSE 'cut off' END
        WHEN action = 'refresh' AND strpos(details, 'refuse model') > 0 THEN 'refused'
        ELSE 'done' END AS state
    FROM mednet.edits AS e
    LEFT JOIN mednet.questions AS q ON q.id = question_id
    LEFT JOIN LATERAL (
        SELECT e.doctor_id WHERE q.is_anonymous IS NOT TRUE OR (finished_at IS NOT NULL AND failure IS NULL)
    ) AS named ON true
    LEFT JOIN mednet.doctors AS d ON d.id = named.doctor_id
    WHERE {{conditions}} ORDER BY e.id DESC LIMIT :limit"""
CONDITIONS = {
    "id": "e.id = :id",
    "question_id": "question_id = :question_id",
    "doctor_id": "e.doctor_id = :doctor_id AND named.doctor_id IS NOT NULL",
    "since": "made_at >= :since",
    "before_id": "e.id < :before_id",
    "is_running": f"finished_at IS NULL AND {_IS_RUNNING}",
}


class Edit(NamedTuple):
    """An action in the console."""

    editor: str
    action: str
    question_id: str | None = None
    doctor_id: str | None = None
    details: str | None = None


class EditFilter(NamedTuple):
    id: int | None = None
    question_id: str | None = None
    doctor_id: str | None = None
    since: datetime | None = None
    before_id: int | None = None
    is_running: Literal[True] | None = None


def record(
    connection: Connection,
    action: str,
    *,
    question_id: str | None = None,
    doctor_id: str | None = None,
    details: str | None = None,
) -> None:
    """For what no trigger sees, in its transaction. Call it first: triggers then add no rows of their own.

    `details` must name no doctor, since an erasure would not find them there.
    """
    about = {"question_id": question_id, "doctor_id": doctor_id, "details": details}
    connection.execute(RECORD, {"action": action, **about})


def carry_out(site: Site, edit: Edit, work: Callable[[Site], None], opened: Callable[[int], None]) -> None:
    """Writes the row first, and tells `opened` its id. A lock on that tells slow work from work cut off."""
    with site.locks.session("console") as session:
        [(id, _)] = session.execute(OPEN, [*edit, EDIT_SPACE]).fetchall()
        opened(id)
        earlier = ACTOR.set(Actor(edit.editor, "console", id))
        try:
            failure = _failure_of(work, site)
        finally:
            ACTOR.reset(earlier)
        if failure and edit.doctor_id is not None:
            failure = failure.replace(repr(edit.doctor_id), "that doctor")
        with site.engine.begin() as connection:
            connection.execute(CLOSE, {"id": id, "failure": failure})


def list_edits(connection: Connection, wanted: EditFilter, limit: int | None) -> list[Any]:
    """The newest first, each with its `state`, and the `title` and `name` of what it names."""
    given = {name: value for name, value in wanted._asdict().items() if value is not None}
    conditions = " AND ".join(CONDITIONS[name] for name in given) or "true"
    return list(connection.execute(text(LIST.format(conditions=conditions)), given | {"limit": limit}))


def _failure_of(work: Callable[[Site], None], site: Site) -> str | None:
    try:
        work(site)
    except Exception as error:
        if line := explain(error):
            return line
        log.exception("Unexpected error:")
        return f"{type(error).__name__}; see the server's log."
    return None
