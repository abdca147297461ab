"""Removing a person from both databases for good."""

import secrets
import time

from psycopg.errors import LockNotAvailable
from sqlalchemy import Connection, Engine, text
from sqlalchemy.exc import DBAPIError

from ..gnn.data.progress import silent
from ..schema import cypher
from ..schema.graph import DOCTOR
from .errors import EtlError
from .graph import Graph
from .sync.repair import delete_nodes
from .sync.run import sync
from .sync.tables import frozen_tables

GUARDED_TABLES = ("doctors", "questions", "publication_authors", "activity")
ATTEMPTS = 60

IS_KNOWN = text("SELECT mednet.is_erased(:id) OR EXISTS (SELECT FROM mednet.doctors WHERE id = :id)")
REMEMBER = text("""
    INSERT INTO mednet.erased_doctors (digest, salt)
    SELECT sha256(salt || convert_to(:id, 'UTF8')), salt
    FROM coalesce((SELECT salt FROM mednet.erased_doctors LIMIT 1), :salt) AS salt
    ON CONFLICT DO NOTHING""")
UNQUEUE = text("DELETE FROM mednet.update_queue WHERE subject IN ('doctor', 'activity') AND key = :id")

DELETE_EMPTY_COMMUNITIES = """
MATCH (c:Community) WHERE NOT EXISTS { (c)<-[:IN_COMMUNITY]-() } AND elementId(c) IN $ids DETACH DELETE c"""
COMMUNITIES = "MATCH (:Doctor {id: $id})-[:IN_COMMUNITY]->(c:Community) RETURN elementId(c)"


def erase_doctor(engine: Engine, graph: Graph, doctor_id: str) -> None:
    """The caller holds all three locks. Repeating it finishes an erasure that was interrupted.

    Their questions and publications stay, with no author. Snapshots from before are never patched again.
    """
    _check_known(engine, graph, doctor_id)
    _erase_from_tables(engine, doctor_id)
    _erase_from_graph(graph, doctor_id)
    with frozen_tables(engine, silent) as tables:
        sync(tables, graph)  # which clears the change log, where the deletion has left the id
        tables.connection.execute(UNQUEUE, {"id": doctor_id})
        tables.connection.execute(text("UPDATE mednet.sync_state SET patchable_from = position"))


def _check_known(engine: Engine, graph: Graph, doctor_id: str) -> None:
    with engine.connect() as connection:
        is_in_tables = connection.scalar(IS_KNOWN, {"id": doctor_id})
    if not is_in_tables and not graph.read("MATCH (d:Doctor {id: $id}) RETURN 1", id=doctor_id):
        raise EtlError(f"there is no doctor {doctor_id!r}; give the id exactly as it is in mednet.doctors")


def _erase_from_tables(engine: Engine, doctor_id: str) -> None:
    for _ in range(ATTEMPTS):
        try:
            with engine.begin() as connection:
                _guard_tables(connection)
                connection.execute(REMEMBER, {"id": doctor_id, "salt": secrets.token_bytes(32)})
                connection.execute(text("DELETE FROM mednet.doctors WHERE id = :id"), {"id": doctor_id})
            return
        except DBAPIError as error:
            if not isinstance(error.orig, LockNotAvailable):
                raise
            time.sleep(0.5)
    raise EtlError(
        "a long transaction is writing the site's tables, so nothing was erased; try again after it"
    )


def _guard_tables(connection: Connection) -> None:
    """Turn on the triggers that drop an erased doctor's rows. Writers wait, so that none slips by."""
    # All four waits together are shorter than a deadlock check, so it is never the site that gives way.
    connection.execute(text("SET LOCAL lock_timeout = '200ms'"))
    for table in GUARDED_TABLES:
        connection.execute(text(f"ALTER TABLE mednet.{table} ENABLE TRIGGER drop_erased"))


def _erase_from_graph(graph: Graph, doctor_id: str) -> None:
    communities = [record[0] for record in graph.read(COMMUNITIES, id=doctor_id)]
    delete_nodes(graph, cypher.match_nodes(DOCTOR), keys=[doctor_id])
    graph.write(DELETE_EMPTY_COMMUNITIES, ids=communities)
