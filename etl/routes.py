"""ROUTED_TO: the requests that ask an expert to answer a question."""

from datetime import datetime

import pandas as pd

from ..gnn.data.lists import EXPERT_COLUMNS
from ..schema import cypher
from ..schema.graph import ROUTED_TO
from .graph import Graph
from .pages import pages, read_rows
from .rules import IS_WORTH_ROUTING

ROUTES = "MATCH (q:Question)-[r:ROUTED_TO]->(d:Doctor)"
ROUTES_AT = """
CALL () {
    UNWIND $doctors AS id MATCH (d:Doctor {id: id}) USING INDEX d:Doctor(id)
    MATCH (q)-[r:ROUTED_TO]->(d) RETURN q, r, d
    UNION
    UNWIND $questions AS id MATCH (q:Question {id: id}) USING INDEX q:Question(id)
    MATCH (q)-[r:ROUTED_TO]->(d) RETURN q, r, d
}"""
_CLOSE = f"WITH q, r, d WHERE NOT (r.expires_at > $now AND {IS_WORTH_ROUTING}) DELETE r RETURN count(r)"

_ROUTE = cypher.declared_values(
    ROUTED_TO, rank="row.rank", score="row.score", reason="row.reason", reason_id="row.reason_id"
)
WRITE = f"""
UNWIND $rows AS row
MATCH (q:Question {{id: row.question_id}}) MATCH (d:Doctor {{id: row.doctor_id}})
WITH row, q, d WHERE {IS_WORTH_ROUTING}
MERGE (q)-[r:ROUTED_TO]->(d)
ON CREATE SET r = {_ROUTE}"""


def close_routes(graph: Graph, now: datetime) -> int:
    """Delete the routes that have ended, and give their number."""
    return graph.write(f"{ROUTES} {_CLOSE}", now=now)[0][0]


def close_routes_at(graph: Graph, now: datetime, doctors: list[str], questions: list[str]) -> None:
    graph.write(f"{ROUTES_AT} {_CLOSE}", now=now, doctors=doctors, questions=questions)


def open_routes(graph: Graph) -> pd.DataFrame:
    rows = read_rows(graph, f"{ROUTES} RETURN collect([q.id, d.id, r.rank])")
    return pd.DataFrame(rows, columns=["question_id", "doctor_id", "rank"]).astype({"rank": int})


def write_routes(
    graph: Graph, rows: pd.DataFrame, release: int, routed_at: datetime, expires_at: datetime
) -> None:
    """Add routes. One that is open already keeps its times, and one that would have ended is left out."""
    rows = rows.loc[:, EXPERT_COLUMNS].astype(object)
    for batch in pages(rows.where(rows.notna(), None).to_dict("records"), 5_000):
        graph.write(WRITE, rows=batch, release=release, routed_at=routed_at, expires_at=expires_at)
