"""The Postgres side of a sync: the tables and their change log, as they stood at one moment."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Engine

from ...gnn.data.progress import Progress
from ...schema.graph import Anchor, Node, Part
from ...schema.tables import SITE_TABLES
from ..pages import Row

CHANGES = "mednet.changes"
PAGE = 2_000  # keys that are compared at a time
SETTINGS = {"jit": "off", "idle_in_transaction_session_timeout": "0", "timezone": "UTC", "datestyle": "ISO"}


@dataclass(frozen=True)
class Scope:
    """Some nodes, or the relationships at some nodes or between some pairs of them."""

    keys: Sequence[Any]
    anchor: Anchor = "source"


@dataclass(frozen=True)
class Tables:
    connection: Connection
    progress: Progress

    def rows(self, part: Part, scope: Scope) -> list[Row]:
        """What the graph should hold."""
        if scope.anchor == "pair":
            names, arrays = ["source", "target"], [list(ids) for ids in zip(*scope.keys, strict=True)]
        else:
            names, arrays = [part.key if isinstance(part, Node) else scope.anchor], [list(scope.keys)]
        values = [
            f"(extract(epoch FROM {usable_time(name)}) * 1000000)::bigint" if kind is datetime else name
            for name, kind in part.properties.items()
        ]
        # OFFSET 0 keeps this one index look-up for each key, whatever the table's statistics say.
        query = f"""
            SELECT found.*
            FROM unnest({", ".join("%s::text[]" for _ in names)}) AS wanted ({", ".join(names)}),
            LATERAL (
                SELECT {", ".join([*part.identity, *values])} FROM ({part.sql}) AS part
                WHERE {" AND ".join(f"part.{name} = wanted.{name}" for name in names)} OFFSET 0
            ) AS found"""
        return [list(row) for row in self.connection.exec_driver_sql(query, tuple(arrays)).all()]

    def all_keys(self, node: Node, label: str) -> Iterator[list[Any]]:
        return self.key_pages(f"SELECT {node.key} FROM ({node.sql}) AS part ORDER BY 1", label)

    def changed_keys(self, subject: str, label: str, log: str = CHANGES) -> Iterator[list[Any]]:
        key = "ARRAY[key, other]" if subject == "activity" else "key"
        logged = f"{log} AS log WHERE subject = '{subject}' AND key IS NOT NULL"
        return self.key_pages(f"SELECT DISTINCT {key} FROM {logged} ORDER BY 1", label)

    def key_pages(self, query: str, label: str) -> Iterator[list[Any]]:
        total = -(-self.value(f"SELECT count(*) FROM ({query}) AS keys") // PAGE)
        if not total:
            return
        with self.connection.exec_driver_sql(query, execution_options={"stream_results": True}) as result:
            found = result.scalars().partitions(PAGE)
            yield from map(list, self.progress(found, label, total) if total > 1 else found)

    def bulk_subjects(self, log: str = CHANGES) -> set[str]:
        """The subjects that a TRUNCATE or a very large statement has changed."""
        query = f"SELECT DISTINCT subject FROM {log} AS log WHERE key IS NULL"
        return set(self.connection.exec_driver_sql(query).scalars())

    def change_count(self) -> int:
        return self.value("SELECT count(*) FROM mednet.changes")

    def value(self, query: str) -> Any:
        return self.connection.exec_driver_sql(query).scalar_one()


def usable_time(column: str) -> str:
    """Postgres accepts times such as 'infinity'. They count as unknown, so that none can stall the sync."""
    return f"CASE WHEN {column} >= '0001-01-01Z' AND {column} < '10000-01-01Z' THEN {column} END"


@contextmanager
def frozen_tables(engine: Engine, progress: Progress) -> Iterator[Tables]:
    """One repeatable-read transaction. The site goes on writing; only a TRUNCATE or DDL has to wait."""
    with engine.execution_options(isolation_level="REPEATABLE READ").begin() as connection:
        for name, value in SETTINGS.items():
            connection.exec_driver_sql(f"SET LOCAL {name} = '{value}'")
        # TRUNCATE ignores snapshots: a table that was emptied and refilled after ours would look empty.
        names = ", ".join(table.fullname for table in SITE_TABLES)
        connection.exec_driver_sql(f"LOCK TABLE {names} IN ACCESS SHARE MODE")
        yield Tables(connection, progress)
