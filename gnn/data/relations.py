"""The node and edge types that models read, named as PyG names them.

The graph is declared in schema/graph.py, and a snapshot carries whatever that has. These are only the parts
that every snapshot has, and so that a model can count on.
"""

from typing import Literal, NamedTuple


class Relation(NamedTuple):
    source: str
    name: str
    target: str


VIEWED = Relation("doctor", "viewed", "question")
ANSWERED = Relation("doctor", "answered", "question")
COMMENTED = Relation("doctor", "commented", "question")
SAVED = Relation("doctor", "saved", "question")
DISMISSED = Relation("doctor", "dismissed", "question")
ASKED = Relation("doctor", "authored", "question")
WROTE = Relation("doctor", "authored", "publication")
ABOUT = Relation("question", "about", "topic")
CITES = Relation("question", "cites", "publication")
# These two are for the rules, not for models, and older snapshots lack them.
FOLLOWS = Relation("doctor", "follows", "topic")
MUTED = Relation("doctor", "muted", "topic")

ACTIVITY = (VIEWED, ANSWERED, COMMENTED, SAVED, DISMISSED)
RELATIONS = (*ACTIVITY, ASKED, WROTE, ABOUT, CITES)

Task = Literal["view", "answer"]
TASKS: dict[Task, Relation] = {"view": VIEWED, "answer": ANSWERED}

# The properties that models read, with the value that stands for a missing one. No others are exported.
NODE_COLUMNS: dict[str, dict[str, object]] = {
    "doctor": {
        "specialty": "",
        "subspecialty": "",
        "status": "active",
        "routable": True,
        "joined_at": float("-inf"),
        "groups": "",  # one per line
    },
    "question": {
        "title": "",
        "body": "",
        "keywords": "",  # one per line
        "status": "published",
        "is_anonymous": False,
        "created_at": float("-inf"),
        "pinned_for": "",  # one per line: a specialty, or * for everyone
        "blocked_for": "",
        "audience": "",
    },
    "publication": {"published_at": float("-inf")},
    "topic": {},
}

HOUR = 3_600.0
DAY = 24 * HOUR
