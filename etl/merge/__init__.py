"""Two accounts into one. Rows move as their tables declare, after the steps in sql/ have made room for them.

A row is moved by an UPDATE, so no trigger takes it for a new answer or a new request.
"""

from collections.abc import Iterator
from pathlib import Path

from sqlalchemy import Column, Connection, text

from ...schema.personal import Personal
from ...schema.tables import SITE_TABLES, doctor_groups, doctors, personal_columns
from ..graph import Graph
from ..importers.identity import digest_of
from ..personal import clear_failures, is_theirs, salt_of_ids
from ..routes import Scope, close_routes
from ..sync.ownership import require_own_graph
from ..sync.position import read_position

SQL = Path(__file__).parent / "sql"

# No row can come to name either account while these are held.
LOCK = text("SELECT id FROM mednet.doctors WHERE id = ANY (:ids) ORDER BY id FOR UPDATE")
# A field that is not here is the kept account's or, if that has none, the old one's.
PROFILE_RULES = {
    "joined_at": "least(kept.joined_at, gone.joined_at)",
    "away_until": "greatest(kept.away_until, gone.away_until)",
    "is_expert": "kept.is_expert OR gone.is_expert",
    "subspecialty": """CASE WHEN mednet.folded(kept.specialty) NOT IN ('', mednet.folded(gone.specialty))
        THEN kept.subspecialty ELSE coalesce(nullif(kept.subspecialty, ''), gone.subspecialty) END""",
}
# Whatever has moved, so that a new list for the kept account tells nothing of what did.
LOG_KEPT = "INSERT INTO mednet.changes (subject, key) VALUES ('doctor', :into)"
# Until their rows had moved, a request could still be withdrawn, or a group left, under the old id.
MOVE_LATE_EDITS = "UPDATE mednet.edits SET doctor_id = :into WHERE doctor_id = :id"
# The other request goes on, so the doctor must not hear that it is over.
UNSAY_ENDS = text(
    "DELETE FROM mednet.notifications WHERE doctor_id = :id AND kind = 'ended' AND route_id = ANY (:ids)"
)
UNLIST_ANONYMOUS = """
MATCH (gone:Doctor {id: $id}), (kept:Doctor {id: $into})-[r:RECOMMENDED]->(:Question {is_anonymous: true})
WHERE gone <> kept DELETE r"""


def unlist_anonymous(connection: Connection, graph: Graph, doctor_id: str, into: str) -> None:
    """Before a merge. Or the next sync would take just the old account's question out of every list."""
    require_own_graph(connection, graph, graph.state(), read_position(connection))
    graph.write(UNLIST_ANONYMOUS, id=doctor_id, into=into)


def lock_doctors(connection: Connection, *ids: str) -> set[str]:
    """Gives those that exist."""
    return set(connection.scalars(LOCK, {"ids": list(ids)}))


def merge_rows(connection: Connection, doctor_id: str, into: str) -> None:
    """The caller is `in_turn`, and has locked both doctors."""
    values = {"id": doctor_id, "into": into, "salt": salt_of_ids(connection)}
    doubled = connection.scalars(text(_step("end_doubled_routes")), values).all()
    connection.execute(UNSAY_ENDS, {"id": doctor_id, "ids": doubled})
    for statement in (*_preparations(), *_moves(), _step("end_routes_to_author"), MOVE_LATE_EDITS, LOG_KEPT):
        connection.execute(text(statement), values)
    close_routes(connection, Scope(doctors=[into]))
    clear_failures(connection, doctor_id, only_by_id=True)


def _preparations() -> Iterator[str]:
    yield from map(_step, ("keep_cohorts", "remember", "renumber_digests", "rename_held"))
    for column in personal_columns():
        if column.table in SITE_TABLES and column.table is not doctors:
            table = column.table
            yield _step("rename_set_aside").format(
                table=table, name=table.name, column=column.name, digest=digest_of(table)
            )
    yield _step("drop_set_aside_profile")
    yield _step("move_group_owners").format(digest=digest_of(doctor_groups))
    yield _fill_profile()


def _moves() -> Iterator[str]:
    """`doctors` goes last, since its triggers delete whatever still names the account."""
    for column, personal in reversed(personal_columns().items()):
        if personal.on_merge == "delete":
            yield f"DELETE FROM {column.table} WHERE {is_theirs(column)}"
        elif personal.on_merge == "copy":
            yield _copy(column)
        elif personal.on_merge == "move":
            if column.primary_key:
                yield _drop_duplicates(column, personal)
            yield f"UPDATE {column.table} SET {column.name} = :into WHERE {is_theirs(column)}"


def _copy(column: Column) -> str:
    names = ", ".join(column.table.columns.keys())
    values = ", ".join(":into" if each is column else each.name for each in column.table.columns)
    return f"""
        INSERT INTO {column.table} ({names}) SELECT {values} FROM {column.table} WHERE {is_theirs(column)}
        ON CONFLICT DO NOTHING"""


def _drop_duplicates(column: Column, personal: Personal) -> str:
    names = personal.same_if or [other.name for other in column.table.primary_key if other is not column]
    is_same = " AND ".join([f"kept.{column.name} = :into", *(f"kept.{name} = gone.{name}" for name in names)])
    return f"""
        DELETE FROM {column.table} AS gone
        WHERE {is_theirs(column)} AND EXISTS (SELECT FROM {column.table} AS kept WHERE {is_same})"""


def _fill_profile() -> str:
    fields = {column.name: _filled(column) for column in doctors.columns if column.nullable} | PROFILE_RULES
    return f"""
        UPDATE mednet.doctors AS kept SET {", ".join(f"{name} = {value}" for name, value in fields.items())}
        FROM mednet.doctors AS gone WHERE kept.id = :into AND gone.id = :id"""


def _filled(column: Column) -> str:
    kept, gone = f"kept.{column.name}", f"gone.{column.name}"
    return f"CASE WHEN {kept}::text <> '' THEN {kept} ELSE coalesce({gone}, {kept}) END"


def _step(name: str) -> str:
    return (SQL / f"{name}.sql").read_text()
