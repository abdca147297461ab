"""A job that has lost Postgres has lost its locks, and must stop writing before another job starts to."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from neo4j import Record

from ..etl.graph import Graph, Statement

if TYPE_CHECKING:
    from .site import Site


@dataclass(frozen=True)
class FencedGraph(Graph):
    site: Site

    def write_together(self, statements: list[Statement]) -> list[Record]:
        if held := self.site.held:
            held.connection.execute("SELECT")
        return super().write_together(statements)
