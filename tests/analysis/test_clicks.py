"""The click-through of requests to answer."""

import json
from datetime import UTC, datetime, timedelta

from support.rows import insert

START = datetime.now(UTC) - timedelta(days=40)


def day(number):
    return START + timedelta(days=number)


def test_requests_are_counted_by_kind_with_what_the_doctor_did_after_being_asked(site, mednet):
    def report(*words):
        return [
            tuple(row.values()) for row in json.loads(mednet("report", *words, "--format", "json").stdout)
        ]

    insert(site, "doctors", [{"id": id} for id in ("early", "late", "reader", "slow", "twice", "unasked")])
    insert(site, "questions", [{"id": "q", "created_at": day(-1)}])
    asked = {"question_id": "q", "routed_at": day(0), "expires_at": day(3), "outcome": "closed"}
    knows = {"by_knowledge": True, "reason": "wrote"}
    routes = [
        *({"doctor_id": id, "reason": "topic"} for id in ("early", "late", "twice")),
        {"doctor_id": "reader", **knows},
        {"doctor_id": "slow", **knows, "expires_at": day(30)},
        {"doctor_id": "twice", "source": "editor", "reason": "editor", "routed_at": day(4)},
    ]
    insert(site, "routes", [asked | route for route in routes])
    events = [
        ("early", "view", -0.5),
        ("late", "answer", 20),
        ("reader", "view", 1),
        ("reader", "view", 2),
        ("twice", "answer", 5),
        ("unasked", "answer", 1),
    ]
    for doctor, kind, at in events:
        insert(
            site,
            "activity",
            [{"doctor_id": doctor, "question_id": "q", "kind": kind, "occurred_at": day(at)}],
        )
    insert(site, "answers", [{"id": "a", "doctor_id": "slow", "question_id": "q", "created_at": day(20)}])
    insert(site, "impressions", [{"doctor_id": "reader", "question_id": "q", "shown_at": day(0.5)}])

    assert report("--by", "request") == [
        ("chance", 3, 3, 0, 0, 0),
        ("editor", 1, 1, 1, 1, 1),
        ("knowledge", 2, 2, 2, 1, 1),
    ]
    assert report("--by", "reason,request,release", "--days", 38) == [
        ("editor", "editor", None, 1, 1, 1, 1, 1)
    ]
    assert len(report("--by", "day,request")) == 3
    assert report() == [("feed", 1, 1, 1, 0, 1)]
    assert "cannot group requests by 'surface'" in mednet("report", "--by", "request,surface", code=2).stderr
