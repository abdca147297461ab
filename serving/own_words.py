"""What a newcomer's lists start from: their `about`, and the titles of their newest papers."""

from collections.abc import Sequence
from typing import Any

from ..store.site import Site

MOST_PAPERS = 8
OWN_WORDS = f"""
    SELECT id AS doctor_id, 'about' AS reason, NULL AS reason_id, left(about, 1000) AS words
    FROM mednet.doctors WHERE id = ANY (%(newcomers)s::text[]) AND about IS NOT NULL
    UNION ALL
    SELECT doctor, 'wrote', id, title FROM unnest(%(newcomers)s::text[]) AS doctor, LATERAL (
        SELECT id, title FROM mednet.publication_authors JOIN mednet.publications ON id = publication_id
        WHERE doctor_id = doctor AND title IS NOT NULL AND NOT is_retracted
        ORDER BY published_at DESC NULLS LAST, id LIMIT {MOST_PAPERS}) AS newest"""


def read_own_words(site: Site, doctor_ids: Sequence[str]) -> Sequence[Any]:
    """As `OwnWords` gives them."""
    with site.engine.connect() as connection:
        connection.exec_driver_sql("SET LOCAL jit = off")
        return connection.exec_driver_sql(OWN_WORDS, {"newcomers": list(doctor_ids)}).all()
