"""A first load by Neo4j's offline importer, which is several times faster than any transaction."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ...schema.graph import PARTS, QUESTION, STATE_LABEL, Link, Node, Part
from ...schema.tables import SITE_TABLES
from ..graph import Graph
from .tables import Tables, usable_time

FEWEST_ROWS = 500_000  # a smaller site is loaded over Bolt before the server could restart
CSV_TYPES = {str: "string", int: "long", float: "double", bool: "boolean", datetime: "datetime"}
CSV_TYPES |= {list: "string[]"}
OPTIONS = ["--trim-strings=false", "--legacy-style-quoting=false", "--array-delimiter=TAB"]

# The importer limits a field's size and cannot escape within a list, so bodies and keywords follow by Bolt.
# A group's name holds no tab.
LOADED_LATER = (QUESTION,)


@dataclass(frozen=True)
class Importer:
    """`run` replaces the database by `neo4j-admin database import full`; the files go under `scratch`."""

    run: Callable[[list[str]], None]
    scratch: Path


@dataclass(frozen=True)
class _File:
    part: Part
    path: Path
    rows: int

    def has_line_breaks(self) -> bool:
        with self.path.open("rb") as file:
            blocks = iter(partial(file.read, 2**24), b"")
            return sum(block.count(b"\n") + (b"\r" in block) for block in blocks) > 1 + self.rows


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
        files = _write_files(tables, Path(folder))
        for _ in tables.progress([0], "Neo4j's offline importer"):
            importer.run([f"--report-file={folder}/report", *_arguments(files)])
    _build_indexes(tables, graph, indexes)
    return sum(file.rows for file in files if file.part not in LOADED_LATER)


def _write_files(tables: Tables, folder: Path) -> list[_File]:
    tables.connection.exec_driver_sql("SET LOCAL enable_hashagg = off")  # the rows are sorted anyway
    numbered = tables.progress(enumerate(PARTS), "Writing files", len(PARTS))
    return [_write(tables, part, folder / f"{number}.csv") for number, part in numbered]


def _arguments(files: list[_File]) -> list[str]:
    inputs = [
        f"--nodes={file.part.label}={file.path}"
        if isinstance(file.part, Node)
        else f"--relationships={file.path}"
        for file in files
    ]
    # Allowing line breaks leaves all parsing to one thread.
    multiline = ["--multiline-fields=true"] if any(file.has_line_breaks() for file in files) else []
    return [*OPTIONS, *multiline, *inputs]


def _build_indexes(tables: Tables, graph: Graph, statements: list[str]) -> None:
    for statement in tables.progress(statements, "Building indexes", len(statements)):
        graph.write(statement)
    graph.read("CALL db.awaitIndexes(86400)")


def _index_statements(graph: Graph) -> list[str]:
    """Users' indexes too. The importer makes those for labels and types itself."""
    constraints = graph.read("SHOW CONSTRAINTS YIELD createStatement")
    indexes = graph.read(
        "SHOW INDEXES YIELD createStatement, owningConstraint, type "
        "WHERE owningConstraint IS NULL AND type <> 'LOOKUP'"
    )
    return [record[0] for record in (*indexes, *constraints)]


def _write(tables: Tables, part: Part, path: Path) -> _File:
    properties = {} if part in LOADED_LATER else part.properties
    header = [*_identity_header(part), *(f"{name}:{CSV_TYPES[kind]}" for name, kind in properties.items())]
    values = [*part.identity, *(_as_text(name, kind) for name, kind in properties.items())]
    # In this order, each doctor's relationships lie together on the disk.
    rows = f"SELECT {', '.join(values)} FROM ({part.sql}) AS part ORDER BY {', '.join(part.identity)}"
    connection: Any = tables.connection.connection.driver_connection
    with path.open("wb") as output, connection.cursor() as cursor:
        output.write(f"{','.join(header)}\n".encode())
        with cursor.copy(f"COPY ({rows}) TO STDOUT (FORMAT csv, FORCE_QUOTE *)") as copy:
            output.writelines(copy)
        return _File(part, path, cursor.rowcount)


def _identity_header(part: Part) -> list[str]:
    if isinstance(part, Link):
        return [f":START_ID({part.source.label})", f":END_ID({part.target.label})", ":TYPE"]
    return [f"{part.key}:ID({part.label})"]


def _as_text(column: str, kind: type) -> str:
    if kind is datetime:
        return f"""to_char({usable_time(column)}, 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"')"""
    return f"array_to_string({column}, chr(9))" if kind is list else f"{column}::text"
