"""Removing a person from both databases for good.

Once the tables are done, only a digest of the id is left. So the later steps look at each id that they find.
"""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from sqlalchemy import Connection, Engine, select, text

from ..gnn.data.progress import silent
from ..schema import cypher
from ..schema.graph import DOCTOR
from ..schema.tables import erased_doctors, personal_columns, unfinished_erasures, update_queue
from .graph import Graph
from .importers.held import DISOWN_HELD_ANSWERS
from .personal import TablesBusy, clear_failures, in_turn, is_erased, is_theirs, salt_of_ids, try_whole
from .sync.ownership import require_own_graph
from .sync.pins import forget_doctor
from .sync.position import read_position
from .sync.queue import unqueue_doctor
from .sync.repair import delete_nodes
from .sync.run import sync
from .sync.tables import frozen_tables

ATTEMPTS = 60

# With the accounts that were merged into theirs, unless the site has given such an id out again.
REMEMBER = text("""
    WITH remembered AS (
        INSERT INTO mednet.erased_doctors (digest, salt)
        SELECT sha256(:salt || convert_to(:id, 'UTF8')), :salt
        UNION SELECT digest, salt FROM mednet.merged_doctors WHERE doctor_id = :id
            AND digest NOT IN (SELECT sha256(:salt || convert_to(id, 'UTF8')) FROM mednet.doctors)
        ON CONFLICT DO NOTHING RETURNING digest)
    INSERT INTO mednet.unfinished_erasures TABLE remembered ON CONFLICT DO NOTHING""")
UNGUARDED = text("""
    SELECT tgrelid::regclass::text FROM pg_trigger JOIN pg_class ON pg_class.oid = tgrelid
    WHERE tgname = 'drop_erased' AND tgenabled <> 'A' AND relnamespace = 'mednet'::regnamespace
    ORDER BY tgrelid""")
# With the time, since a restore can take the count back.
VERSION = text("""
    SELECT count(*) || ' until ' || extract(epoch FROM max(erased_at)) FROM mednet.erased_doctors""")
QUEUED_DOCTORS = text(
    f"SELECT DISTINCT key FROM {update_queue} WHERE {personal_columns()[update_queue.c.key].only_if}"
    " AND key IS NOT NULL"
)
FINISH = text("DELETE FROM mednet.unfinished_erasures WHERE digest = ANY (:digests)")

DOCTORS = "MATCH (d:Doctor) WHERE d.id IS :: STRING NOT NULL RETURN collect(d.id)"
DELETE_EMPTY_COMMUNITIES = "MATCH (c:Community) WHERE NOT EXISTS { (c)<-[:IN_COMMUNITY]-() } DETACH DELETE c"


@dataclass(frozen=True)
class Erased:
    """All doctors who had been erased when it was read."""

    version: str | None
    salt: bytes
    digests: frozenset[bytes]

    @classmethod
    def read(cls, engine: Engine) -> Self:
        with engine.execution_options(isolation_level="REPEATABLE READ").connect() as connection:
            salt = connection.scalar(select(erased_doctors.c.salt).limit(1)) or b""
            digests = frozenset(connection.scalars(select(erased_doctors.c.digest)))
            return cls(erasures_version(connection), salt, digests)

    def among(self, ids: Iterable[str]) -> list[str]:
        """As `mednet.is_erased` in Postgres."""
        return [id for id in ids if hashlib.sha256(self.salt + id.encode()).digest() in self.digests]


def erasures_version(connection: Connection) -> str | None:
    """It changes with each erasure. None before the first."""
    return connection.scalar(VERSION)


def has_unfinished_erasures(connection: Connection) -> bool:
    return connection.scalar(select(unfinished_erasures).limit(1)) is not None


def erase_from_tables(
    engine: Engine,
    doctor_id: str,
    attempts: int | None = None,
    record: Callable[[Connection], None] = lambda _: None,
) -> None:
    """All or nothing. Their questions, answers and publications stay, with no author.

    `record` is called in the same transaction, unless this is a repeat.
    """
    with engine.begin() as connection:
        unguarded = connection.scalars(UNGUARDED).all()
        _outwait_vacuum(connection, unguarded)

        def erase() -> None:
            for table in unguarded:
                connection.execute(text(f"ALTER TABLE {table} ENABLE ALWAYS TRIGGER drop_erased"))
            if not is_erased(connection, doctor_id):
                record(connection)
            connection.execute(REMEMBER, {"id": doctor_id, "salt": salt_of_ids(connection)})
            _erase_rows(connection, doctor_id)
            clear_failures(connection, doctor_id)

        if not in_turn(connection, erase, attempts or ATTEMPTS):
            raise TablesBusy(
                "a long transaction is writing the site's tables, so nothing was erased; try again after it"
            )


def delete_doctor_nodes(engine: Engine, graph: Graph, doctor_ids: Sequence[str]) -> None:
    """With their lists. It needs no lock, but without one a job that is under way may write them again."""
    with engine.begin() as connection:
        require_own_graph(connection, graph, graph.state(), read_position(connection))
    delete_nodes(graph, cypher.match_nodes(DOCTOR), keys=list(doctor_ids))


def erase_from_graph(engine: Engine, graph: Graph, list_size: int) -> None:
    """All who are erased from the tables. The caller holds all the locks.

    Snapshots from before are never patched again.
    """
    erased = Erased.read(engine)
    delete_doctor_nodes(engine, graph, erased.among(graph.read(DOCTORS)[0][0]))
    for doctor_id in erased.among([graph.state().get("pins_after", "")]):
        forget_doctor(graph, doctor_id)
    graph.write(DELETE_EMPTY_COMMUNITIES)
    with frozen_tables(engine, silent) as tables:
        sync(tables, graph, list_size)  # which clears the change log, where the deletion has left the id
        for doctor_id in erased.among(tables.connection.scalars(QUEUED_DOCTORS)):
            unqueue_doctor(tables.connection, doctor_id)
        tables.connection.execute(FINISH, {"digests": list(erased.digests)})


def _erase_rows(connection: Connection, doctor_id: str) -> None:
    """Table by table: a TRUNCATE, or a load in the replica role, may have left rows that no cascade finds."""
    statements = [f"{DISOWN_HELD_ANSWERS} AND doctor_id = :id"]
    for column, personal in personal_columns().items():
        action = personal.on_erasure or ("clear" if column.nullable else "delete")
        if action == "delete":
            statements.append(f"DELETE FROM {column.table} WHERE {is_theirs(column)}")
        elif action == "clear":
            nulls = ", ".join(f"{name} = NULL" for name in (column.name, *personal.also_cleared))
            statements.append(f"UPDATE {column.table} SET {nulls} WHERE {is_theirs(column)}")
    for statement in statements:
        connection.execute(text(statement), {"id": doctor_id})


def _outwait_vacuum(connection: Connection, tables: Sequence[str]) -> None:
    """Autovacuum gives way only to a long wait. This lock can afford one: no writer queues behind it."""
    connection.execute(text("SET LOCAL lock_timeout = '60s'"))
    lock = text(f"LOCK {', '.join(tables)} IN SHARE UPDATE EXCLUSIVE MODE")
    if tables and not try_whole(connection, lambda: connection.execute(lock)):
        raise TablesBusy(
            "a long VACUUM or DDL holds the site's tables, so nothing was erased; try again after it"
        )
