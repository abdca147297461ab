"""What Postgres knows of who has been asked, and of how much more each expert can take."""

from datetime import timedelta

import pandas as pd
from sqlalchemy import Connection, text

from ..etl.routes import close_routes
from ..etl.rules import IS_ANSWERED_SQL
from ..gnn.ranking.routing import Caps, Demand
from ..store.settings import Settings
from ..store.site import Site

LAPSES = 3  # requests in a row that a doctor lets expire, before they are asked less often
REMEMBERED = timedelta(days=180)  # of those

HISTORY = text(f"""
    SELECT question_id, doctor_id, coalesce(rank, 0) AS rank, by_knowledge, outcome,
           extract(epoch FROM now() - ended_at)::float AS age
    FROM mednet.routes JOIN mednet.questions AS q ON q.id = question_id
    WHERE outcome IS NULL OR outcome <> 'closed' AND NOT {IS_ANSWERED_SQL}""")
# The graph has no edge for an answer whose author is not known.
ANSWERED_BY_NOBODY = text("SELECT question_id FROM mednet.answers WHERE doctor_id IS NULL")
INVITED = text("SELECT id FROM mednet.doctors WHERE is_expert")
OLD_TODAY = text("""
    SELECT count(DISTINCT question_id) FROM mednet.routes
    WHERE is_old AND routed_at > now() - interval '1 day'""")
OWN_CAPS = text("SELECT id, greatest(max_requests, 0) FROM mednet.doctors WHERE max_requests IS NOT NULL")
# They rest for as long as a request lasts, and then get one at a time. Any reply or answer ends that.
LAPSED_CAPS = text(f"""
    SELECT doctor_id, CASE WHEN lapses[1] > now() - :rest THEN 0 ELSE 1 END FROM (
        SELECT doctor_id, array_agg(ended_at ORDER BY ended_at DESC) FILTER (WHERE outcome = 'expired'),
               max(ended_at) FILTER (WHERE outcome <> 'expired')
        FROM mednet.routes
        WHERE outcome IN ('expired', 'answered', 'dismissed', 'referred') AND ended_at > now() - :remembered
        GROUP BY doctor_id
    ) AS r (doctor_id, lapses, replied_at)
    WHERE lapses[{LAPSES}] > coalesce(replied_at, '-infinity') AND NOT EXISTS (
        SELECT FROM mednet.events
        WHERE doctor_id = r.doctor_id AND kind = 'answer' AND occurred_at > lapses[{LAPSES}])""")


def read_demand(site: Site) -> Demand:
    """It first ends the routes that are over."""
    settings = site.settings
    with site.engine.begin() as connection:
        close_routes(connection)
    with site.engine.connect() as connection:
        return Demand(
            history=_history(connection),
            per_question=settings.experts_per_question,
            caps=read_caps(connection, settings),
            days=settings.route_days,
            old_questions=max(settings.old_questions_per_day - connection.execute(OLD_TODAY).scalar_one(), 0),
            answered=connection.scalars(ANSWERED_BY_NOBODY).all(),
            invited=connection.scalars(INVITED).all(),
        )


def _history(connection: Connection) -> pd.DataFrame:
    rows = connection.execute(HISTORY)
    types = {"rank": int, "by_knowledge": bool, "age": float}
    return pd.DataFrame(rows.all(), columns=list(rows.keys())).astype(types)


def read_caps(connection: Connection, settings: Settings) -> Caps:
    usual, rest = settings.open_requests_cap, timedelta(days=settings.route_days)
    own = {id: cap for id, cap in connection.execute(OWN_CAPS)}
    for id, cap in connection.execute(LAPSED_CAPS, {"rest": rest, "remembered": REMEMBERED}):
        own[id] = min(cap, own.get(id, usual))
    return Caps(usual, own)
