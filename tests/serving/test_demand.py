"""Nobody is asked too much: old questions, doctors' own caps, absences and lapses. And sends that race."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from mednet.serving.demand import read_demand
from mednet.serving.mail.digests import DigestMaker, Send
from support.graphs import joined
from support.rows import insert, sql
from support.sites import load_tiny, newest_event

ANN, BOB, CY = (f"Neurology-d{n}" for n in range(3))


@pytest.fixture
def released(site, mednet, monkeypatch):
    load_tiny(site)
    monkeypatch.setenv("MEDNET_MODEL", "support.sites:Moody")
    monkeypatch.setenv("MEDNET_VIEW_LIST_SIZE", "2")
    monkeypatch.setenv("MEDNET_ANSWER_LIST_SIZE", "1")
    mednet("refresh")
    return site


def ask(site, *ids, days_ago=0):
    at = newest_event(site) - timedelta(days=days_ago)
    insert(site, "questions", [{"id": id, "title": "Migraine aura", "created_at": at} for id in ids])


def open_routes(site):
    return sql(site, "SELECT doctor_id, question_id FROM mednet.routes WHERE outcome IS NULL")


def test_old_questions_go_out_at_the_daily_rate_and_each_gets_its_turn(released, mednet, monkeypatch):
    monkeypatch.setenv("MEDNET_OLD_QUESTIONS_PER_DAY", "2")
    for n in range(5):
        ask(released, f"old {n}", days_ago=40 + n)
    ask(released, "new")
    ask(released, "for nobody", "for nobody either", days_ago=39)
    sql(released, "UPDATE mednet.questions SET audience = 'no group' WHERE id LIKE 'for nobody%'")

    def routed():
        mednet("update")
        return Counter(question for _, question in open_routes(released))

    assert routed() == {"new": 3, "old 0": 3, "old 1": 3}
    declining = next(doctor for doctor, question in open_routes(released) if question == "old 0")
    sql(
        released,
        "INSERT INTO mednet.activity VALUES (:id, 'old 0', 'dismiss', :at)",
        id=declining,
        at=newest_event(released),
    )
    assert routed() == {"new": 3, "old 0": 3, "old 1": 3}

    sql(released, "UPDATE mednet.routes SET routed_at = routed_at - interval '7 days', expires_at = now()")
    sql(released, "DELETE FROM mednet.routes WHERE outcome = 'dismissed'")
    assert routed() == {"new": 3, "old 2": 3, "old 3": 3}


def test_own_caps_hold_and_an_absence_hands_requests_on_and_ends_by_itself(released, mednet, monkeypatch):
    monkeypatch.setenv("MEDNET_OPEN_REQUESTS_CAP", "0")
    monkeypatch.setenv("MEDNET_EXPERTS_PER_QUESTION", "1")
    cap = "UPDATE mednet.doctors SET max_requests = :cap WHERE id = :id"
    ask(released, *"abc")

    def loads():
        mednet("update")
        return Counter(doctor for doctor, _ in joined(released, "ROUTED_TO"))

    sql(released, cap, id=ANN, cap=2)
    assert loads() == {ANN: 2}
    sql(released, cap, id=BOB, cap=2)
    sql(released, "UPDATE mednet.doctors SET away_until = 'infinity' WHERE id = :id", id=ANN)
    ask(released, "d", "e")
    assert loads() == {BOB: 2}
    assert sql(released, "SELECT outcome FROM mednet.routes WHERE doctor_id = :id", id=ANN) == [("away",)] * 2

    # As when the clock reaches it, nothing is logged.
    sql(released, "UPDATE mednet.doctors SET away_until = now() WHERE id = :id", id=ANN)
    sql(released, "DELETE FROM mednet.changes")
    assert loads().get(ANN) in (1, 2)


def test_a_doctor_who_lets_requests_expire_rests_and_then_gets_one_until_they_reply(site):
    load_tiny(site)
    now = datetime.now(UTC)

    def ended(doctor, outcome, *days_ago):
        route = {"doctor_id": doctor, "question_id": "Oncology-q0", "outcome": outcome, "expires_at": now}
        insert(site, "routes", [route | {"ended_at": now - timedelta(days)} for days in days_ago])

    ended(ANN, "expired", 1, 9, 10)
    ended(BOB, "expired", 8, 9, 10)
    ended(BOB, "answered_by_other", 8.5)
    ended(CY, "expired", 1, 2, 300)
    assert read_demand(site).caps.own == {ANN: 0, BOB: 1}

    ended(ANN, "dismissed", 5)
    insert(site, "answers", [{"id": "1", "question_id": "Oncology-q1", "doctor_id": BOB, "created_at": now}])
    assert read_demand(site).caps.own == {}


def test_replicas_that_race_give_one_digest_for_a_send_and_no_question_twice(released):
    doctors, sends = [id for (id,) in sql(released, "SELECT id FROM mednet.doctors")], "aabbc"

    with ThreadPoolExecutor(len(sends)) as pool:
        made = list(pool.map(lambda id: DigestMaker(released).digests(Send(id, 3), doctors), sends))

    assert made[0] == made[1] and made[2] == made[3]
    given = [(digest.doctor_id, item.id) for each in made[::2] for digest in each for item in digest.items]
    assert len(set(given)) == len(given) == 9 * len(doctors)
    assert sorted(sql(released, "SELECT doctor_id, question_id FROM mednet.impressions")) == sorted(given)
