"""What Postgres knows of who has been asked, and of how much more each expert can take."""

import pandas as pd
from sqlalchemy import Connection, text

from ..etl.routes import close_routes
from ..etl.rules import IS_ANSWERED_SQL
from ..gnn.ranking.routing import Demand
from ..store.site import Site
from .caps import read_caps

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
