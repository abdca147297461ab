"""What has reached the graph, and not yet the working snapshot or the lists."""

from dataclasses import dataclass
from typing import Any, Self

from sqlalchemy import Connection, delete, func, insert, select, update

from ...schema.tables import sync_state, update_queue
from .position import Position, read_position


@dataclass(frozen=True)
class Queued:
    """The changed keys of each subject (for activity, pairs), and the subjects that changed in bulk."""

    keys: dict[str, list[Any]]
    bulk: set[str]

    @classmethod
    def read(cls, connection: Connection, after: int = 0) -> Self:
        queue, keys, bulk = update_queue.c, {}, set()
        query = select(queue.subject, queue.key, queue.other).where(queue.position > after).distinct()
        for subject, key, other in connection.execute(query):
            if key is None:
                bulk.add(subject)
            else:
                keys.setdefault(subject, []).append(key if other is None else (key, other))
        return cls(keys, bulk)

    def of(self, subject: str) -> list[Any]:
        return self.keys.get(subject, [])


def changes_since(connection: Connection, then: Position) -> Queued | None:
    """Every key that has changed since, or None if the queue cannot name them all."""
    now, oldest = read_position(connection), connection.scalar(select(sync_state.c.patchable_from)) or 0
    if then.lineage != now.lineage or not oldest <= then.number <= now.number:
        return None
    queued = Queued.read(connection, after=then.number)
    return None if queued.bulk else queued


def queue_everyone(connection: Connection, position: Position) -> None:
    rows = [{"subject": subject, "position": position.number + 1} for subject in ("doctor", "question")]
    connection.execute(insert(update_queue), rows)


def clear_queue(connection: Connection, through: Position) -> None:
    connection.execute(delete(update_queue).where(update_queue.c.position <= through.number))
    oldest = func.greatest(sync_state.c.patchable_from, through.number)
    connection.execute(update(sync_state).values(patchable_from=oldest))
