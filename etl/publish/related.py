"""RELATED: the questions that are most like each question."""

from collections.abc import Sequence

import pandas as pd

from ...schema import cypher
from ...schema.graph import RELATED
from ..graph import Graph
from ..rules import is_closed, is_public

_OWNER = "MATCH (owner:Question {id: row[0]}) USING INDEX owner:Question(id)"
REPLACE = f"""
UNWIND $rows AS row {_OWNER}
CALL (owner) {{ MATCH (owner)-[r:RELATED]->() DELETE r }}
UNWIND row[1] AS entry
MATCH (q:Question {{id: entry[0]}}) USING INDEX q:Question(id)
WHERE {is_public()} AND NOT {is_closed("owner")}
CREATE (owner)-[:RELATED {cypher.declared_values(RELATED, rank="entry[1]", score="entry[2]")}]->(q)"""


def publish_related(graph: Graph, question_ids: Sequence[str], rows: pd.DataFrame) -> None:
    """`rows` has a question, a related one, its rank and its score. One without rows is left with none."""
    lists = {id: [] for id in question_ids}
    for id, *entry in rows.to_numpy(object).tolist():
        lists[id].append(entry)
    graph.write(REPLACE, rows=list(map(list, lists.items())))
