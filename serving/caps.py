"""How many open requests each expert may have."""

from datetime import timedelta

from sqlalchemy import Connection, text

from ..gnn.data.caps import Caps
from ..store.settings import Settings

LAPSES = 3  # requests in a row that a doctor lets expire, before they are asked less often
REMEMBERED = timedelta(days=180)  # of those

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


def read_caps(connection: Connection, settings: Settings) -> Caps:
    usual, rest = settings.open_requests_cap, timedelta(days=settings.route_days)
    own = {id: cap for id, cap in connection.execute(OWN_CAPS)}
    for id, cap in connection.execute(LAPSED_CAPS, {"rest": rest, "remembered": REMEMBERED}):
        own[id] = min(cap, own.get(id, usual))
    return Caps(usual, own)
