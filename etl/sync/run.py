"""One sync: compare what the change log names, write the differences, and only then clear the log.

The comparison reads current rows, not old events, so replaying an interrupted sync is harmless.
"""

from dataclasses import dataclass
from datetime import UTC, datetime

from ...schema.graph import NODES, PARTS, Part
from ..graph import Graph
from ..routes import close_routes
from .differences import differences
from .forbidden import delete_erased, delete_forbidden
from .offline import LOADED_LATER, Importer, load_offline, repays_restart
from .position import TAKE_TURN, advance, forget_position, graph_is_at, note_sync, read_position
from .queue import queue_everyone
from .reasons import withdraw_stale_reasons
from .repair import delete_keyless_nodes, repair
from .tables import CHANGES, Tables


@dataclass(frozen=True)
class Synced:
    """`changes` is the log rows that were cleared, `written` the nodes and relationships that differed."""

    changes: int
    written: int
    was_full: bool


def sync(tables: Tables, graph: Graph, *, full: bool = False, importer: Importer | None = None) -> Synced:
    """The caller holds the graph lock. A graph that does not continue from the last sync gets a full one."""
    position, changes = read_position(tables.connection), tables.change_count()
    is_lost = not graph_is_at(graph, position)
    full = full or is_lost
    written = 0
    if full or changes:
        log = None if full else CHANGES
        delete_erased(tables, log)
        written = _load(tables, graph, full, importer)
        written += enforce_rules(tables, graph, log)
        advance(tables.connection, graph, position, was_full=full)
    if is_lost:
        queue_everyone(tables.connection, position)
    close_routes(graph, datetime.now(UTC))
    note_sync(tables.connection)
    return Synced(changes, written, full)


def enforce_rules(tables: Tables, graph: Graph, log: str | None) -> int:
    """Bring lists and routes into line with the logged changes. Gives the relationships deleted."""
    deleted = delete_forbidden(tables, graph, log)
    withdraw_stale_reasons(tables, graph, log)
    return deleted


def _load(tables: Tables, graph: Graph, full: bool, importer: Importer | None) -> int:
    written = _start_afresh(graph) if full else 0
    graph.write(TAKE_TURN)
    if importer and repays_restart(tables, graph):
        written += load_offline(tables, graph, importer)
        return written + sum(_reconcile(tables, graph, part, whole=True) for part in LOADED_LATER)
    bulk = tables.bulk_subjects()
    return written + sum(
        _reconcile(tables, graph, part, whole=full or part.subject in bulk) for part in PARTS
    )


def _start_afresh(graph: Graph) -> int:
    graph.migrate()
    forget_position(graph)
    return sum(delete_keyless_nodes(graph, node) for node in NODES)


def _reconcile(tables: Tables, graph: Graph, part: Part, *, whole: bool) -> int:
    return sum(repair(graph, found) for found in differences(tables, graph, part, whole=whole))
