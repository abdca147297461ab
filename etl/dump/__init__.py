"""The site's tables as Parquet files that `import` reads, all as of one moment."""

import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
from pyarrow.parquet import ParquetWriter
from sqlalchemy import Connection, Engine, Table, text
from sqlalchemy.dialects.postgresql import dialect

from ...gnn.data.progress import Progress, silent
from ...schema.tables import SITE_TABLES, parent_of
from ..errors import EtlError
from ..far_times import EARLIEST, LATEST
from ..sync.position import read_position
from ..values import read_group
from .pseudonyms import PSEUDONYMISED, NameRemover, without_closed

__all__ = ["dump_tables"]

ROWS_AT_ONCE = 50_000
GROUPS = text("""
    SELECT audience FROM mednet.questions WHERE audience <> '' UNION SELECT name FROM mednet.doctor_groups""")
TYPES = {
    "TEXT": pa.string(),
    "BOOLEAN": pa.bool_(),
    "INTEGER": pa.int64(),
    "BIGINT": pa.int64(),
    "DOUBLE PRECISION": pa.float64(),
    "TIMESTAMP WITH TIME ZONE": pa.timestamp("us", "UTC"),
}


def dump_tables(
    engine: Engine, folder: Path, pseudonymise: bool, progress: Progress = silent
) -> dict[str, int]:
    """Gives each table's number of rows. The folder appears whole or not at all."""
    if folder.exists() and any(folder.iterdir()):  # an older table would be imported along with the new ones
        raise EtlError(f"{folder} is not empty; name a new folder.")
    with engine.begin() as connection:
        read_position(connection)  # which gives a site that has never synced its secret
    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    tables = [table for table in SITE_TABLES if table.name in PSEUDONYMISED or not pseudonymise]
    frozen = engine.execution_options(isolation_level="REPEATABLE READ", postgresql_readonly=True)
    counts = dict.fromkeys((table.name for table in tables), 0)
    with frozen.begin() as connection, tempfile.TemporaryDirectory(dir=folder.parent, prefix=".") as scratch:
        (draft := Path(scratch, "tables")).mkdir()
        connection.exec_driver_sql("SET LOCAL work_mem = '256MB'; SET LOCAL cursor_tuple_fraction = 1")
        remover = NameRemover(connection) if pseudonymise else None
        if not pseudonymise:
            _check_groups(connection)
        for table in progress(tables, "Writing tables"):
            rows = _rows(table, without_closed(table) if pseudonymise else [])
            query = PSEUDONYMISED[table.name].format(rows=rows) if pseudonymise else rows
            schema, batches = _read(connection, table, query)
            with ParquetWriter(draft / f"{table.name}.parquet", schema) as file:
                for batch in batches:
                    file.write_table(remover.from_titles(batch) if remover else batch)
                    counts[table.name] += batch.num_rows
        draft.rename(folder)
    return counts


def _check_groups(connection: Connection) -> None:
    """SQL can store names that `import` reads as none or as one, which would show questions to others."""
    seen: set[str | None] = {None, r"\N"}
    for name in connection.scalars(GROUPS):
        with suppress(ValueError):  # the import will refuse it
            if (read := read_group(name)) in seen:
                raise EtlError(
                    f"An import would read the group {name!r} as another group, or as none; "
                    "rename it in questions.audience and doctor_groups."
                )
            seen.add(read)


def _rows(table: Table, wanted: list[str]) -> str:
    """Without what `import` would refuse: rows that have outlasted a TRUNCATE, and those that share a key."""
    conditions = wanted + [
        f"({column.name} IS NULL OR {column.name} IN (SELECT id FROM {parent.fullname}))"
        for column in table.columns
        if (parent := parent_of(column)) is not None and not column.foreign_keys
    ]
    where = f"WHERE {' AND '.join(conditions)}" if conditions else ""
    if not (key := ", ".join(table.info.get("key", ()))):
        return f"SELECT * FROM {table.fullname} {where}"
    longest = ", ends_at DESC" if "ends_at" in table.columns else ""
    return f"SELECT DISTINCT ON ({key}) * FROM {table.fullname} {where} ORDER BY {key}{longest}"


def _read(connection: Connection, table: Table, query: str) -> tuple[pa.Schema, Iterator[pa.Table]]:
    names = list(connection.execute(text(f"{query} LIMIT 0")).keys())
    schema = pa.schema((name, TYPES[table.c[name].type.compile(dialect())]) for name in names)
    columns = [_microseconds(each.name) if pa.types.is_timestamp(each.type) else each.name for each in schema]
    selected = text(f"SELECT {', '.join(columns)} FROM ({query}) AS copied")
    pages = connection.execute(selected, execution_options={"stream_results": True}).partitions(ROWS_AT_ONCE)
    return schema, (pa.table(list(map(list, zip(*page, strict=True))), schema=schema) for page in pages)


def _microseconds(column: str) -> str:
    """Numbers cross many times faster than times do."""
    return f"""(1000000 * extract(epoch FROM CASE
        WHEN {column} < '0001-01-01Z' THEN '{EARLIEST:%F}Z'
        WHEN {column} >= '10000-01-01Z' THEN '{LATEST:%F}Z' ELSE {column} END))::bigint"""
