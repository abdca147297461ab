"""Reading the graph a page at a time."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar

from ..schema import cypher
from ..schema.graph import Node
from .graph import Graph

Item = TypeVar("Item")
Row = list[Any]


def pages(items: Sequence[Item], size: int) -> list[Sequence[Item]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def read_rows(graph: Graph, query: str, /, **parameters: Any) -> list[Row]:
    """The rows of a query that collects them into one record."""
    return graph.read(query, **parameters)[0][0]


def node_pages(graph: Graph, node: Node, properties: Iterable[str], size: int) -> Iterator[list[Row]]:
    query, after = cypher.read_next_nodes(node, properties), ""
    while rows := read_rows(graph, query, after=after, limit=size):
        after = rows[-1][0]
        yield rows
