"""Comparing the two stores, a page of keys at a time. A sync repairs what this finds; `check` reports it."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from ...schema import cypher
from ...schema.graph import Link, Node, Part
from ..graph import Graph
from ..pages import Row, node_pages, read_rows
from .tables import PAGE, Log, Scope, Tables


@dataclass
class Differences:
    """Rows of one part that the graph lacks, should not have, has twice, or has with other values."""

    part: Part
    missing: list[Row] = field(default_factory=list)
    extra: list[Row] = field(default_factory=list)
    repeated: list[Row] = field(default_factory=list)
    changed: list[tuple[Row, Row]] = field(default_factory=list)  # as in Postgres, as in the graph


def differences(tables: Tables, graph: Graph, part: Part, log: Log | None = None) -> Iterator[Differences]:
    """Compare all of a part, or only what the log names."""
    if log is None or part.subject in log.bulk:
        scopes = _all_scopes(tables, graph, part)
    else:
        scopes = _changed_scopes(tables, part, log)
    for scope in scopes:
        yield _compare(part, tables.rows(part, scope), _graph_rows(graph, part, scope))


def _changed_scopes(tables: Tables, part: Part, log: Log) -> Iterator[Scope]:
    for keys in tables.changed_keys(log, part.subject, part.title):
        yield Scope(keys, part.anchor) if isinstance(part, Link) else Scope(keys)


def _all_scopes(tables: Tables, graph: Graph, part: Part) -> Iterator[Scope]:
    if isinstance(part, Link):
        yield from (
            Scope(keys, part.paged_by) for keys in tables.all_keys(part.end(part.paged_by), part.title)
        )
    else:
        yield from _only_in_graph(tables, graph, part)
        yield from map(Scope, tables.all_keys(part, part.title))


def _only_in_graph(tables: Tables, graph: Graph, node: Node) -> Iterator[Scope]:
    keys_only = Node(node.label, {}, node.sql, node.key)
    for rows in node_pages(graph, node, (), 5 * PAGE):
        keys = {row[0] for row in rows}
        known = {row[0] for row in tables.rows(keys_only, Scope(list(keys)))}
        if unknown := sorted(keys - known):
            yield Scope(unknown)


def _graph_rows(graph: Graph, part: Part, scope: Scope) -> list[Row]:
    if isinstance(part, Link):
        return read_rows(graph, cypher.read_links(part, scope.anchor), keys=scope.keys)
    return read_rows(graph, cypher.read_nodes(part, part.properties), keys=scope.keys)


def _compare(part: Part, wanted_rows: list[Row], graph_rows: list[Row]) -> Differences:
    found, width = Differences(part), len(part.identity)
    wanted = {tuple(row[:width]): row for row in wanted_rows}
    unseen = dict(wanted)
    for row in graph_rows:
        identity = tuple(row[:width])
        expected = unseen.pop(identity, None)
        if expected is None and identity in wanted:
            found.repeated.append(wanted[identity])
        elif expected is None:
            found.extra.append(row)
        elif expected != row:
            found.changed.append((expected, row))
    found.missing = list(unseen.values())
    return found
