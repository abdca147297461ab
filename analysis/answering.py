"""How soon questions are answered, whether by those who were asked, and which still wait."""

from typing import Any

from sqlalchemy import Connection, text

from ..etl.routes import OUTCOME_SQL
from ..etl.rules import ANSWERS_SQL, IS_ANSWERED_SQL, IS_CLOSED_SQL, is_open_sql
from ..gnn.data.rules import FEWEST_DOCTORS

DAYS = 90
WAITS = {"an hour": 1, "6 hours": 6, "a day": 24, "3 days": 72, "a week": 168}  # in hours
MOST_TOPICS = 20
REQUEST_KIND = "CASE WHEN source <> 'model' THEN source WHEN by_knowledge THEN 'knowledge' ELSE 'chance' END"
_FIRST_ANSWER = f"(SELECT min(a.occurred_at) FROM {ANSWERS_SQL})"
# Of the `recent` questions that have had each of the WAITS, the share that were answered within it.
_SHARES = f"""name, count(*) AS questions, count(*) < :few AS is_small,
           count(*) FILTER (WHERE wait <= span) / count(*)::float AS share
    FROM (VALUES {", ".join(f"('{name}', interval '{hours} hours')" for name, hours in WAITS.items())})
        AS waits (name, span) JOIN recent ON age >= span"""

# The site's own now, so that an old dump has figures too.
SPEED = text(f"""
    WITH site AS (
        SELECT greatest((SELECT max(created_at) FROM mednet.questions WHERE created_at <= now()),
                        (SELECT max(occurred_at) FROM mednet.events
                         WHERE kind = 'answer' AND occurred_at <= now())
        ) AS now
    ), recent AS MATERIALIZED (
        SELECT site.now - created_at AS age, {_FIRST_ANSWER} - created_at AS wait
        FROM mednet.questions AS q, site
        WHERE created_at > site.now - interval '{DAYS} days' AND status IN ('published', 'closed')
    )
    SELECT {_SHARES} GROUP BY name, span ORDER BY span""")
# From a question's first request of each kind to its first answer, whoever gave that.
# The kinds mostly go to the same questions, so `own_share` counts only the answers of those asked that way.
# One that had an answer by then, of which we heard late, says nothing of the request.
SPEED_BY_REQUEST = text(f"""
    WITH asked AS (
        SELECT {REQUEST_KIND} AS kind, question_id, min(routed_at) AS at, array_agg(doctor_id) AS doctors
        FROM mednet.routes GROUP BY 1, 2
    ), recent AS MATERIALIZED (
        SELECT asked.kind, now() - at AS age, {_FIRST_ANSWER} - at AS wait,
               (SELECT min(a.occurred_at) FROM {ANSWERS_SQL} AND a.doctor_id = ANY (doctors)) - at AS own_wait
        FROM asked JOIN mednet.questions AS q ON q.id = question_id
        WHERE at > now() - interval '{DAYS} days' AND ({_FIRST_ANSWER} < at) IS NOT TRUE
    )
    SELECT kind, count(*) FILTER (WHERE own_wait <= span) / count(*)::float AS own_share,
           {_SHARES} GROUP BY kind, name, span ORDER BY kind, span""")
OUTCOMES = text(f"""
    SELECT {REQUEST_KIND} AS kind, coalesce({OUTCOME_SQL}, 'open') AS name, count(*) AS routes,
           least(count(DISTINCT doctor_id), count(DISTINCT question_id)) < :few AS is_small
    FROM mednet.routes AS r WHERE routed_at > now() - interval '{DAYS} days'
    GROUP BY 1, 2 ORDER BY 3 DESC, 2""")
WAITING = text(f"""
    SELECT topic AS name, count(*) AS questions, count(*) < :few AS is_small,
           count(*) FILTER (WHERE EXISTS (SELECT FROM mednet.routes WHERE question_id = q.id)) AS asked,
           percentile_disc(0.5) WITHIN GROUP (ORDER BY now()::date - created_at::date) AS median_days
    FROM mednet.questions AS q, LATERAL (
        SELECT topic FROM mednet.question_topics WHERE question_id = q.id AND NOT {IS_CLOSED_SQL}
        UNION ALL SELECT NULL) AS topics
    WHERE isfinite(created_at) AND {is_open_sql("answer")} AND NOT {IS_ANSWERED_SQL}
    GROUP BY topic ORDER BY topic IS NOT NULL, count(*) DESC, topic LIMIT {MOST_TOPICS + 1}""")


def answering_summary(connection: Connection) -> dict[str, Any]:
    """The first row of `waiting` has no name, and is of all topics."""
    queries = {"speed": SPEED, "speed_by_request": SPEED_BY_REQUEST, "outcomes": OUTCOMES, "waiting": WAITING}
    return {
        name: [dict(row) for row in connection.execute(query, {"few": FEWEST_DOCTORS}).mappings()]
        for name, query in queries.items()
    }
