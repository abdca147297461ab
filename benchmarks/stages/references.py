"""The plain way to do each job, timed on a sample. Each gives seconds for one relationship."""

from functools import partial

from mednet.etl.graph import Graph
from mednet.etl.pages import pages

from .measuring import Bench, seconds

SAMPLE = 100_000
BATCH = 10_000

VIEWS = f"""
    SELECT doctor_id, question_id, count(*), min(occurred_at), max(occurred_at)
    FROM mednet.activity GROUP BY 1, 2 ORDER BY 1, 2 LIMIT {SAMPLE}"""
MERGE_VIEWS = """
    UNWIND $rows AS row MATCH (d:Doctor {id: row[0]}) MATCH (q:Question {id: row[1]})
    MERGE (d)-[r:REFERENCE]->(q) SET r.count = row[2], r.first_at = row[3], r.last_at = row[4]"""
READ_VIEWS = f"""
    MATCH (d:Doctor)-[r:VIEWED]->(q:Question)
    RETURN d.id, q.id, r.count, r.first_at.epochMillis, r.last_at.epochMillis LIMIT {SAMPLE}"""
MERGE_LISTS = """
    UNWIND $rows AS row MATCH (d:Doctor {id: row.doctor_id}) MATCH (q:Question {id: row.question_id})
    MERGE (d)-[r:REFERENCE {task: row.task}]->(q)
    SET r += row {.rank, .score, .reason, .reason_id, release: 0}"""
DELETE = f"MATCH ()-[r:REFERENCE]->() WITH r LIMIT {BATCH} DELETE r RETURN count(*)"


def load(bench: Bench) -> float:
    graph, rows = bench.site.graph, bench.sql(VIEWS)
    _merge(graph, MERGE_VIEWS, rows[:BATCH])  # so that Java has compiled it
    _delete(graph)
    taken = seconds(partial(_merge, graph, MERGE_VIEWS, rows))
    _delete(graph)
    return taken / len(rows)


def export(bench: Bench) -> float:
    count = len(bench.site.graph.read(READ_VIEWS))
    return seconds(partial(_stream, bench.site.graph)) / count


def replace_lists(graph: Graph, rows: list[dict]) -> float:
    """Writing new lists, and deleting as many old ones."""
    return (seconds(partial(_merge, graph, MERGE_LISTS, rows)) + seconds(partial(_delete, graph))) / len(rows)


def _stream(graph: Graph) -> list[tuple]:
    with graph.driver.session(database=graph.database) as session:
        return [tuple(record) for record in session.run(READ_VIEWS)]


def _merge(graph: Graph, query: str, rows: list) -> None:
    for batch in pages(rows, BATCH):
        graph.write(query, rows=batch)


def _delete(graph: Graph) -> None:
    while graph.write(DELETE)[0][0]:
        pass
