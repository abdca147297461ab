"""SUGGESTS: one list for each task, for the doctors whose own is old or missing."""

from datetime import UTC, datetime
from functools import partial

import pandas as pd

from ...gnn.data.relations import TASKS
from ...schema import cypher
from ...schema.graph import SUGGESTS
from ..graph import Graph, Run
from ..pages import Row
from ..reasons import KNOWN_REASONS
from ..rules import is_closed
from .queries import stamp

CLAIM = f"""
UNWIND $tasks AS task
MERGE (s:SiteList {{task: task}}) {stamp("s")}
RETURN s.task,
       COLLECT {{ MATCH (s)-[r:SUGGESTS]->(q) RETURN [r.rank, q.id, r.score, r.reason, r.release] }}"""
SHOWN = f"MATCH (q:Question) WHERE q.id IN $questions AND NOT (q.is_anonymous OR {is_closed()}) RETURN q.id"
_SUGGESTION = cypher.declared_values(SUGGESTS, rank="entry[0]", score="entry[2]", reason="entry[3]")
REPLACE = f"""
MATCH (s:SiteList {{task: $task}})
CALL (s) {{ MATCH (s)-[r:SUGGESTS]->() DELETE r }}
UNWIND $entries AS entry
MATCH (q:Question {{id: entry[1]}}) USING INDEX q:Question(id)
CREATE (s)-[:SUGGESTS {_SUGGESTION}]->(q)"""


def publish_site_list(graph: Graph, rows: pd.DataFrame, release: int, as_of: datetime) -> bool:
    """Replace the lists of both tasks, unless they are as of a later moment. Says whether any changed.

    `rows` has `LIST_COLUMNS` without the doctor. Anonymous questions are left out, since one of those who
    get the list has asked them. A reason that rests on a doctor or names something becomes `fallback`.
    """
    is_general = rows["reason_id"].isna() & ~rows["reason"].isin(KNOWN_REASONS)
    rows = rows.assign(reason=rows["reason"].where(is_general, "fallback"), release=release)
    columns = ["rank", "question_id", "score", "reason", "release"]
    fresh = {task: rows.loc[rows["task"] == task, columns].to_numpy(object).tolist() for task in TASKS}
    return graph.transact(partial(_replace, fresh, release, as_of.astimezone(UTC)))


def has_site_list(graph: Graph, release: int) -> bool:
    return graph.read("RETURN EXISTS { (:SiteList)-[:SUGGESTS {release: $release}]->() }", release=release)[
        0
    ][0]


def _replace(fresh: dict[str, list[Row]], release: int, as_of: datetime, run: Run) -> bool:
    claimed = run(CLAIM, tasks=list(fresh), as_of=as_of)
    questions = [entry[1] for entries in fresh.values() for entry in entries]
    shown, changed = {id for (id,) in run(SHOWN, questions=questions)}, False
    for task, stored in claimed:
        entries = [entry for entry in fresh[task] if entry[1] in shown]
        if sorted(entries) != sorted(stored):
            run(REPLACE, task=task, entries=entries, release=release)
            changed = True
    return changed
