"""What analysts' tools add to the graph: communities with their members' places, and questions' vectors."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..gnn.data.progress import Progress, silent
from .graph import Graph
from .pages import pages

VECTOR_INDEX = "question_vectors"
MEMBERS_PER_BATCH, VECTORS_PER_BATCH = 10_000, 500

UNIQUE = "CREATE CONSTRAINT community_id IF NOT EXISTS FOR (c:Community) REQUIRE c.id IS UNIQUE"
DELETE_MEMBERS = "MATCH (:Community)<-[r:IN_COMMUNITY]-() WITH r LIMIT $limit DELETE r RETURN count(*)"
DELETE_COMMUNITIES = "MATCH (c:Community) DETACH DELETE c"
CREATE_COMMUNITIES = "UNWIND $rows AS row CREATE (c:Community) SET c = row, c.mapped_at = datetime()"
CREATE_READINGS = """
UNWIND $rows AS row
MATCH (doctors:Community {id: row.doctors}), (questions:Community {id: row.questions})
CREATE (doctors)-[:READS {links: row.links, share: row.share, lift: row.lift}]->(questions)"""
ADD_MEMBERS = """
MATCH (c:Community {id: $community})
UNWIND $rows AS row
MATCH (member:%s {id: row[0]})
MERGE (member)-[r:IN_COMMUNITY]->(c) SET r.x = row[1], r.y = row[2]"""

# With no dimensions given, the index outlives a change of text encoder.
CREATE_VECTOR_INDEX = f"""
CREATE VECTOR INDEX {VECTOR_INDEX} IF NOT EXISTS FOR (q:Question) ON q.embedding
OPTIONS {{indexConfig: {{`vector.similarity_function`: 'cosine'}}}}"""
SET_VECTORS = """
UNWIND $rows AS row
MATCH (q:Question {id: row[0]})
CALL db.create.setNodeVectorProperty(q, 'embedding', row[1])"""
REMOVE_VECTORS = "UNWIND $ids AS id MATCH (q:Question {id: id}) REMOVE q.embedding"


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
    facts: Mapping[str, str],
    progress: Progress = silent,
) -> None:
    """Every community gets the `facts`. A member that the graph does not have is passed over."""
    graph.write(UNIQUE)
    while graph.write(DELETE_MEMBERS, limit=MEMBERS_PER_BATCH)[0][0]:
        pass
    nodes = [{"id": id, "side": side, "name": name, **facts} for id, side, name, _ in communities]
    graph.write_together(
        [
            (DELETE_COMMUNITIES, {}),
            (CREATE_COMMUNITIES, {"rows": nodes}),
            (CREATE_READINGS, {"rows": [reading._asdict() for reading in readings]}),
        ]
    )
    for community in progress(communities, "Writing communities"):
        for rows in pages(community.members, MEMBERS_PER_BATCH):
            graph.write(ADD_MEMBERS % community.side.title(), community=community.id, rows=rows)


def write_question_vectors(
    graph: Graph, ids: np.ndarray, vectors: np.ndarray, progress: Progress = silent
) -> None:
    """A question whose vector is all zeros has no direction, and leaves the index."""
    graph.write(CREATE_VECTOR_INDEX)
    usable = vectors.any(axis=1)
    graph.write(REMOVE_VECTORS, ids=ids[~usable].tolist())
    for batch in progress(pages(np.flatnonzero(usable).tolist(), VECTORS_PER_BATCH), "Indexing questions"):
        graph.write(SET_VECTORS, rows=[[ids[row], vectors[row].tolist()] for row in batch])
