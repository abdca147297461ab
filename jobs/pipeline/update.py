"""Between refreshes: see that the lists reflect all that has been committed, by a follower or without one."""

import logging
import time
from typing import NamedTuple

from ...etl.sync.position import read_position
from ...etl.sync.queue import reflected
from ...store.catalogue import UPDATE
from ...store.experiments import running_experiment
from ...store.locks import FOLLOWER, holder_of
from ...store.releases import require_live_release
from ...store.runs import Run, running
from ...store.site import Site
from ...store.snapshots import CaughtUp, catch_up
from ...store.sync import sync_site

log = logging.getLogger(__name__)

READERS_SHARE = 0.3  # of the room in the budget, the most that goes to the readers of new questions
PATIENCE_SECONDS = 600
POLL_SECONDS = 0.2


class Updated(NamedTuple):
    rescored: int = 0
    written: int = 0
    routes: int = 0


def update(site: Site) -> Updated:
    with running(site, UPDATE) as run:
        require_live_release(site)
        updated = Updated() if _left_to_follower(run) else _update(run)
        run.details |= updated._asdict()
        return updated


def _left_to_follower(run: Run) -> bool:
    """Whether one is publishing, and has written all that is committed by now."""
    site = run.site
    with site.locks.session() as session:
        if not (follower := holder_of(session, FOLLOWER)):
            return False
        with run.stage("wait"):
            sync_site(site)
            with site.engine.begin() as connection:
                target, deadline = read_position(connection).number, time.monotonic() + PATIENCE_SECONDS
                while reflected(connection) < target:
                    if time.monotonic() > deadline or not holder_of(session, FOLLOWER):
                        log.warning("The follower has not caught up, so this update does the work")
                        return False
                    time.sleep(POLL_SECONDS)
    log.info("The lists are up to date, by %s", follower)
    return True


def _update(run: Run) -> Updated:
    with run.site.locks.holding("lists", "live"):
        with run.stage("catch up"):
            fresh = catch_up(run.site)
        has_work = fresh.doctor_ids or fresh.ranking_moved or fresh.has_vacancies
        updated = _rescore(run, fresh) if has_work else Updated()
        fresh.done()
        return updated


def _rescore(run: Run, fresh: CaughtUp) -> Updated:
    # Torch loads slowly, and most updates of a quiet site have nothing to score.
    from ...serving.binding import live_recommender_of
    from ...serving.writing import Writer

    site, release = run.site, require_live_release(run.site)
    recommender = live_recommender_of(site, release, running_experiment(site), fresh.snapshot, growing=False)
    writer = Writer(site, recommender, release.id, fresh.as_of)
    with run.stage("publish"):
        everyone = recommender.doctor_ids()
        changed = [id for id in everyone if id in fresh.doctor_ids]
        budget = max(site.settings.update_budget if fresh.ranking_moved else 0, len(changed))
        readers = []
        if len(everyone) > budget and (room := int((budget - len(changed)) * READERS_SHARE)):
            readers = recommender.readers(sorted(fresh.question_ids), room)
        doctors = list(dict.fromkeys([*changed, *readers, *everyone]))[:budget]
        written = writer.lists(doctors)
        if fresh.ranking_moved:  # or else its stamp would make every other list look old
            writer.site_list()
    with run.stage("relate"):
        writer.related(sorted(fresh.question_ids))
    with run.stage("route"):
        return Updated(len(doctors), written, writer.routes(old=True))
