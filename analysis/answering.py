"""How soon questions are answered, whether by those who were asked, and which still wait."""

from datetime import timedelta
from typing import Any

from sqlalchemy import Connection, text

from ..etl.rules import IS_ANSWERED_SQL, IS_CLOSED_SQL, is_open_sql
from ..gnn.data.rules import FEWEST_DOCTORS

DAYS = 90
WAITS = {"an hour": 1, "6 hours": 6, "a day": 24, "3 days": 72, "a week": 168}  # in hours
MOST_TOPICS = 20
REQUEST_KIND = "CASE WHEN source <> 'model' THEN source WHEN by_knowledge THEN 'knowledge' ELSE 'chance' END"

# The site's own now, so that an old dump has figures too. A question counts once it has had that long.
SPEED = text(f"""
    WITH site AS (
        SELECT greatest((SELECT max(created_at) FROM mednet.questions WHERE created_at <= now()),
                        (SELECT max(occurred_at) FROM mednet.events
                         WHERE kind = 'answer' AND occurred_at <= now())
        ) AS now
    ), recent AS MATERIALIZED (
        SELECT site.now - created_at AS age, (
            SELECT min(occurred_at) - created_at FROM mednet.events
            WHERE question_id = q.id AND kind = 'answer'
                AND (q.is_anonymous AND doctor_id = q.author_id) IS NOT TRUE) AS wait
        FROM mednet.questions AS q, site
        WHERE created_at > site.now - interval '{DAYS} days' AND status IN ('published', 'closed')
    )
    SELECT count(age) AS questions, count(*) FILTER (WHERE wait <= span) AS answered
    FROM unnest(CAST(:spans AS interval[])) AS span LEFT JOIN recent ON age >= span
    GROUP BY span ORDER BY span""")
OUTCOMES = text(f"""
    SELECT {REQUEST_KIND} AS kind, coalesce(outcome, 'open') AS name, count(*) AS routes,
           least(count(DISTINCT doctor_id), count(DISTINCT question_id)) < :few AS is_small
    FROM mednet.routes WHERE routed_at > now() - interval '{DAYS} days' GROUP BY 1, 2 ORDER BY 3 DESC, 2""")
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
    speeds = connection.execute(SPEED, {"spans": [timedelta(hours=hours) for hours in WAITS.values()]})
    return {
        "speed": [
            {"name": name, "questions": count, "share": answered / count, "is_small": count < FEWEST_DOCTORS}
            for name, (count, answered) in zip(WAITS, speeds, strict=True)
            if count
        ],
        **{
            name: [dict(row) for row in connection.execute(query, {"few": FEWEST_DOCTORS}).mappings()]
            for name, query in (("outcomes", OUTCOMES), ("waiting", WAITING))
        },
    }
