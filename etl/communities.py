"""What analysts' tools add to the graph: communities with their members' places, and questions' vectors."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..gnn.data.progress import Progress, silent
from ..schema.cypher import declared_values
from ..schema.graph import COMMUNITY, IN_COMMUNITY, READS, VECTOR_INDEX, VECTOR_PROPERTY, unique_constraint
from .graph import Graph
from .pages import pages
from .rules import is_closed

MEMBERS_PER_BATCH, VECTORS_PER_BATCH = 10_000, 500

DELETE_MEMBERS = "MATCH (:Community)<-[r:IN_COMMUNITY]-() WITH r LIMIT $limit DELETE r RETURN count(*)"
DELETE_COMMUNITIES = "MATCH (c:Community) DETACH DELETE c"
CREATE_COMMUNITIES = f"""
UNWIND $rows AS row
CREATE (c:Community {{id: row.id}})
SET c += {declared_values(COMMUNITY, side="row.side", name="row.name", mapped_at="datetime()")}"""
CREATE_READINGS = f"""
UNWIND $rows AS row
MATCH (doctors:Community {{id: row.doctors}}), (questions:Community {{id: row.questions}})
CREATE (doctors)-[r:READS]->(questions)
SET r = {declared_values(READS, links="row.links", share="row.share", lift="row.lift")}"""
ADD_MEMBERS = f"""
MATCH (c:Community {{id: $community}})
UNWIND $rows AS row
MATCH (member:%s {{id: row[0]}})
MERGE (member)-[r:IN_COMMUNITY]->(c) SET r = {declared_values(IN_COMMUNITY, x="row[1]", y="row[2]")}"""

# With no dimensions given, the index outlives a change of text encoder.
CREATE_VECTOR_INDEX = f"""
CREATE VECTOR INDEX {VECTOR_INDEX} IF NOT EXISTS FOR (q:Question) ON q.{VECTOR_PROPERTY}
OPTIONS {{indexConfig: {{`vector.similarity_function`: 'cosine'}}}}"""
SET_VECTORS = f"""
UNWIND $rows AS row
MATCH (q:Question {{id: row[0]}}) WHERE NOT {is_closed()}
CALL db.create.setNodeVectorProperty(q, '{VECTOR_PROPERTY}', row[1])"""
REMOVE_VECTORS = f"UNWIND $ids AS id MATCH (q:Question {{id: id}}) REMOVE q.{VECTOR_PROPERTY}"

_QUESTIONS = "UNWIND $ids AS id MATCH (q:Question {id: id}) USING INDEX q:Question(id)"
TRACES_OF_CLOSED = f"""
{_QUESTIONS} WHERE {is_closed()}
OPTIONAL MATCH (q)-[:IN_COMMUNITY]->(c:Community)
WITH q, c WHERE c IS NOT NULL OR q.{VECTOR_PROPERTY} IS NOT NULL
RETURN collect(q.id), collect(DISTINCT c.id)"""
# Doctors who have no specialty in common are named after what they read.
WITHHOLD_NAMES = """
MATCH (c:Community)
WHERE c.id IN $ids OR c.side = 'doctor' AND any(term IN split(c.name, ', ') WHERE NOT EXISTS {
    (c)<-[:IN_COMMUNITY]-(d:Doctor) WHERE term = d.specialty OR term = d.subspecialty })
SET c.name = c.id"""
LEAVE_COMMUNITIES = f"{_QUESTIONS} MATCH (q)-[r:IN_COMMUNITY]->() DELETE r RETURN count(*)"


class Community(NamedTuple):
    """`side` is `doctor` or `question`, and a member is an id with its x and y on the map."""

    id: str
    side: str
    name: str
    members: list[tuple[str, float, float]]


class Reading(NamedTuple):
    """A community of doctors reads one of questions `lift` times as much as chance would have it."""

    doctors: str
    questions: str
    links: int
    share: float
    lift: float


def replace_communities(
    graph: Graph,
    communities: Sequence[Community],
    readings: Sequence[Reading],
    task: str,
    verdict: str,
    progress: Progress = silent,
) -> None:
    """A member that the graph does not have is passed over."""
    graph.write(unique_constraint(COMMUNITY))
    while graph.write(DELETE_MEMBERS, limit=MEMBERS_PER_BATCH)[0][0]:
        pass
    nodes = [{"id": id, "side": side, "name": name} for id, side, name, _ in communities]
    graph.write_together(
        [
            (DELETE_COMMUNITIES, {}),
            (CREATE_COMMUNITIES, {"rows": nodes, "task": task, "verdict": verdict}),
            (CREATE_READINGS, {"rows": [reading._asdict() for reading in readings]}),
        ]
    )
    for community in progress(communities, "Writing communities"):
        for rows in pages(community.members, MEMBERS_PER_BATCH):
            graph.write(ADD_MEMBERS % community.side.title(), community=community.id, rows=rows)


def forget_closed(graph: Graph, ids: Sequence[str]) -> int:
    """Take out what was learned from any of these questions that is closed. Gives the edges deleted."""
    closed, communities = graph.read(TRACES_OF_CLOSED, ids=ids)[0]
    if not closed:
        return 0
    renaming = [(WITHHOLD_NAMES, {"ids": communities})] if communities else []
    removals = [(query, {"ids": closed}) for query in (REMOVE_VECTORS, LEAVE_COMMUNITIES)]
    return graph.write_together([*renaming, *removals])[0][0]


def write_question_vectors(
    graph: Graph, ids: np.ndarray, vectors: np.ndarray, progress: Progress = silent
) -> None:
    """A question whose vector is all zeros has no direction, and leaves the index."""
    graph.write(CREATE_VECTOR_INDEX)
    usable = vectors.any(axis=1)
    graph.write(REMOVE_VECTORS, ids=ids[~usable].tolist())
    for batch in progress(pages(np.flatnonzero(usable).tolist(), VECTORS_PER_BATCH), "Indexing questions"):
        graph.write(SET_VECTORS, rows=[[ids[row], vectors[row].tolist()] for row in batch])
