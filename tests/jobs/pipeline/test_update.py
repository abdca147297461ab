from datetime import UTC, datetime, timedelta

import pytest
import torch

from mednet.etl.reasons import IS_STALE_IN_ROUTE
from mednet.gnn.data.relations import HOUR, VIEWED
from mednet.gnn.models.base import Scorer
from mednet.store.snapshots import catch_up
from support.rows import insert, sql
from support.sites import Moody, load_tiny, newest_event
from support.tiny import right_answers

DOCTORS = len(right_answers())


class Rising(Scorer):
    def __init__(self, snapshot):
        self.heat = torch.from_numpy(snapshot.matrix(VIEWED, half_life=HOUR).sum(0))

    def score(self, task, doctors, questions):
        return self.heat[questions].expand(len(doctors), -1)


class TwoHeads(Moody):
    """For the horizon what like readers read, and for the visit what is read right now."""

    def bind(self, snapshot, context):
        bound = super().bind(snapshot, context)
        bound.for_visit = lambda: Rising(snapshot)
        return bound


@pytest.fixture(autouse=True)
def tiny(site, monkeypatch):
    load_tiny(site)
    monkeypatch.setenv("MEDNET_MODEL", f"{__name__}:TwoHeads")
    monkeypatch.setenv("MEDNET_VIEW_LIST_SIZE", "2")
    monkeypatch.setenv("MEDNET_ANSWER_LIST_SIZE", "2")


def view(site, doctor, question):
    at = newest_event(site) + timedelta(days=1)
    insert(
        site, "activity", [{"doctor_id": doctor, "question_id": question, "kind": "view", "occurred_at": at}]
    )


def tops(site):
    best = "MATCH (d)-[:RECOMMENDED {task: 'view', rank: 1}]->(q) RETURN d.id, q.id"
    return dict(map(tuple, site.graph.read(best)))


def test_one_view_reaches_every_list_and_refresh_and_rollback_return_to_the_horizon(site, mednet):
    mednet("refresh")
    view(site, "Oncology-d0", "Neurology-q1")

    assert mednet("update").stdout.startswith(f"Rescored {DOCTORS} doctors")

    reached = {doctor for doctor, question in tops(site).items() if question == "Neurology-q1"}
    assert reached >= {doctor for doctor in right_answers() if "Neurology" not in doctor} - {"Oncology-d0"}
    sql(site, "UPDATE mednet.questions SET body = 'Edited' WHERE id = 'Oncology-q0'")
    assert mednet("update").stdout.startswith(f"Rescored {DOCTORS} doctors, wrote 0 lists")
    for job in ("refresh", "rollback"):
        view(site, "Oncology-d0", "Neurology-q1")
        mednet("update")
        assert tops(site) != right_answers()
        mednet(job)
        assert tops(site) == right_answers()


def test_the_budget_bounds_an_update_and_a_profile_alone_moves_nobody_else(site, mednet, monkeypatch):
    mednet("refresh")
    insert(site, "doctors", [{"id": "newcomer"}])
    assert mednet("update").stdout.startswith("Rescored 1 doctors")

    for budget, rescored in ((10, 10), (0, 1)):
        monkeypatch.setenv("MEDNET_UPDATE_BUDGET", str(budget))
        view(site, "Oncology-d0", "Neurology-q1")
        assert mednet("update").stdout.startswith(f"Rescored {rescored} doctors")


def test_routes_go_to_evidence_that_the_graph_bears_out_and_none_to_a_misdated_question(site, mednet):
    mednet("refresh")
    now, typo = newest_event(site), datetime(2262, 1, 1, tzinfo=UTC)
    titles = {
        "words": "Migraines with auras",
        "topic": "A riddle: puzzling nightly fevers, itch, weight loss",
        "specialty": "Who knows toxicology?",
    }
    sql(site, "UPDATE mednet.doctors SET specialty = 'Toxicology' WHERE id LIKE 'Psychiatry-%'")
    insert(site, "questions", [{"id": id, "title": title, "created_at": now} for id, title in titles.items()])
    insert(site, "questions", [{"id": "typo", "title": "Migraine", "created_at": typo}])
    insert(site, "question_topics", [{"question_id": "topic", "topic": "Oncology"}])

    assert "'typo'" in mednet("update").stderr

    routes = "MATCH (q)-[r:ROUTED_TO]->(d)"
    found = site.graph.read(f"{routes} RETURN q.id, split(d.id, '-')[0], r.reason, count(r.reason_id)")
    assert set(map(tuple, found)) == {
        ("words", "Neurology", "answered_similar", 3),
        ("topic", "Oncology", "topic", 3),
        ("specialty", "Psychiatry", "specialty", 0),
    }
    assert not site.graph.read(f"{routes} WITH d, r, q WHERE {IS_STALE_IN_ROUTE} RETURN r")


def test_a_date_that_the_clock_has_reached_counts_again(site, monkeypatch):
    soon = datetime.now(UTC).replace(microsecond=0) + timedelta(days=3)
    insert(site, "questions", [{"id": "scheduled", "created_at": soon}])
    assert catch_up(site).snapshot.questions.loc["scheduled", "created_at"] == -float("inf")

    monkeypatch.setattr("mednet.gnn.data.dates.CLOCK_SKEW", 100 * HOUR)

    assert catch_up(site).snapshot.questions.loc["scheduled", "created_at"] == soon.timestamp()
