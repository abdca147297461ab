"""Who asked the anonymous questions, which only Postgres knows."""

from typing import Any

import pandas as pd
from sqlalchemy import Connection, text

from ..etl.rules import IS_DEACTIVATED_SQL
from ..gnn.data.anonymity import DOCTORS_FOR_COHORTS, Anonymity
from ..store.site import Site

ANONYMOUS = """
    SELECT id, author_id, CASE WHEN cohort IS NULL THEN mednet.cohort(author_id)
                               ELSE mednet.question_cohort(id, author_id) END AS cohort
    FROM mednet.questions LEFT JOIN mednet.former_cohorts ON question_id = id
    WHERE is_anonymous AND (author_id IS NOT NULL OR cohort IS NOT NULL)"""
COHORT_BASIS = f"""
    SELECT json_build_array(secret, (SELECT count(*) FROM (
        SELECT FROM mednet.doctors WHERE NOT {IS_DEACTIVATED_SQL} LIMIT {max(DOCTORS_FOR_COHORTS.values())}
    ) AS served), (SELECT json_object_agg(doctor_id, bits) FROM (
        SELECT doctor_id, bit_or(1 << cohort) AS bits FROM mednet.merged_doctors
        WHERE cohort IS NOT NULL GROUP BY doctor_id
    ) AS merged)) FROM mednet.sync_state"""

Anonymous = dict[str, tuple[str | None, int]]  # each anonymous question's author, and the author's cohort


def anonymous_authors(connection: Connection) -> pd.DataFrame:
    """Only Postgres knows them, and ranking must not send a doctor their own question."""
    rows = [(author, id) for id, author, _ in connection.execute(text(ANONYMOUS)) if author]
    return pd.DataFrame(rows, columns=["doctor_id", "question_id"])


def read_anonymous(site: Site) -> tuple[Anonymous, list[Any]]:
    """The arguments of `anonymity_of`."""
    with site.engine.connect() as connection:
        anonymous = {id: (author, cohort) for id, author, cohort in connection.execute(text(ANONYMOUS))}
        return anonymous, connection.execute(text(COHORT_BASIS)).scalar_one()


def anonymity_of(anonymous: Anonymous, secret: str, doctors: int, merged: dict[str, int] | None) -> Anonymity:
    authors = [(author, id) for id, (author, _) in anonymous.items() if author]
    cohorts = pd.Series({id: cohort for id, (_, cohort) in anonymous.items()}, dtype=int)
    asked = pd.DataFrame(authors, columns=["doctor_id", "question_id"])
    return Anonymity(asked, cohorts, secret, doctors, merged or {})
