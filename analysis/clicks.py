"""What came of the impressions, or of the requests to answer: the views and answers that followed."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta
from functools import reduce
from operator import or_
from typing import Any

from sqlalchemy import Connection, text

from ..gnn.data.rules import FEWEST_DOCTORS
from ..store.site import Site
from .answering import REQUEST_KIND

GROUPS = {
    **{name: name for name in ("surface", "reason", "release", "position", "task")},
    "day": "to_char(shown_at, 'YYYY-MM-DD')",
}
# With `request`, the things shown are the requests to answer, which have only these groups.
REQUEST_GROUPS = {"request": "request", **{name: GROUPS[name] for name in ("reason", "release", "day")}}
MEASURES = ("impressions", "doctors", "views", "answers", "click_through")

# A doctor's first view of a question after it was shown, and their first answer, are each credited to one
# impression: that of the request which the app named, or else the last one before.
_CREDITED = """
    SELECT DISTINCT ON (shown.doctor_id, shown.question_id, act) {columns}, act
    FROM shown
    JOIN mednet.events AS event USING (doctor_id, question_id)
    JOIN (VALUES ('view', 'view'), ('comment', 'view'), ('save', 'view'), ('answer', 'view'),
                 ('answer', 'answer')) AS acts (kind, act) USING (kind)
    LEFT JOIN mednet.attributions AS named USING (doctor_id, question_id, request_id)
    WHERE event.occurred_at BETWEEN shown_at AND {until} OR event.occurred_at = named.occurred_at
    ORDER BY shown.doctor_id, shown.question_id, act,
             named.request_id IS NULL, event.occurred_at, shown_at DESC"""
_HORIZON = "shown_at + :horizon"
_HAS_BOTH_ENDS = (
    "doctor_id IN (SELECT id FROM mednet.doctors) AND question_id IN (SELECT id FROM mednet.questions)"
)

_IMPRESSIONS = f"SELECT ctid AS id, *, {_HORIZON} AS until FROM mednet.impressions"
# A request may stay open for longer than the horizon.
_REQUESTS = f"""
    SELECT id, doctor_id, question_id, NULL AS request_id, {REQUEST_KIND} AS request, reason, release,
           routed_at AS shown_at, greatest(routed_at + :horizon, expires_at) AS until
    FROM mednet.routes"""
REPORT = f"""
    WITH shown AS (
        SELECT * FROM ({{shown}}) AS everything
        WHERE (CAST(:days AS float) IS NULL OR shown_at > now() - :days * interval '1 day')
          AND {_HAS_BOTH_ENDS}
    ), outcomes AS (
        SELECT id, bool_or(act = 'view') AS is_viewed, bool_or(act = 'answer') AS is_answered
        FROM ({_CREDITED.format(columns="shown.id", until="until")}) AS credited GROUP BY id
    )
    SELECT {{groups}}, count(*), count(DISTINCT doctor_id), count(*) FILTER (WHERE is_viewed),
           count(*) FILTER (WHERE is_answered), count(*) FILTER (WHERE is_viewed) / count(*)::float
    FROM shown LEFT JOIN outcomes USING (id)
    GROUP BY {{groups}} ORDER BY {{groups}}"""

SUMMED_DAYS, LAST_POSITION, MOST_GROUPS = 30, 20, 20
DIMENSIONS = ("day", "surface", "reason", "position")
NEWEST_DAY = text("SELECT max(shown_at)::date FROM mednet.impressions WHERE shown_at <= now()")
# A doctor sets one of 64 bits: that counts no more than there are, and takes no sorting.
CELLS = text(f"""
    WITH shown AS NOT MATERIALIZED (
        SELECT doctor_id, question_id, request_id, shown_at, shown_at::date AS day, surface, reason,
               CASE WHEN position BETWEEN 1 AND {LAST_POSITION} THEN position END AS position
        FROM mednet.impressions WHERE shown_at BETWEEN :first_day AND now() AND {_HAS_BOTH_ENDS}
    )
    SELECT {", ".join(DIMENSIONS)}, bit_or(CAST(1 AS bigint) << (hashtext(doctor_id) & 63)) AS doctors,
           count(*) AS impressions, 0 AS views, 0 AS answers
    FROM shown GROUP BY {", ".join(DIMENSIONS)}
    UNION ALL
    SELECT {", ".join(DIMENSIONS)}, 0, 0,
           count(*) FILTER (WHERE act = 'view'), count(*) FILTER (WHERE act = 'answer')
    FROM ({_CREDITED.format(columns=", ".join(DIMENSIONS), until=_HORIZON)}) AS credited
    GROUP BY {", ".join(DIMENSIONS)}""")


def click_report(site: Site, by: Sequence[str], days: float | None) -> list[Any]:
    """A row for each group: the values of `by`, and then `MEASURES`.

    `by` is among `GROUPS`, or else has `request` and is among `REQUEST_GROUPS`.
    """
    shown, groups = (_REQUESTS, REQUEST_GROUPS) if "request" in by else (_IMPRESSIONS, GROUPS)
    query = text(REPORT.format(shown=shown, groups=", ".join(groups[name] for name in by)))
    with site.engine.connect() as connection:
        return list(
            connection.execute(query, {"days": days, "horizon": timedelta(days=site.settings.horizon_days)})
        )


def click_summary(horizon_days: float, connection: Connection) -> dict[str, Any]:
    """The report for the last days that have impressions: the `total`, and groups by each of `DIMENSIONS`."""
    if not (last_day := connection.scalar(NEWEST_DAY)):
        return {}
    days = [last_day - timedelta(days=back) for back in reversed(range(SUMMED_DAYS))]
    cells = connection.execute(CELLS, {"first_day": days[0], "horizon": timedelta(days=horizon_days)}).all()
    summary: dict[str, Any] = {"total": _summed(None, cells)}
    for dimension in DIMENSIONS:
        groups = defaultdict[Any, list[Any]](list)
        for cell in cells:
            groups[getattr(cell, dimension)].append(cell)
        if dimension == "day":
            names = [day for day in days if day >= min(groups, default=last_day)]
        elif dimension == "position":
            names = sorted(filter(None, groups))
        else:
            names = sorted(groups, key=lambda name: -sum(cell.impressions for cell in groups[name]))[
                :MOST_GROUPS
            ]
        summary[dimension] = [_summed(name, groups[name]) for name in names]
    return summary


def _summed(name: Any, cells: Sequence[Any]) -> dict[str, Any]:
    bits = reduce(or_, (cell.doctors % 2**64 for cell in cells), 0)
    sums = {each: sum(getattr(cell, each) for cell in cells) for each in ("impressions", "views", "answers")}
    rate = sums["views"] / sums["impressions"] if sums["impressions"] else None
    return {"name": name, "is_small": bits.bit_count() < FEWEST_DOCTORS, "click_through": rate, **sums}
