"""Simulated visitors for the made-up site, so that its console has impressions and an experiment to show.

They open what is near the top and near what they have read. That is an assumption, not a finding.
"""

import uuid
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import cycle
from typing import Any

import numpy as np
from sqlalchemy import Connection, func, select, text

from ...etl.publish import read_lists
from ...gnn.data.relations import ABOUT, DAY, VIEWED
from ...gnn.data.snapshot import Snapshot
from ...gnn.state.eligibility import Eligibility
from ...gnn.state.state import state_of
from ...schema.tables import experiments, impressions, routes
from ...serving.anonymity import anonymous_authors
from ...serving.impressions import Impression, record_impressions
from ...serving.online.writes import record_events
from ...store.experiments import Design, Experiment, latest_experiment
from ...store.releases import live_release_id
from ...store.site import Site
from ...store.snapshots import catch_up
from ..pipeline import experiment as experimenting

HISTORY, EXPERIMENT_AGE = timedelta(days=14), timedelta(days=10)
DESIGN = Design(share=0.6, is_interleaved=True, period=timedelta(days=4))
VISITS_A_DAY = 0.25  # of the average doctor
PAGES = {"simulated feed": 10, "simulated sidebar": 4}  # each surface's size
MOST_SHOWINGS = 2  # more would sink a question in the real feeds
LEAST_APPEAL, ANSWERING = 0.03, 0.03
REPLIES = ("answer", None, None, "dismiss", *[None] * 7)  # to the requests, in turn
# By up to four days, and not beyond the question's own time, so that the replies have taken a while.
BACKDATE_REQUESTS = text("""
    UPDATE mednet.routes
    SET routed_at = greatest(q.created_at, routed_at - (hashtext(q.id) & 31) * interval '3 h')
    FROM mednet.questions AS q WHERE q.id = question_id AND routed_at > now() - interval '1 h'""")


def simulate(site: Site) -> None:
    """For the days since the last impression, so that a demo which is run again is up to date."""
    now, experiment = datetime.now(UTC), latest_experiment(site) or _backdated_experiment(site)
    with site.engine.connect() as connection:
        last, barred = (
            connection.scalar(select(func.max(impressions.c.shown_at))),
            anonymous_authors(connection),
        )
    snapshot = catch_up(site).snapshot
    crowd = _Crowd(site, snapshot, Eligibility(state_of(snapshot)).without(barred), experiment)
    for doctor, at in crowd.visits(max(last or now - HISTORY, now - HISTORY), now - timedelta(minutes=5)):
        crowd.visit(doctor, at)
    with site.engine.begin() as connection:
        record_impressions(connection, crowd.shown)
        connection.execute(BACKDATE_REQUESTS)
        events = [*crowd.events, *_replies(connection, now)]
        record_events(connection, dict(enumerate(events)), refused={}, partial=False)


def _replies(connection: Connection, now: datetime) -> Iterator[dict[str, Any]]:
    """Of the experts who have been asked."""
    asked = select(*routes.c["doctor_id", "question_id", "routed_at"]).where(routes.c.outcome.is_(None))
    for (doctor, question, at), kind in zip(connection.execute(asked.order_by(routes.c.id)), cycle(REPLIES)):
        if kind:
            replied_at = at + (now - at) / 8
            yield {"doctor_id": doctor, "question_id": question, "kind": kind, "occurred_at": replied_at}


def _backdated_experiment(site: Site) -> Experiment | None:
    experimenting.start(site, "newest", None, DESIGN)
    with site.engine.begin() as connection:
        connection.execute(
            experiments.update().values(is_simulated=True, started_at=func.now() - EXPERIMENT_AGE)
        )
    return latest_experiment(site)


class _Crowd:
    """The live model's pages are its stored lists, less the questions that had not been asked yet."""

    def __init__(
        self, site: Site, snapshot: Snapshot, rules: Eligibility, experiment: Experiment | None
    ) -> None:
        self.shown, self.events = list[Impression](), list[dict[str, Any]]()
        self._snapshot, self._release, self._draws = snapshot, live_release_id(site), np.random.default_rng(0)
        is_ours = experiment and experiment.is_simulated and not experiment.outcome
        self._experiment, self._showings = experiment if is_ours else None, Counter[tuple[int, int]]()
        self._is_left = rules.for_doctors("view", np.arange(len(rules.served))) & rules.served[:, None]
        self._rows = {id: row for row, id in enumerate(snapshot.questions.index)}
        self._asked_at = snapshot.questions["created_at"].to_numpy()
        lists = read_lists(site.graph, snapshot.doctors.index.tolist()).query("task == 'view'")
        self._lists = {
            id: dict(zip(rows["question_id"], zip(rows["reason"], rows["score"], strict=True), strict=True))
            for id, rows in lists.groupby("doctor_id")
        }
        read, topics = snapshot.matrix(VIEWED), snapshot.matrix(ABOUT)
        self._reads = read.sum(axis=1)
        nearness = (read @ topics @ topics.T).toarray()
        self._appeal = LEAST_APPEAL + 0.5 * (nearness / nearness.max(axis=1, keepdims=True).clip(min=1)) ** 2

    def visits(self, start: datetime, end: datetime) -> Iterator[tuple[int, datetime]]:
        """Those who have read more come more often."""
        keenness, seconds = np.sqrt(self._reads), max((end - start).total_seconds(), 0)
        count = round(VISITS_A_DAY * len(keenness) * seconds / DAY)
        doctors = self._draws.choice(len(keenness), count, p=keenness / keenness.sum()).tolist()
        times = (start + timedelta(seconds=each) for each in np.sort(self._draws.uniform(0, seconds, count)))
        return zip(doctors, times, strict=True)

    def visit(self, doctor: int, at: datetime) -> None:
        id, request = self._snapshot.doctors.index[doctor], uuid.uuid4().hex
        surface = self._draws.choice(list(PAGES), p=[0.75, 0.25]).item()
        for position, (question_id, team) in enumerate(self._page(doctor, at)[: PAGES[surface]], 1):
            stored = self._lists.get(id, {}).get(question_id)
            reason, score = stored if stored and team != "challenger" else ("new", None)
            where = surface, position, request, self._release
            self.shown.append(
                Impression(id, question_id, at.isoformat(), *where, reason, "view", score, team)
            )
            question = self._rows[question_id]
            self._showings[doctor, question] += 1
            is_opened = self._draws.random() < self._appeal[doctor, question] / np.sqrt(position)
            self._is_left[doctor, question] = (
                not is_opened and self._showings[doctor, question] < MOST_SHOWINGS
            )
            if is_opened:
                kind = "answer" if self._draws.random() < ANSWERING else "view"
                event = {"doctor_id": id, "question_id": question_id, "kind": kind, "request_id": request}
                self.events.append(event | {"occurred_at": at + timedelta(seconds=10 * position)})

    def _page(self, doctor: int, at: datetime) -> list[tuple[str, str | None]]:
        id, experiment = self._snapshot.doctors.index[doctor], self._experiment
        left = np.flatnonzero(self._is_left[doctor] & (self._asked_at < at.timestamp()))
        newest = self._snapshot.questions.index[left[np.argsort(-self._asked_at[left])]].tolist()
        live = [question for question in self._lists.get(id, ()) if question in newest]
        if (
            experiment
            and experiment.started_at
            and at > experiment.started_at
            and experiment.assignment.reaches([id]).all()
        ):
            return list(experiment.assignment.draft(id, live, newest[: len(live)]).items())
        return [(question, None) for question in live]
