"""The path through the graph that a reason stands for, from a doctor to a question in their list."""

from typing import Any, NamedTuple

from sqlalchemy import Connection, text

from ...etl.rules import IS_PUBLIC_SQL
from ..online.pages import Item


class Hop(NamedTuple):
    """An edge, which leads on unless it `points_back`, and the node at its far end."""

    edge: str
    kind: str
    label: str
    id: str | None = None
    points_back: bool = False


# The question on the way: the last that the doctor read of those that fit.
_READ = f"""
    SELECT q.id, q.title FROM mednet.events JOIN mednet.questions AS q ON q.id = question_id
    WHERE doctor_id = :doctor AND kind <> 'dismiss' AND NOT q.is_anonymous AND {IS_PUBLIC_SQL} AND {{}}
    ORDER BY occurred_at DESC LIMIT 1"""
_ASKER = "SELECT author_id FROM mednet.questions WHERE id = :question AND NOT is_anonymous"
ON_THE_WAY = {
    code: text(_READ.format(condition))
    for code, condition in {
        "topic": "EXISTS (SELECT FROM mednet.question_topics WHERE question_id = q.id AND topic = :named)",
        "same_paper": "EXISTS (SELECT FROM mednet.citations WHERE question_id = q.id "
        "AND publication_id = :named)",
        "asker": f"q.author_id = ({_ASKER})",
    }.items()
}
NAMED = text(f"""
    SELECT (SELECT title FROM mednet.questions AS q WHERE id = :named AND {IS_PUBLIC_SQL}) AS question,
           (SELECT title FROM mednet.publications WHERE id = :named) AS paper,
           (SELECT coalesce(name, id) FROM mednet.doctors WHERE id = ({_ASKER})) AS asker""")


def path_behind(connection: Connection, doctor: Any, item: Item) -> list[Hop]:
    """Empty for a reason that does not rest on the doctor."""
    code, named = item.reason or "", item.reason_id
    values = {"doctor": doctor.id, "question": item.id, "named": named}
    titles = connection.execute(NAMED, values).one()
    between = connection.execute(ON_THE_WAY[code], values).first() if code in ON_THE_WAY else None
    read = Hop("read", "question", between.title or between.id, between.id) if between else None
    read = read or Hop("read", "question", "a question")
    alike = "question", titles.question or "a question", named
    topic, paper = ("topic", named or "a topic"), ("paper", titles.paper or "a paper")

    def this(edge: str, points_back: bool = True) -> Hop:
        return Hop(edge, "this", "This question", points_back=points_back)

    return {
        "similar": [Hop("read or asked", *alike), this("is like")],
        "answered_similar": [Hop("answered", *alike), this("is like")],
        "topic": [read, Hop("is about", *topic), this("is about")],
        "followed": [Hop("follows", *topic), this("is about")],
        "cites_you": [Hop("wrote", *paper), this("cites")],
        "wrote": [Hop("wrote", *paper), this("is like")],
        "about": [Hop("names", "topic", "their interests"), this("fits")],
        "same_paper": [read, Hop("cites", *paper), this("cites")],
        "asker": [
            read,
            Hop("asked", "doctor", titles.asker or "a colleague", None, True),
            this("asked", False),
        ],
        "specialty": [Hop("works in", "topic", doctor.specialty or "a specialty"), this("fits")],
        "seen": [this("read", False)],
    }.get(code, [])
