"""A first load by Neo4j's offline importer, which is several times faster than any transaction."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ...schema.graph import PARTS, QUESTION, STATE_LABEL, Link, Node, Part
from ...schema.tables import SITE_TABLES
from ..graph import Graph
from .tables import Tables, usable_time

FEWEST_ROWS = 1_000_000  # a smaller site is loaded over Bolt before the server could restart
CSV_TYPES = {str: "string", int: "long", bool: "boolean", datetime: "datetime"}
OPTIONS = ["--multiline-fields=true", "--trim-strings=false", "--legacy-style-quoting=false"]

# The importer limits a field's size and cannot escape within a list, so bodies and keywords follow by Bolt.
LOADED_LATER = (QUESTION,)


@dataclass(frozen=True)
class Importer:
    """`run` replaces the database by `neo4j-admin database import full`; the files go under `scratch`."""

    run: Callable[[list[str]], None]
    scratch: Path


def repays_restart(tables: Tables, graph: Graph) -> bool:
    if graph.read(f"MATCH (n) WHERE NOT n:{STATE_LABEL} RETURN 1 LIMIT 1"):
        return False
    rows = " UNION ALL ".join(f"SELECT FROM {table.fullname}" for table in SITE_TABLES)
    return tables.value(f"SELECT EXISTS ({rows} OFFSET {FEWEST_ROWS})")


def load_offline(tables: Tables, graph: Graph, importer: Importer) -> int:
    """Gives the number of nodes and relationships that are complete."""
    indexes = _index_statements(graph)
    importer.scratch.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=importer.scratch) as folder:
        files = {part: Path(folder, f"{number}.csv") for number, part in enumerate(PARTS)}
        counts = {
            part: _write(tables, part, files[part])
            for part in tables.progress(PARTS, "Writing files", len(PARTS))
        }
        arguments = [
            *OPTIONS,
            f"--report-file={folder}/report",
            *(_argument(part, files[part]) for part in PARTS),
        ]
        for _ in tables.progress([0], "Neo4j's offline importer"):
            importer.run(arguments)
    for statement in tables.progress(indexes, "Building indexes", len(indexes)):
        graph.write(statement)
    graph.read("CALL db.awaitIndexes(86400)")
    return sum(count for part, count in counts.items() if part not in LOADED_LATER)


def _index_statements(graph: Graph) -> list[str]:
    """Users' indexes too. The importer makes those for labels and types itself."""
    constraints = graph.read("SHOW CONSTRAINTS YIELD createStatement")
    indexes = graph.read(
        "SHOW INDEXES YIELD createStatement, owningConstraint, type "
        "WHERE owningConstraint IS NULL AND type <> 'LOOKUP'"
    )
    return [record[0] for record in (*indexes, *constraints)]


def _argument(part: Part, file: Path) -> str:
    return f"--nodes={part.label}={file}" if isinstance(part, Node) else f"--relationships={file}"


def _write(tables: Tables, part: Part, file: Path) -> int:
    properties = {} if part in LOADED_LATER else part.properties
    header = [*_identity_header(part), *(f"{name}:{CSV_TYPES[kind]}" for name, kind in properties.items())]
    values = [*part.identity, *(_as_text(name, kind) for name, kind in properties.items())]
    query = (
        f"COPY (SELECT {', '.join(values)} FROM ({part.sql}) AS part) TO STDOUT (FORMAT csv, FORCE_QUOTE *)"
    )
    connection: Any = tables.connection.connection.driver_connection
    with file.open("wb") as output, connection.cursor() as cursor:
        output.write(f"{','.join(header)}\n".encode())
        with cursor.copy(query) as copy:
            output.writelines(copy)
        return cursor.rowcount


def _identity_header(part: Part) -> list[str]:
    if isinstance(part, Link):
        return [f":START_ID({part.source.label})", f":END_ID({part.target.label})", ":TYPE"]
    return [f"{part.key}:ID({part.label})"]


def _as_text(column: str, kind: type) -> str:
    if kind is datetime:
        return f"""to_char({usable_time(column)}, 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"')"""
    return f"{column}::text"
