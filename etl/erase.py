"""Removing a person from both databases for good."""

import secrets
import time
from collections.abc import Sequence

from psycopg.errors import LockNotAvailable
from sqlalchemy import Connection, Engine, TextClause, text
from sqlalchemy.exc import DBAPIError

from ..gnn.data.progress import silent
from ..schema import cypher
from ..schema.graph import DOCTOR
from ..schema.tables import SITE_TABLES, metadata
from .errors import EtlError
from .graph import Graph
from .importers import TAKE_TURN
from .importers.held import DISOWN_HELD_ANSWERS
from .importers.identity import anchor_of, digest_of
from .sync.ownership import require_own_graph
from .sync.pins import forget_doctor
from .sync.position import read_position
from .sync.queue import unqueue_doctor
from .sync.repair import delete_nodes
from .sync.run import sync
from .sync.tables import frozen_tables

GUARDED_TABLES = (
    "doctors",
    "questions",
    "answers",
    "publication_authors",
    "activity",
    "doctor_topics",
    "doctor_groups",
    "impressions",
)
ATTEMPTS = 60

NAMING_DOCTORS = [table.fullname for table in metadata.sorted_tables if "doctor_id" in table.columns]
IS_KNOWN = text(
    "SELECT mednet.is_erased(:id) OR EXISTS (SELECT FROM mednet.doctors WHERE id = :id)"
    + "".join(f" OR EXISTS (SELECT FROM {table} WHERE doctor_id = :id)" for table in NAMING_DOCTORS)
)
REMEMBER = text("""
    INSERT INTO mednet.erased_doctors (digest, salt)
    SELECT sha256(salt || convert_to(:id, 'UTF8')), salt
    FROM coalesce((SELECT salt FROM mednet.erased_doctors LIMIT 1), :salt) AS salt
    ON CONFLICT DO NOTHING""")
NAMESAKES = " UNION ALL ".join(  # a question or a paper may have the same id
    f"SELECT {digest_of(table)} FROM {table.fullname} WHERE {anchor_of(table)} = :id" for table in SITE_TABLES
)
# An import's failure quotes any bad value, such as a name or a part of an id. Others quote ids whole.
FAILURES = (
    ("runs", "message", "job = 'import' AND outcome = 'failed'"),
    ("timetable", "failure", "job = 'import'"),
    ("edits", "failure", "false"),
)
CLEARED = "An erasure has cleared the cause, which might have named the doctor; run it again to see it."
DELETIONS = (  # a TRUNCATE, or a load in the replica role, may have left rows that no cascade reaches
    text("DELETE FROM mednet.doctors WHERE id = :id"),
    text("UPDATE mednet.answers SET doctor_id = NULL WHERE doctor_id = :id"),
    text(f"{DISOWN_HELD_ANSWERS} AND doctor_id = :id"),
    *(text(f"DELETE FROM {table} WHERE doctor_id = :id") for table in NAMING_DOCTORS),
    text("UPDATE mednet.questions SET author_id = NULL WHERE author_id = :id"),
    text(f"DELETE FROM mednet.row_owners WHERE anchor = :id AND digest NOT IN ({NAMESAKES})"),
    text("DELETE FROM mednet.set_aside_rows WHERE btrim(doctor_id, E' \\t\\r\\n') = :id"),
    *(
        text(f"""
            UPDATE mednet.{table} SET {column} = :cleared
            WHERE {column} IS NOT NULL AND ({quotes_data} OR strpos({column}, :quoted) > 0)""")
        for table, column, quotes_data in FAILURES
    ),
)
UNGUARDED = text("""
    SELECT tgrelid::regclass::text FROM pg_trigger
    WHERE tgname = 'drop_erased' AND tgenabled <> 'A' AND tgrelid = ANY (CAST(:tables AS regclass[]))
    ORDER BY tgrelid""")

DELETE_EMPTY_COMMUNITIES = """
MATCH (c:Community) WHERE NOT EXISTS { (c)<-[:IN_COMMUNITY]-() } AND elementId(c) IN $ids DETACH DELETE c"""
COMMUNITIES = "MATCH (:Doctor {id: $id})-[:IN_COMMUNITY]->(c:Community) RETURN elementId(c)"


def is_known(engine: Engine, doctor_id: str) -> bool:
    with engine.connect() as connection:
        return bool(connection.scalar(IS_KNOWN, {"id": doctor_id}))


def erase_from_tables(engine: Engine, doctor_id: str) -> None:
    """All or nothing. Their questions, answers and publications stay, with no author."""
    values = {"id": doctor_id, "quoted": repr(doctor_id), "cleared": CLEARED, "salt": secrets.token_bytes(32)}
    with engine.begin() as connection:
        unguarded = connection.scalars(
            UNGUARDED, {"tables": [f"mednet.{name}" for name in GUARDED_TABLES]}
        ).all()
        _outwait_vacuum(connection, unguarded)
        # All the waits together are shorter than a deadlock check, so it is never the site that gives way.
        connection.execute(text("SET LOCAL lock_timeout = '100ms'"))
        guards = [text(f"ALTER TABLE {table} ENABLE ALWAYS TRIGGER drop_erased") for table in unguarded]
        for _ in range(ATTEMPTS):
            if _try_together(connection, [text(TAKE_TURN), *guards, REMEMBER, *DELETIONS], values):
                return
            time.sleep(0.5)
    raise EtlError(
        "a long transaction is writing the site's tables, so nothing was erased; try again after it"
    )


def erase_from_graph(engine: Engine, graph: Graph, doctor_id: str, list_size: int) -> None:
    """The caller holds all the locks. Snapshots from before are never patched again."""
    with engine.begin() as connection:
        require_own_graph(connection, graph, graph.state(), read_position(connection))
    communities = [record[0] for record in graph.read(COMMUNITIES, id=doctor_id)]
    delete_nodes(graph, cypher.match_nodes(DOCTOR), keys=[doctor_id])
    forget_doctor(graph, doctor_id)
    graph.write(DELETE_EMPTY_COMMUNITIES, ids=communities)
    with frozen_tables(engine, silent) as tables:
        sync(tables, graph, list_size)  # which clears the change log, where the deletion has left the id
        unqueue_doctor(tables.connection, doctor_id)


def _outwait_vacuum(connection: Connection, tables: Sequence[str]) -> None:
    """Autovacuum gives way only to a long wait. This lock can afford one: no writer queues behind it."""
    connection.execute(text("SET LOCAL lock_timeout = '60s'"))
    locks = [text(f"LOCK {table} IN SHARE UPDATE EXCLUSIVE MODE") for table in tables]
    if not _try_together(connection, locks, {}):
        raise EtlError(
            "a long VACUUM or DDL holds the site's tables, so nothing was erased; try again after it"
        )


def _try_together(connection: Connection, statements: list[TextClause], values: dict[str, object]) -> bool:
    """False, with nothing done and no new lock held, if one had to wait too long."""
    try:
        with connection.begin_nested():
            for statement in statements:
                connection.execute(statement, values)
    except DBAPIError as error:
        if isinstance(error.orig, LockNotAvailable):
            return False
        raise
    return True
