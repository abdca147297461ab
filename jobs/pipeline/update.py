"""Between refreshes: rank for the next visit, with the live model, for whoever is likely to come."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ...etl.publish import publish_lists
from ...store.catalogue import UPDATE
from ...store.releases import Release, require_live_release
from ...store.runs import Run, running
from ...store.site import Site
from ...store.snapshots import CaughtUp, catch_up


class Updated(NamedTuple):
    rescored: int = 0
    written: int = 0
    routes: int = 0


def update(site: Site) -> Updated:
    with running(site, UPDATE) as run:
        release = require_live_release(site)
        with run.stage("catch up"):
            fresh = catch_up(site)
        updated = _rescore(run, release, fresh) if fresh.doctor_ids or fresh.ranking_moved else Updated()
        fresh.done()
        run.details |= updated._asdict()
        return updated


def _rescore(run: Run, release: Release, fresh: CaughtUp) -> Updated:
    # Torch loads slowly, and most updates of a quiet site have nothing to score.
    from ...gnn.ranking.audience import audience
    from ...serving.binding import recommender_of
    from ...serving.routing import route_questions
    from ...store.models import model_of

    site, snapshot = run.site, fresh.snapshot
    recommender = recommender_of(site, model_of(site, release), snapshot, visit=True)
    with run.stage("publish"):
        changed = _indexes(snapshot.doctors, fresh.doctor_ids)
        budget = site.settings.update_budget if fresh.ranking_moved else 0
        doctors = audience(recommender, changed, _indexes(snapshot.questions, fresh.question_ids), budget)
        batches = site.progress(recommender.lists(doctors), "Publishing", len(recommender.batches(doctors)))
        # These are about to be read, so any new order counts. Scores fade with every minute, and need not.
        tolerance = site.settings.publish_tolerance
        published = publish_lists(site.graph, batches, release.id, tolerance, exact_order=True)
    with run.stage("route"):
        return Updated(len(doctors), published.written, route_questions(site, recommender, release.id))


def _indexes(nodes: pd.DataFrame, ids: set[str]) -> np.ndarray:
    return np.flatnonzero(nodes.index.isin(ids))
