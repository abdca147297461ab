"""The three kinds of works, declared once. Whose a paper or an answer is, only Postgres knows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ...etl.rules import IS_PUBLIC_SQL
from ...text.knowledge.scores import ABOUT, answer_weight, freshness

_YEARS = "CAST(extract(epoch FROM now() - CASE WHEN isfinite({0}) THEN {0} END) / 31557600 AS float) AS years"
_GIVEN = "unnest(%(keys)s::text[], %(parts)s::text[]) AS given (key, part)"
_NO_TOPICS = "ARRAY[]::text[]"
# The answers to an anonymous question count for nobody. Its author's may not, and that gap would name them.
_IS_PUBLIC = f"{IS_PUBLIC_SQL} AND NOT q.is_anonymous"


@dataclass(frozen=True)
class Source:
    """`works` has the columns of a `Work` but its digest, and `keys` may give more than those have.

    `authors` gives `key`, `part`, `doctor_id`, `title` and what `weight` needs, for some keys and parts.
    `owned` gives the keys of the works of the doctors in `members`.
    A search takes so many works by their words as `depth` says, and of those `encoded` by their meaning.
    """

    reason: str
    subjects: tuple[str, ...]
    keys: str
    works: str
    authors: str
    owned: str
    weight: Callable[[Any], float]
    depth: int
    encoded: int
    is_named: bool = True  # whether a reason has the work's key as its id


PAPERS = Source(
    "wrote",
    ("publication",),
    "SELECT DISTINCT publication_id FROM mednet.publication_authors ORDER BY 1",
    """SELECT id AS key, '' AS part, coalesce(title, '') AS title,
               array_remove(ARRAY[keywords], NULL) AS topics, coalesce(abstract, '') AS body
        FROM mednet.publications WHERE NOT is_retracted
            AND EXISTS (SELECT FROM mednet.publication_authors WHERE publication_id = id)""",
    f"""SELECT key, part, doctor_id, title, {_YEARS.format("published_at")}
        FROM {_GIVEN} JOIN mednet.publications ON id = key
        JOIN mednet.publication_authors ON publication_id = key WHERE NOT is_retracted""",
    "SELECT publication_id FROM mednet.publication_authors JOIN members USING (doctor_id)",
    lambda row: freshness(row.years),
    depth=500,
    encoded=80,
)
# A question's own text speaks for all who answered it, since a site may keep no answers' texts.
ANSWERS = Source(
    "answered_similar",
    ("question", "answer"),
    "SELECT id FROM mednet.questions",
    f"""SELECT id AS key, '' AS part, coalesce(title, '') AS title,
               ARRAY(SELECT topic FROM mednet.question_topics WHERE question_id = q.id ORDER BY 1) AS topics,
               coalesce(body, '') AS body
        FROM mednet.questions AS q WHERE {_IS_PUBLIC}
        UNION ALL
        SELECT a.question_id, a.id, '', {_NO_TOPICS}, a.body
        FROM mednet.answers AS a JOIN mednet.questions AS q ON q.id = a.question_id
        WHERE a.body IS NOT NULL AND {_IS_PUBLIC}""",
    f"""SELECT key, part, doctor_id, title, votes, is_accepted, {_YEARS.format("answered_at")}
        FROM {_GIVEN} JOIN mednet.questions AS q ON q.id = key, LATERAL (
            SELECT doctor_id, votes, is_accepted, created_at AS answered_at FROM mednet.answers
            WHERE question_id = key AND part IN ('', id) AND doctor_id IS NOT NULL
            UNION ALL
            SELECT doctor_id, 0, false, occurred_at FROM mednet.activity AS event
            WHERE question_id = key AND kind = 'answer' AND part = '' AND NOT EXISTS (
                SELECT FROM mednet.answers WHERE question_id = key AND doctor_id = event.doctor_id)
        ) AS answered WHERE {_IS_PUBLIC}""",
    "SELECT question_id FROM mednet.events JOIN members USING (doctor_id) WHERE kind = 'answer'",
    lambda row: answer_weight(row.votes, row.is_accepted) * freshness(row.years),
    depth=200,
    encoded=32,
)
ABOUTS = Source(
    "about",
    ("doctor",),
    "SELECT id FROM mednet.doctors WHERE about IS NOT NULL",
    f"""SELECT id AS key, '' AS part, '' AS title, {_NO_TOPICS} AS topics, about AS body
        FROM mednet.doctors WHERE about IS NOT NULL""",
    f"""SELECT key, part, id AS doctor_id, about AS title
        FROM {_GIVEN} JOIN mednet.doctors ON id = key WHERE about IS NOT NULL""",
    "SELECT doctor_id FROM members",
    lambda _: ABOUT,
    depth=100,
    encoded=64,
    is_named=False,
)
