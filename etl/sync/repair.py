"""Writing differences to the graph. Users' own properties, labels and relationship types are left alone."""

from collections import defaultdict
from collections.abc import Callable
from datetime import datetime
from typing import Any

from ...schema import cypher
from ...schema.graph import Link, Node, Part
from ..graph import Graph
from ..pages import Row, pages
from .differences import Differences
from .position import TAKE_TURN

BATCH = 10_000  # rows in a transaction


def repair(graph: Graph, found: Differences) -> int:
    """Gives the number of nodes or relationships that were written or deleted."""
    part, stale = found.part, [*found.repeated, *(wanted for wanted, _ in found.changed)]
    if isinstance(part, Link):
        _write_links(graph, part, cypher.delete_links, [row[:3] for row in found.extra])
        _write_links(graph, part, cypher.update_links, _sendable(part, stale))
        _write_links(graph, part, cypher.create_links, _sendable(part, found.missing))
    else:
        if found.extra:
            delete_nodes(graph, cypher.match_nodes(part), keys=[row[0] for row in found.extra])
        _write_rows(graph, cypher.merge_nodes(part), _sendable(part, [*found.missing, *stale]))
    return len(found.missing) + len(found.extra) + len(stale)


def delete_keyless_nodes(graph: Graph, node: Node) -> int:
    match = cypher.match_keyless_nodes(node)
    return graph.read(f"{match} RETURN count(n)")[0][0] and delete_nodes(graph, match)


def delete_nodes(graph: Graph, match: str, **parameters: Any) -> int:
    """Deletes every `n`. A popular question is in most lists, so relationships go first, in batches."""
    unlink = f"{match} MATCH (n)-[r]-() WITH r LIMIT {5 * BATCH} DELETE r RETURN count(*)"
    while _write(graph, unlink, **parameters):
        pass
    return _write(graph, f"{match} DETACH DELETE n RETURN count(*)", **parameters)


def _write_links(graph: Graph, link: Link, query: Callable[[Link, str], str], rows: list[Row]) -> None:
    by_type = defaultdict(list)
    for row in rows:
        by_type[row[2]].append(row)
    for kind, rows_of_type in by_type.items():
        _write_rows(graph, query(link, kind), rows_of_type)


def _write_rows(graph: Graph, query: str, rows: list[Row]) -> None:
    for batch in pages(rows, BATCH):
        _write(graph, query, rows=batch)


def _write(graph: Graph, query: str, **parameters: Any) -> int:
    records = graph.write_together([(TAKE_TURN, {}), (query, parameters)])
    return records[0][0] if records else 0


def _sendable(part: Part, rows: list[Row]) -> list[Row]:
    kinds = enumerate(part.properties.values(), start=len(part.identity))
    times = [index for index, kind in kinds if kind is datetime]
    copies = [row.copy() for row in rows]
    for row in copies:
        for index in times:
            if row[index] is not None:
                row[index] = divmod(row[index] * 1000, 10**9)
    return copies
