"""What has been committed since a reader last looked. It takes no lock, and needs no graph."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

from sqlalchemy import Connection, select

from ...schema.tables import LINEUP_SQL, sync_state
from ..rules import turns_sql
from .position import Position
from .queue import ERASURE, Queued

NOTHING_SEEN = "1:1:"
MOST_KEYS = 100_000  # whose rows a follower takes in at once
OF_THE_GRAPH = ("doctor", "question", "publication", "topic", "activity", ERASURE)  # subjects

# A sync moves a row from the log to the queue in one transaction, so one statement finds it in one of them.
_COMMITTED = """
    SELECT subject, key, other FROM (
        SELECT subject, key, other, xid FROM mednet.changes
        WHERE xid >= pg_snapshot_xmin(%(seen)s::pg_snapshot)::text::bigint
        UNION ALL
        SELECT subject, key, other, xid FROM mednet.update_queue WHERE position > %(position)s
    ) AS logged
    WHERE NOT pg_visible_in_snapshot(xid::text::xid8, %(seen)s::pg_snapshot)
      AND subject IN {subjects}
    UNION
    SELECT *, NULL FROM ({turns}) AS turns"""
_SYNCED = """
    SELECT DISTINCT subject, key, other FROM mednet.update_queue
    WHERE position > %(position)s AND subject IN {subjects}"""


@dataclass(frozen=True)
class Mark:
    """How far a reader has got: in the queue, by the clock, and as a snapshot of Postgres's transactions."""

    position: Position
    at: datetime
    seen: str = NOTHING_SEEN

    @property
    def parameters(self) -> dict[str, Any]:
        return {"seen": self.seen, "position": self.position.number, "at": self.at}

    def after_outage(self) -> "Mark":
        """Another server may number its transactions anew."""
        return Mark(self.position, self.at)


@dataclass(frozen=True)
class Unseen:
    """`changes` is None if the queue no longer leads on from the reader's mark."""

    changes: Queued | None
    mark: Mark
    lineup: tuple[int | None, str | None]
    synced_at: datetime | None
    columns: Sequence[Any]  # those that were given to `unseen_sql`

    @classmethod
    def of_row(cls, row: Sequence[Any], then: Mark) -> Self:
        lineage, number, oldest, synced_at, at, seen, release, challenger, keys, *columns = row
        leads_on = lineage == then.position.lineage and oldest <= then.position.number <= number
        mark = Mark(Position(lineage, number), at, seen)
        return cls(
            Queued.of_rows(keys) if leads_on else None, mark, (release, challenger), synced_at, columns
        )


def unseen_sql(
    columns: Sequence[str] = (),
    only_synced: bool = False,
    most_keys: int = MOST_KEYS,
    subjects: tuple[str, ...] = OF_THE_GRAPH,
) -> str:
    """One statement, which takes a mark's `parameters`.

    The further `columns` may read the keys from `changed`, which is empty if there are over `most_keys`.
    """
    moment = f"synced_at, '{NOTHING_SEEN}'" if only_synced else "now(), pg_current_snapshot()::text"
    unseen = (_SYNCED if only_synced else _COMMITTED).format(subjects=subjects, turns=turns_sql("%(at)s"))
    return f"""
        WITH unseen AS MATERIALIZED ({unseen}),
        changed AS (SELECT * FROM unseen WHERE (SELECT count(*) FROM unseen) <= {most_keys})
        SELECT lineage::text, position, patchable_from, synced_at, {moment}, {LINEUP_SQL},
               {", ".join(["ARRAY(SELECT ARRAY[subject, key, other] FROM unseen)", *columns])}
        FROM mednet.sync_state"""


def json_rows(columns: str, source: str) -> str:
    """A query as a single value, so that it can be a column of another. NULL if it has no rows."""
    return f"(SELECT json_agg(json_build_array({columns})) FROM {source})"


def last_sync(connection: Connection) -> Mark | None:
    """How far the graph has got, if there has been a sync."""
    columns = sync_state.c["lineage", "position", "synced_at"]
    row = connection.execute(select(*columns).where(sync_state.c.synced_at.is_not(None))).first()
    return Mark(Position(row.lineage, row.position), row.synced_at) if row else None


def present_mark(connection: Connection, position: Position) -> Mark:
    """For a reader who is about to read the tables whole."""
    return Mark(position, *connection.exec_driver_sql("SELECT now(), pg_current_snapshot()::text").one())


def unseen_since(connection: Connection, then: Mark, statement: str | None = None) -> Unseen:
    """Synced or not, unless a `statement` of `unseen_sql` says otherwise."""
    return Unseen.of_row(connection.exec_driver_sql(statement or unseen_sql(), then.parameters).one(), then)
