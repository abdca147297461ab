"""The graph, declared once: the parts that mirror Postgres, and the results that the jobs add.

Constraints, sync, check and export all follow from the parts.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal

GRAPH_FORMAT = 1
STATE_LABEL = "MednetState"  # one node, with the format and how far the graph has followed Postgres
TITLE_INDEX = "question_titles"
VECTOR_INDEX, VECTOR_PROPERTY = "question_vectors", "embedding"  # of questions; a refresh writes them
LISTED_AT = "listed_at"  # of a doctor or a site-wide list: the moment whose data the lists reflect

Anchor = Literal["source", "target", "pair"]


@dataclass(frozen=True, eq=False)
class Node:
    """A label, and the SQL that gives its nodes. The change log calls it by `subject`.

    A property is a str, int, float, bool, datetime or list. See `etl.sync.offline.LOADED_LATER`.
    """

    label: str
    properties: Mapping[str, type]
    sql: str
    key: str = "id"

    @property
    def subject(self) -> str:
        return self.label.lower()

    @property
    def title(self) -> str:
        return f"{self.subject}s"

    @property
    def identity(self) -> tuple[str, ...]:
        return (self.key,)


@dataclass(frozen=True, eq=False)
class Link:
    """Relationships between two labels, and the SQL that gives their `source`, `target` and `type`.

    `anchor` is the end (or the pair) under which the change log notes that they may have changed, and
    `paged_by` the end from which all of them are quickest to reach. So the triggers of the tables in `sql`
    must log that end's key, under its subject or else as `logged_as`. The pair is for activity alone.
    """

    source: Node
    types: tuple[str, ...]
    target: Node
    properties: Mapping[str, type]
    anchor: Anchor
    sql: str
    paged_by: Anchor = "source"
    logged_as: str = ""

    identity = ("source", "target", "type")

    @property
    def subject(self) -> str:
        return self.logged_as or self.end(self.anchor).subject

    @property
    def title(self) -> str:
        return self.logged_as or f"{self.types[0].lower()} {self.target.title}"

    def end(self, anchor: Anchor) -> Node:
        return self.target if anchor == "target" else self.source


Part = Node | Link

ROWS = Path(__file__).parent / "rows"

IS_AWAY_SQL = "coalesce(d.away_until > now(), false)"
IS_ROUTABLE_SQL = f"(d.routable AND NOT {IS_AWAY_SQL})"

# A flag that few have is left off the others, so that a graph from before it needs no rewriting.
DOCTOR = Node(
    "Doctor",
    {
        "name": str,
        "specialty": str,
        "subspecialty": str,
        "status": str,
        "routable": bool,
        "joined_at": datetime,
        "is_expert": bool,
        "groups": list,
    },
    f"""SELECT id, name, specialty, subspecialty, status, {IS_ROUTABLE_SQL} AS routable, joined_at,
               nullif(is_expert, false) AS is_expert,
               (SELECT array_agg(g.name ORDER BY g.name COLLATE "C") FROM mednet.doctor_groups AS g
                WHERE g.doctor_id = d.id) AS groups
        FROM mednet.doctors AS d""",
)
QUESTION = Node(
    "Question",
    {
        "title": str,
        "body": str,
        "status": str,
        "is_anonymous": bool,
        "keywords": list,
        "created_at": datetime,
        "pinned_for": list,
        "blocked_for": list,
        "audience": str,
        "open_title": str,  # for the full-text index, whose callers name no doctor
    },
    (ROWS / "questions.sql").read_text(),
)
PUBLICATION = Node(
    "Publication",
    {"title": str, "published_at": datetime, "is_retracted": bool},
    "SELECT id, title, published_at, nullif(is_retracted, false) AS is_retracted FROM mednet.publications",
)
TOPIC = Node(
    "Topic",
    {},
    "SELECT topic AS name FROM mednet.question_topics UNION SELECT topic FROM mednet.doctor_topics",
    key="name",
)

ACTIVITY = Link(
    DOCTOR,
    ("VIEWED", "ANSWERED", "COMMENTED", "SAVED", "DISMISSED"),
    QUESTION,
    {"count": int, "first_at": datetime, "last_at": datetime},
    anchor="pair",
    sql=(ROWS / "activity.sql").read_text(),
    logged_as="activity",
)
ASKED = Link(
    DOCTOR,
    ("AUTHORED",),
    QUESTION,
    {"first_at": datetime},
    anchor="target",
    sql="""SELECT author_id AS source, id AS target, 'AUTHORED' AS type, created_at AS first_at
           FROM mednet.questions WHERE author_id IS NOT NULL AND NOT is_anonymous""",
    paged_by="target",
)
WROTE = Link(
    DOCTOR,
    ("AUTHORED",),
    PUBLICATION,
    {"first_at": datetime},
    anchor="target",
    sql="""SELECT doctor_id AS source, id AS target, 'AUTHORED' AS type, published_at AS first_at
           FROM mednet.publication_authors JOIN mednet.publications ON id = publication_id""",
)
ABOUT = Link(
    QUESTION,
    ("ABOUT",),
    TOPIC,
    {},
    anchor="source",
    sql="SELECT question_id AS source, topic AS target, 'ABOUT' AS type FROM mednet.question_topics",
)
CITES = Link(
    QUESTION,
    ("CITES",),
    PUBLICATION,
    {"first_at": datetime},
    anchor="source",
    sql="""SELECT id AS source, publication_id AS target, 'CITES' AS type,
                  coalesce(cited_at, created_at) AS first_at
           FROM mednet.citations JOIN mednet.questions ON id = question_id""",
)
STANCE = Link(
    DOCTOR,
    ("FOLLOWS", "MUTED"),
    TOPIC,
    {},
    anchor="source",
    sql="""SELECT doctor_id AS source, topic AS target,
                  CASE stance WHEN 'mute' THEN 'MUTED' ELSE 'FOLLOWS' END AS type
           FROM mednet.doctor_topics JOIN mednet.doctors ON id = doctor_id""",
    paged_by="target",
)

NODES = (DOCTOR, QUESTION, PUBLICATION, TOPIC)
LINKS = (ACTIVITY, ASKED, WROTE, ABOUT, CITES, STANCE)
PARTS = (*NODES, *LINKS)  # in the order of loading

# It mirrors a table too, but is no part of a snapshot, and a sync writes it last.
ROUTED_TO = Link(
    QUESTION,
    ("ROUTED_TO",),
    DOCTOR,
    {"rank": int, "score": float, "release": int, "reason": str, "reason_id": str}
    | {"routed_at": datetime, "expires_at": datetime, "by_knowledge": bool},
    anchor="source",
    sql="""SELECT question_id AS source, doctor_id AS target, 'ROUTED_TO' AS type,
                  rank, score, release, reason, reason_id, routed_at, expires_at,
                  nullif(by_knowledge, false) AS by_knowledge
           FROM mednet.routes WHERE outcome IS NULL""",
    logged_as="route",
)


@dataclass(frozen=True, eq=False)
class ResultNode:
    """A label that the jobs write. No table gives it, so sync, check and export pass it over."""

    label: str
    properties: tuple[str, ...]
    key: str = "id"


@dataclass(frozen=True, eq=False)
class ResultLink:
    """A relationship that the jobs write."""

    sources: tuple[Node | ResultNode, ...]
    type: str
    target: Node | ResultNode
    properties: tuple[str, ...]


STATE = ResultNode(
    STATE_LABEL,
    ("lineage", "position", "last_change", "written_at", "pins", "pins_after", "pins_again"),
    key="format",
)
RELEASE = ResultNode("Release", ("model", "horizon_days", "published_at"))
COMMUNITY = ResultNode("Community", ("side", "name", "task", "verdict", "mapped_at"))
SITE_LIST = ResultNode("SiteList", (LISTED_AT,), key="task")

RECOMMENDED = ResultLink(
    (DOCTOR,), "RECOMMENDED", QUESTION, ("task", "rank", "score", "release", "reason", "reason_id")
)
SUGGESTS = ResultLink((SITE_LIST,), "SUGGESTS", QUESTION, ("rank", "score", "release", "reason"))
RELATED = ResultLink((QUESTION,), "RELATED", QUESTION, ("rank", "score"))
IN_COMMUNITY = ResultLink((DOCTOR, QUESTION), "IN_COMMUNITY", COMMUNITY, ("x", "y"))
READS = ResultLink((COMMUNITY,), "READS", COMMUNITY, ("links", "share", "lift"))

RESULT_NODES = (STATE, RELEASE, COMMUNITY, SITE_LIST)
RESULT_LINKS = (RECOMMENDED, SUGGESTS, RELATED, IN_COMMUNITY, READS)


def columns(part: Part) -> tuple[str, ...]:
    """The order of a row's values, whichever database it comes from."""
    return (*part.identity, *part.properties)


def schema_statements() -> list[str]:
    return [
        *(unique_constraint(node) for node in (*NODES, *RESULT_NODES)),
        f"CREATE FULLTEXT INDEX {TITLE_INDEX} IF NOT EXISTS FOR (q:Question) ON EACH [q.open_title]",
        # Or drivers would warn of every shipped query, until the site first mutes or blocks.
        "CALL db.createRelationshipType('MUTED') CALL db.createRelationshipType('FOLLOWS') "
        "CALL db.createProperty('blocked_for') CALL db.createProperty('is_retracted') "
        "CALL db.createProperty('is_expert') CALL db.createProperty('by_knowledge') "
        "CALL db.createProperty('audience') CALL db.createProperty('groups')",
    ]


def unique_constraint(node: Node | ResultNode) -> str:
    label, key = node.label, node.key
    return f"CREATE CONSTRAINT {label.lower()}_{key} IF NOT EXISTS FOR (n:{label}) REQUIRE n.{key} IS UNIQUE"
