"""From files to Postgres, on to Neo4j, and out to a snapshot."""

from collections.abc import Iterator
from pathlib import Path

from . import references
from .measuring import Bench, Row, command

EDGES = "()-[:VIEWED|ANSWERED|COMMENTED|SAVED|DISMISSED|AUTHORED|ABOUT|CITES]->()"
SAMPLED = f"scaled up from {references.SAMPLE:,} edges at most"


def script(name: str) -> str:
    return Path(__file__).with_name(f"{name}.sql").read_text()


def import_tables(bench: Bench) -> Iterator[Row]:
    if bench.sql("SELECT FROM mednet.doctors LIMIT 1"):
        raise SystemExit("This home has its tables already; name the later --stages, or a new --home.")
    if not bench.data.exists():
        command("generate", bench.data, "--scale", bench.scale, "--seed", bench.seed)
    measured = command("import", bench.data)
    yield Row("import", *measured, note=f"{bench.sql('SELECT count(*) FROM mednet.activity')[0][0]:,} events")
    bench.sql(script("hold_back"))


def first_sync(bench: Bench) -> Iterator[Row]:
    if bench.count("(:Doctor)"):
        raise SystemExit("This home has its graph already; name the later --stages, or a new --home.")
    measured, edges = command("sync"), bench.count(EDGES)
    note = f"{bench.count('()'):,} nodes, {edges:,} edges; reference: UNWIND MERGE, {SAMPLED}"
    yield Row("first sync", *measured, edges * references.load(bench), note)


def sync_changes(bench: Bench) -> Iterator[Row]:
    """Twice, because a server that has just started must first plan and compile the queries."""
    for stage in ("sync of 1,000 changed rows", "sync of 1,000 more"):
        bench.sql(script("change_rows"))
        measured = command("sync")
        yield Row(stage, *measured, note=f"{bench.last_run('sync')['written']:,} nodes and edges written")


def export(bench: Bench) -> Iterator[Row]:
    measured, reference = command("export", bench.snapshot), bench.count(EDGES) * references.export(bench)
    yield Row("export", *measured, reference, f"reference: one record for each edge, {SAMPLED}")


def check(bench: Bench) -> Iterator[Row]:
    yield Row("check", *command("check"))
