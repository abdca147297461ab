"""What to e-mail: each doctor's best questions for the days ahead, less those of any earlier digest."""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from datetime import UTC, datetime
from typing import Any

import pandas as pd
from sqlalchemy import text

from ..store.errors import SiteError
from ..store.models import model_of
from ..store.releases import require_live_release
from ..store.site import Site
from ..store.snapshots import catch_up
from .binding import recommender_of
from .feeds import Entry, sentences
from .impressions import DIGEST, Impression, passed_over, record_impressions
from .wording import SENTENCES

SENT = text(f"""
    SELECT DISTINCT doctor_id, 'view', question_id, 'infinity'::float FROM mednet.impressions
    WHERE doctor_id = ANY (:doctors) AND surface = '{DIGEST}'""")


def digests(site: Site, doctor_ids: Sequence[str], k: int, record: bool) -> Iterator[Entry]:
    """Of these doctors, or else of all. A wrong id fails here, before any row is asked for."""
    release, snapshot = require_live_release(site), catch_up(site).snapshot
    ids = pd.Index(doctor_ids).unique() if doctor_ids else snapshot.doctors.index
    doctors = snapshot.doctors.index.get_indexer(ids)
    if (doctors < 0).any():
        raise SiteError(f"There is no doctor {ids[doctors < 0][0]!r}; check the id, or import it first.")

    def passes(batch: Sequence[str]) -> list[Any]:
        with site.engine.connect() as connection:
            sent = connection.execute(SENT, {"doctors": list(batch)}).all()
            return [*passed_over(connection, snapshot.now, batch), *sent]

    sizes = {"view": min(k, max(len(snapshot.questions), 1))}
    recommender = recommender_of(
        site, model_of(site, release), snapshot, sizes=sizes, private=True, passes=passes
    )

    def entries() -> Iterator[Entry]:
        with site.locks.holding("digest") if record else nullcontext():
            for lists in site.progress(
                recommender.lists(doctors), "Ranking", len(recommender.batches(doctors))
            ):
                rows = lists.rows
                texts = sentences(site.graph, rows[["reason", "reason_id"]].to_numpy().tolist(), SENTENCES)
                rows = rows.assign(title=snapshot.questions["title"].reindex(rows["question_id"]).to_numpy())
                if record:  # first, so that a run that is cut off can lose a digest but never repeat one
                    _record(site, rows, release.id)
                yield from map(
                    Entry._make, rows.assign(reason=texts)[list(Entry._fields)].to_numpy(object).tolist()
                )

    return entries()


def _record(site: Site, rows: pd.DataFrame, release: int) -> None:
    shared = {"shown_at": datetime.now(UTC).isoformat(), "surface": DIGEST, "request_id": uuid.uuid4().hex}
    rows = rows.assign(position=rows["rank"], release=release, **shared)
    with site.engine.begin() as connection:
        record_impressions(
            connection, map(Impression._make, rows[list(Impression._fields)].to_numpy(object).tolist())
        )
