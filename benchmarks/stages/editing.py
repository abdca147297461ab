"""What editors set off: a pin for everyone, a block, and everyone's digest."""

from collections.abc import Iterator

from .measuring import Bench, Row, command

MOST_LISTED = "MATCH (q:Question) RETURN q.id ORDER BY COUNT { (q)<-[:RECOMMENDED]-() } DESC LIMIT 1"
LISTED, PINNED = "()-[:RECOMMENDED]->()", "()-[:RECOMMENDED {reason: 'pinned'}]->()"
PIN = """
    INSERT INTO mednet.placements SELECT id, 'pin' FROM mednet.questions
    WHERE status = 'published' AND NOT is_anonymous ORDER BY created_at LIMIT 1"""


def placements(bench: Bench) -> Iterator[Row]:
    command("sync")
    bench.sql(PIN)
    timed = command("sync")
    yield Row("sync of a pin for everyone", *timed, note=f"{bench.count(PINNED):,} lists")
    bench.sql("DELETE FROM mednet.placements")
    yield Row("  of its end", *command("sync"))
    before, [(id,)] = bench.count(LISTED), bench.site.graph.read(MOST_LISTED)
    bench.sql(f"INSERT INTO mednet.placements VALUES ('{id}', 'block')")
    timed = command("sync")
    yield Row(
        "  of a block of the most listed question", *timed, note=f"{before - bench.count(LISTED):,} edges"
    )
    bench.sql("DELETE FROM mednet.placements")


def digest(bench: Bench) -> Iterator[Row]:
    yield Row("digest --record, for all doctors", *command("digest", "--k", 5, "--record", "--format", "csv"))
