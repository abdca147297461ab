"""What came of the impressions: the views and answers that followed, by any of their columns."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from sqlalchemy import text

from ..store.site import Site

GROUPS = {
    **{name: name for name in ("surface", "reason", "release", "position", "task")},
    "day": "to_char(shown_at, 'YYYY-MM-DD')",
}
MEASURES = ("impressions", "doctors", "views", "answers", "click_through")

# A doctor's first view of a question after it was shown, and their first answer, are each credited to one
# impression: that of the request which the app named, or else the last one before.
REPORT = """
    WITH shown AS (
        SELECT ctid AS id, * FROM mednet.impressions
        WHERE (CAST(:days AS float) IS NULL OR shown_at > now() - :days * interval '1 day')
          AND doctor_id IN (SELECT id FROM mednet.doctors)
          AND question_id IN (SELECT id FROM mednet.questions)
    ), credited AS (
        SELECT DISTINCT ON (shown.doctor_id, shown.question_id, act) shown.id, act
        FROM shown
        JOIN mednet.activity AS event USING (doctor_id, question_id)
        JOIN (VALUES ('view', 'view'), ('comment', 'view'), ('save', 'view'), ('answer', 'view'),
                     ('answer', 'answer')) AS acts (kind, act) USING (kind)
        LEFT JOIN mednet.attributions AS named USING (doctor_id, question_id, request_id)
        WHERE event.occurred_at BETWEEN shown_at AND shown_at + :horizon
           OR event.occurred_at = named.occurred_at
        ORDER BY shown.doctor_id, shown.question_id, act,
                 named.request_id IS NULL, event.occurred_at, shown_at DESC
    ), outcomes AS (
        SELECT id, bool_or(act = 'view') AS is_viewed, bool_or(act = 'answer') AS is_answered
        FROM credited GROUP BY id
    )
    SELECT {groups}, count(*), count(DISTINCT doctor_id), count(*) FILTER (WHERE is_viewed),
           count(*) FILTER (WHERE is_answered), count(*) FILTER (WHERE is_viewed) / count(*)::float
    FROM shown LEFT JOIN outcomes USING (id)
    GROUP BY {groups} ORDER BY {groups}"""


def click_report(site: Site, by: Sequence[str], days: float | None) -> list[Any]:
    """A row for each group: the values of `by`, which are among `GROUPS`, and then `MEASURES`."""
    query = text(REPORT.format(groups=", ".join(GROUPS[name] for name in by)))
    with site.engine.connect() as connection:
        return list(
            connection.execute(query, {"days": days, "horizon": timedelta(days=site.settings.horizon_days)})
        )
