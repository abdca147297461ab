"""Published lists as people read them. It needs Neo4j alone, and no heavy library."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ..etl.graph import Graph
from ..etl.rules import is_public
from ..schema.queries import query
from ..store.errors import SiteError
from .wording import SENTENCES, sentence

DOCTORS_AT_ONCE = 500

# The shipped query itself, for many doctors at once, so that this shows what an app would.
FEEDS = f"""
UNWIND $doctors AS doctor
CALL (doctor) {{
{query("feed").replace("$doctor", "doctor")}
}}
RETURN doctor, collect([id, rank, score, title, reason, reason_id])
"""
TITLES = f"""
UNWIND $ids AS id
OPTIONAL MATCH (q:Question {{id: id}})
OPTIONAL MATCH (p:Publication {{id: id}})
RETURN id, CASE WHEN NOT {is_public()} THEN '…' ELSE q.title END, p.title
"""


class FeedRow(NamedTuple):
    doctor_id: str
    question_id: str
    rank: int
    score: float | None
    title: str | None
    reason: str


def read_feeds(graph: Graph, doctor_ids: Sequence[str], task: str, k: int) -> Iterator[FeedRow]:
    for start in range(0, len(doctor_ids), DOCTORS_AT_ONCE):
        doctors = list(doctor_ids[start : start + DOCTORS_AT_ONCE])
        feeds = dict(map(tuple, graph.read(FEEDS, doctors=doctors, task=task, k=k)))
        rows = [(doctor, *row) for doctor in doctors for row in feeds.get(doctor, [])]
        reasons = sentences(graph, [row[-2:] for row in rows], SENTENCES)
        yield from (FeedRow._make([*row[:5], reason]) for row, reason in zip(rows, reasons, strict=True))


def sentences(graph: Graph, reasons: Sequence[Sequence[Any]], templates: dict[str, str]) -> list[str]:
    """Each (reason, reason_id) in words."""
    named = list({id for _, id in reasons if id})
    titles = {id: (question, paper) for id, question, paper in graph.read(TITLES, ids=named)}
    return [sentence(templates, code, id, *titles.get(id, (None, None))) for code, id in reasons]


def all_doctor_ids(graph: Graph) -> list[str]:
    return graph.read("MATCH (d:Doctor) WITH d.id AS id ORDER BY id RETURN collect(id)")[0][0]


def doctor_names(graph: Graph, doctor_ids: Sequence[str]) -> dict[str, str | None]:
    found = graph.read("UNWIND $ids AS id MATCH (d:Doctor {id: id}) RETURN id, d.name", ids=list(doctor_ids))
    return {id: name for id, name in found}


def check_readable(graph: Graph, doctor_ids: Sequence[str]) -> None:
    if not graph.read("MATCH (r:Release) RETURN r.id LIMIT 1"):
        raise SiteError("No lists have been published yet; run `mednet refresh`.")
    known = doctor_names(graph, doctor_ids)
    if unknown := [id for id in doctor_ids if id not in known]:
        raise SiteError(
            f"There is no doctor {unknown[0]!r}; check the id, or run `mednet update` if it is new."
        )
