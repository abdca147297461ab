"""What was shown to whom: writing it down, and reading what a doctor keeps passing over."""

import json
from collections.abc import Iterable, Sequence
from datetime import timedelta
from typing import Any, NamedTuple

from sqlalchemy import Connection, text

from ..gnn.data.relations import Task
from ..store.site import Site

DIGEST = "digest"
REMEMBERED = "interval '14 days'"  # a question that has sunk comes up again after this long
FEWEST_PASSES = 3  # fewer move nothing
VISIT_GAP = "interval '30 minutes'"  # showings that are closer together, as by reloads, are one pass

PASSED_OVER = f"""
    SELECT doctor_id, task, question_id, count(*) FROM (
        SELECT doctor_id, task, question_id, shown_at,
               lag(shown_at) OVER (PARTITION BY doctor_id, task, question_id ORDER BY shown_at) AS before
        FROM mednet.impressions
        WHERE doctor_id = ANY (%(doctors)s::text[]) AND shown_at > to_timestamp(%(now)s::float) - {REMEMBERED}
    ) AS shown WHERE before IS NULL OR shown_at > before + {VISIT_GAP}
    GROUP BY doctor_id, task, question_id HAVING count(*) >= {FEWEST_PASSES}"""
_KEPT_FROM = """least(to_timestamp(:now) - :kept,
                      (SELECT started_at FROM mednet.experiments WHERE outcome IS NULL))"""
PRUNE = (
    text(f"DELETE FROM mednet.impressions WHERE shown_at < {_KEPT_FROM} AND surface <> '{DIGEST}'"),
    text(f"DELETE FROM mednet.attributions WHERE occurred_at < {_KEPT_FROM}"),
)


class Impression(NamedTuple):
    doctor_id: str
    question_id: str
    shown_at: str
    surface: str
    position: int
    request_id: str
    release: int | None
    reason: str | None
    task: Task
    score: float | None
    team: str | None = None


# For the impressions of lists that are ranked at the request, so that no stored list is rewritten for them.
RANKED_LIVE = text("SET LOCAL mednet.ranked_live = on")
# A doctor or question may be unknown, or have gone since. A batch whose commit was in doubt comes again.
RECORD = text(f"""
    INSERT INTO mednet.impressions ({", ".join(Impression._fields)})
    SELECT {", ".join(Impression._fields)}
    FROM json_populate_recordset(NULL::mednet.impressions, :rows) AS new
    WHERE EXISTS (SELECT FROM mednet.doctors WHERE id = doctor_id FOR KEY SHARE)
      AND EXISTS (SELECT FROM mednet.questions WHERE id = question_id FOR KEY SHARE)
      AND NOT EXISTS (SELECT FROM mednet.impressions AS old WHERE old.doctor_id = new.doctor_id
                      AND (old.shown_at, old.request_id, old.question_id)
                          = (new.shown_at, new.request_id, new.question_id) OFFSET 0)""")


def record_impressions(connection: Connection, impressions: Iterable[Impression]) -> None:
    connection.execute(RANKED_LIVE)
    connection.execute(RECORD, {"rows": json.dumps([each._asdict() for each in impressions])})


def passed_over(connection: Connection, now: float, doctor_ids: Sequence[str]) -> list[Any]:
    """As `Passes` gives them. `now` is the model's."""
    return list(connection.exec_driver_sql(PASSED_OVER, {"doctors": list(doctor_ids), "now": now}))


def prune_impressions(site: Site, now: float) -> None:
    """Counted from the model's `now`. Those of a running experiment stay, and so do those of digests,
    or a later one would repeat them.
    """
    values = {"now": now, "kept": timedelta(days=site.settings.keep_impressions_days)}
    with site.engine.begin() as connection:
        for statement in PRUNE:
            connection.execute(statement, values)
