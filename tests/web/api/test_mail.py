"""Requests, news of answers and digests, as an app meets them."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from support.homes import run_in_process as mednet
from support.rows import insert, sql


@pytest.fixture
def named(api, request):
    """`named("doctors", "ann")` makes a row whose id no other test has."""

    def make(table, name, /, **columns):
        id = f"{request.node.name[5:30]}/{name}"
        api.call("PUT", table, id, json=columns)
        return id

    return make


def act(api, doctor, question, kind):
    api.call("POST", "events", json=[{"doctor_id": doctor, "question_id": question, "kind": kind}])


def answer(api, question, id="1", **columns):
    api.call("PUT", "answers", f"{question}/{id}", json={"question_id": question, **columns})


def outcomes(api, question):
    return {
        each["doctor_id"]: each["outcome"]
        for each in api.call("GET", "questions", question, "routes")["items"]
    }


def digests(api, send_id, *doctors, **more):
    return api.call("POST", "digests", json={"send_id": send_id, "doctors": doctors, **more})["items"]


def digest(api, send_id, doctor, **more):
    return [item["id"] for item in digests(api, send_id, doctor, **more)[0]["items"]]


def test_a_referral_is_whole_or_nothing_and_safe_to_repeat(api, named):
    ann, bob = named("doctors", "ann", name="Ann Reyes"), named("doctors", "bob")
    away, question = named("doctors", "cy", away_until="infinity"), named("questions", "q", title="Gout?")

    def ask(doctor, status=200, **more):
        return api.call(
            "POST", "questions", question, "routes", json={"doctor_id": doctor, **more}, status=status
        )

    assert ask(bob, 422, referred_by=ann)["field"] == "referred_by"
    assert ask(away, 422, referred_by=ann) == ask(bob, 422, referred_by=ann)
    ask(ann)
    assert "is away" in ask(away, 422, referred_by=ann)["detail"]
    assert ask(ann, 422, referred_by=ann)["field"] == "referred_by"
    assert ask("nobody", 422)["field"] == "doctor_id"
    assert outcomes(api, question) == {ann: None}

    referral = ask(bob, referred_by=ann)
    assert (referral["referred_by"], referral["reason_text"]) == (ann, "Referred by Ann Reyes")
    assert ask(bob, referred_by=ann) == referral and outcomes(api, question) == {ann: "referred", bob: None}
    [request] = api.call("GET", "doctors", bob, "requests")["items"]
    assert request["reason_text"] == "Referred to you by Ann Reyes"

    api.call("DELETE", "questions", question, "routes", bob, status=204)
    assert outcomes(api, question)[bob] == "withdrawn"
    api.call("GET", "questions", "never asked", "routes", status=404)


def test_a_write_ends_its_requests_without_any_job(api, live, named):
    question = named("questions", "q", topics=["a rare topic"])
    doctors = declining, leaving, muting, answering, other = [named("doctors", name) for name in "abcde"]
    for doctor in doctors:
        api.call("POST", "questions", question, "routes", json={"doctor_id": doctor})

    act(api, declining, question, "dismiss")
    api.call("PUT", "doctors", leaving, json={"away_until": "2999-01-01"})
    api.call("PUT", "doctors", muting, "topics", "a rare topic", json={"stance": "mute"})
    answer(api, question, doctor_id=answering)

    ended = "SELECT doctor_id, outcome FROM mednet.notifications WHERE question_id = :id AND kind = 'ended'"
    expected = "dismissed", "away", "closed", "answered", "answered_by_other"
    assert dict(sql(live, ended, id=question)) == dict(zip(doctors, expected, strict=True))
    assert leaving not in api.ids("questions", "old 3", "experts", limit=100) and other


def test_an_update_lasts_until_the_question_is_opened_again_however_soon(api, live, named):
    asker, saver, reader, expert = (named("doctors", name) for name in ("asker", "saver", "reader", "expert"))
    question = named("questions", "q", author_id=asker, created_at="2020-01-01")
    act(api, saver, question, "save")
    act(api, reader, question, "view")
    assert api.ids("doctors", reader, "updates") == []

    answer(api, question, doctor_id=expert)

    found = [api.call("GET", "doctors", id, "updates")["items"] for id in (asker, saver, reader, expert)]
    assert [[item["reason"] for item in items] for items in found] == [["asked"], ["saved"], ["read"], []]
    assert question not in api.feed(reader, limit=100, since="2021-01-01")
    assert api.ids("doctors", reader, "updates", since="2999-01-01") == []
    act(api, reader, question, "view")
    assert api.ids("doctors", reader, "updates") == []


def test_a_feed_goes_by_answers_also_those_without_an_author(api, named, doctor):
    solved, bare = (named("questions", name, created_at="2002-01-01", topics=["by answers"]) for name in "ab")
    yesterday = (datetime.now(UTC) - timedelta(1)).isoformat()

    def feeds():
        filters = {"answered": True}, {"answered": False}, {"since": yesterday}
        return [set(api.feed(doctor, topic="by answers", **each)) for each in filters]

    answer(api, solved)
    assert feeds() == [{solved}, {bare}, {solved}]
    api.call("DELETE", "answers", f"{solved}/1", status=204)
    assert feeds() == [set(), {solved, bare}, set()]


@pytest.mark.parametrize("kind", ["view", "save", "dismiss"])
def test_an_event_that_is_undone_no_longer_keeps_its_question_out(api, named, doctor, kind):
    question = named("questions", kind, topics=[f"undo {kind}"])
    act(api, doctor, question, kind)
    assert api.feed(doctor, topic=f"undo {kind}") == []

    for _ in range(2):
        api.call("DELETE", "events", doctor_id=doctor, question_id=question, kind=kind, status=204)

    assert api.feed(doctor, topic=f"undo {kind}") == [question]
    api.call("DELETE", "events", doctor_id=doctor, question_id=question, kind="answer", status=422)


def test_a_digest_leads_with_news_and_repeats_only_for_a_newer_answer(api, live, named, doctor):
    read, own = named("questions", "read"), named("questions", "own", author_id=doctor)
    act(api, doctor, read, "view")
    answer(api, own)
    answer(api, read)

    [first] = digests(api, "first", doctor, limit=6)
    second = digest(api, "second", doctor, limit=6)
    answer(api, read, "2")
    answer(api, second[-1])

    ids = [item["id"] for item in first["items"]]
    assert ids[:2] == [own, read] and all(item["answered"] for item in first["items"])
    assert len({*ids, *second}) == 12
    third = digest(api, "third", doctor, limit=100, since=(datetime.now(UTC) - timedelta(1)).isoformat())
    assert third[0] == read and {*ids, *second} & set(third) == {read, second[-1]}
    assert not any(item["answered"] for item in digests(api, "fourth", doctor, answered=False)[0]["items"])

    assert digests(api, "first", doctor, limit=2) == [first]
    api.call("PUT", "questions", own, json={"status": "removed"})
    assert digest(api, "first", doctor) == ids[1:]
    recorded = "SELECT count(*) FROM mednet.impressions WHERE request_id = :id"
    assert sql(live, recorded, id=first["request_id"]) == [(6,)]


def test_the_command_gives_the_same_and_a_pin_still_comes_first(api, live, named):
    doctor = named("doctors", "ann", specialty="Digests")
    pinned, read = named("questions", "pinned"), named("questions", "read")
    insert(live, "placements", [{"question_id": pinned, "action": "pin", "specialty": "Digests"}])
    act(api, doctor, read, "view")
    answer(api, read)

    def printed(*words):
        return [
            row["question_id"]
            for row in json.loads(mednet("digest", doctor, "--format", "json", *words).stdout)
        ]

    preview = printed()
    assert preview[:2] == [pinned, read]
    assert preview == digest(api, "week", doctor) == printed("--send-id", "week") != printed()
    assert [each["items"] for each in digests(api, "week", "nobody")] == [[]]
    assert "--since" in mednet("digest", "--since", "soon", code=2).stderr
