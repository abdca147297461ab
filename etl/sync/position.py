"""How far the graph has followed Postgres, noted in both so that a lost or restored store is noticed."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from uuid import uuid4

from sqlalchemy import Connection, delete, func, insert, literal, select, update

from ...schema.graph import GRAPH_FORMAT, ROUTED_TO, STATE_LABEL
from ...schema.tables import changes, sync_state, update_queue
from ..graph import Graph

# Each write of a sync locks the state node, and so does the start of the next. A commit that a killed
# sync left in flight has therefore landed before anything is compared.
TAKE_TURN = f"MERGE (state:{STATE_LABEL} {{format: {GRAPH_FORMAT}}}) SET state.written_at = datetime()"


@dataclass(frozen=True)
class Position:
    """`number` counts the syncs that had work to do. A full sync starts a new `lineage`."""

    lineage: str
    number: int


def read_position(connection: Connection) -> Position:
    columns = sync_state.c.lineage, sync_state.c.position
    row = connection.execute(select(*columns)).first()
    return Position(*(row or connection.execute(insert(sync_state).returning(*columns)).one()))


def graph_is_at(graph: Graph, position: Position) -> bool:
    """The graph is one ahead if a sync was killed just before its last step."""
    state = graph.state()
    return state.get("lineage") == position.lineage and state.get("position", -1) - position.number in (0, 1)


def forget_position(graph: Graph) -> None:
    """Until a position is noted again, every sync is a full one."""
    graph.write(f"{TAKE_TURN} REMOVE state.lineage")


def advance(connection: Connection, graph: Graph, position: Position, *, was_full: bool) -> None:
    """Move the log rows that this transaction can see to the queue; those committed since stay."""
    lineage, number = str(uuid4()) if was_full else position.lineage, position.number + 1
    graph.write(
        f"{TAKE_TURN}, state.lineage = $lineage, state.position = $number", lineage=lineage, number=number
    )
    done = delete(changes).returning(changes).cte()
    keys = done.c.subject, done.c.key, done.c.other, done.c.xid
    queued = select(*keys, func.min(done.c.logged_at), literal(number)).group_by(*keys)
    queued = queued.where(done.c.subject != ROUTED_TO.subject)  # no list depends on them
    columns = ["subject", "key", "other", "xid", "logged_at", "position"]
    connection.execute(insert(update_queue).from_select(columns, queued))
    connection.execute(update(sync_state).values(lineage=lineage, position=number))


def note_sync(connection: Connection) -> None:
    """The time only ever rises, even if the clock is set back, since it says which of two lists is newer."""
    later = func.greatest(func.now(), sync_state.c.synced_at + timedelta(microseconds=1))
    connection.execute(update(sync_state).values(synced_at=later))


def synced_at(connection: Connection) -> datetime:
    return connection.execute(select(sync_state.c.synced_at)).scalar_one()
