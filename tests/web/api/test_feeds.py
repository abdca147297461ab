import csv
import io
from datetime import timedelta
from itertools import islice

import pytest

from mednet.etl.rules import IS_DEACTIVATED_SQL
from support.api import path
from support.homes import run_in_process as mednet
from support.rows import insert, sql
from support.sites import newest_event
from support.waiting import wait_for

READER = "SELECT doctor_id FROM mednet.activity GROUP BY 1 ORDER BY count(*), 1 OFFSET 40 LIMIT 1"
JSON = {"Content-Type": "application/json"}
TOPICS = "SELECT topic FROM mednet.question_topics GROUP BY 1 ORDER BY count(*) DESC, 1"


def act(api, site, doctor, question, kind="view", **more):
    at = (newest_event(site) + timedelta(seconds=1)).isoformat()
    event = {"doctor_id": doctor, "question_id": question, "kind": kind, "occurred_at": at} | more
    return api.call("POST", "events", json=[event])


def about(site, *topics):
    query = """SELECT id FROM mednet.questions JOIN mednet.question_topics ON question_id = id
               WHERE topic = ANY (:topics) AND status IN ('published', 'closed')"""
    return {id for (id,) in sql(site, query, topics=list(topics))}


def table(*words):
    return list(csv.DictReader(io.StringIO(mednet(*words, "--format", "csv").stdout)))


def test_pages_are_slices_of_one_ranking_and_outlast_its_changes(api, live):
    [(reader,)] = sql(live, READER)
    whole = [item for page in api.pages(reader, limit=100, fresh=True) for item in page]
    ids = [item["id"] for item in whole]
    assert len(set(ids)) == len(ids) > 200 and [item["rank"] for item in whole] == [*range(1, len(ids) + 1)]
    assert [item["id"] for page in islice(api.pages(reader, limit=30), 4) for item in page] == ids[:120]

    seen = []
    for page in api.pages(reader, limit=60):
        seen += [item["id"] for item in page]
        act(api, live, reader, seen[-1])  # which moves every rank
    assert sorted(seen) == sorted(ids) and seen != ids


def test_a_filter_reaches_every_question_of_its_topics(api, live, doctor):
    topics = [topic for (topic,) in sql(live, TOPICS)[-2:]]
    assert set(api.feed(doctor, topic=[*topics, "no such topic"])) == about(live, *topics) != set()
    assert api.feed(doctor, topic="no such topic") == []


def test_a_stranger_gets_the_general_list_and_a_deactivated_doctor_none(api, doctor):
    page = api.page("a stranger", record=True)
    assert (page["source"], len(page["items"])) == ("default", 20)
    assert api.page(doctor)["source"] == "live"
    api.call("PUT", "doctors", doctor, json={"status": "deactivated"})
    assert api.feed(doctor) == []


def test_a_newcomer_gets_the_topics_that_they_follow_and_none_that_they_mute(api, live, doctor):
    topics = [topic for (topic,) in sql(live, TOPICS)[:2]]
    for topic in topics:
        api.call("PUT", "doctors", doctor, "topics", topic, json={"stance": "follow"})
    items = api.page(doctor, limit=6)["items"]
    assert {(item["reason"], item["reason_id"]) for item in items} == {
        ("followed", topic) for topic in topics
    }
    assert all(item["id"] in about(live, item["reason_id"]) for item in items)

    api.call("PUT", "doctors", doctor, "topics", topics[0], json={"stance": "mute"})
    assert not set(api.feed(doctor, limit=100)) & about(live, topics[0])
    api.call("DELETE", "doctors", doctor, "topics", topics[0], status=204)
    assert set(api.feed(doctor, limit=100)) & about(live, topics[0])
    assert api.call("GET", "doctors", doctor, "topics")["items"] == [{"topic": topics[1], "stance": "follow"}]


def test_placements_hold_for_their_audience_and_by_the_clock(api, live, doctor):
    api.call("PUT", "doctors", doctor, json={"specialty": "Space Medicine"})
    first = api.feed(doctor)[0]
    place = "INSERT INTO mednet.placements VALUES (:id, :action, 'space medicine', now() + :wait, NULL)"
    sql(live, place, id="old 7", action="pin", wait=timedelta(0))
    [pinned] = api.page(doctor, limit=1)["items"]
    assert (pinned["id"], pinned["reason"]) == ("old 7", "pinned") and api.feed("a stranger")[0] != "old 7"

    sql(live, place, id="old 7", action="block", wait=timedelta(seconds=1))
    sql(live, place, id=first, action="block", wait=timedelta(days=1))
    wait_for(lambda: api.feed(doctor)[0] == first)


def test_what_is_shown_is_logged_sinks_when_passed_over_and_is_credited_with_clicks(api, live, doctor):
    shown = "SELECT question_id, position, release FROM mednet.impressions WHERE request_id = :id ORDER BY 2"
    head = api.head(path("doctors", doctor, "feed"), params={"surface": "box"})
    assert head.status_code in (200, 405)  # older versions of FastAPI refuse it
    pages = [
        api.page(doctor, limit=2, record=True, surface=surface) for surface in ("box", "box", "side", "side")
    ]
    top, second = (item["id"] for item in pages[0]["items"])
    rows = wait_for(lambda: sql(live, shown, id=pages[-1]["request_id"]))
    assert [row[1:] for row in rows] == [(1, pages[0]["release"]), (2, pages[0]["release"])]
    assert api.feed(doctor)[:2] == [top, second]  # all in one visit
    earlier = "UPDATE mednet.impressions SET shown_at = shown_at - :ago WHERE request_id = :id"
    for hours, page in enumerate(reversed(pages)):
        sql(live, earlier, ago=timedelta(hours=hours), id=page["request_id"])
    assert api.feed(doctor)[0] not in (top, second) and top in api.feed(doctor)

    events = [
        {"doctor_id": doctor, "question_id": top, "kind": "answer", "request_id": pages[0]["request_id"]},
        {"doctor_id": doctor, "question_id": rows[1][0], "kind": "view"},
    ]
    api.call("POST", "events", json=events)
    found = {row["surface"]: (row["impressions"], row["views"], row["answers"]) for row in table("report")}
    assert (found["box"], found["side"]) == (("4", "1", "1"), ("4", "1", "0"))
    assert "choose from" in mednet("report", "--by", "doctor_id", code=2).stderr


def test_a_question_is_related_and_found_as_soon_as_it_is_posted(api, doctor):
    first, second = "new/1", "new 2%"
    api.call(
        "PUT", "questions", first, json={"title": "Zygomycosis after a near drowning", "topics": ["fungi"]}
    )
    api.call("PUT", "questions", second, json={"title": "Posaconazole?", "body": "He has zygomycosis."})
    assert api.ids("questions", second, "related", fresh=True)[0] == first
    assert api.call("POST", "similar", json={"text": "zygomicosis (drowned"})["items"][0]["id"] == first
    cut = api.post(path("similar"), content=b'{"text": "zygomycosis drowning \\ud83d"}', headers=JSON)
    assert cut.json()["items"][0]["id"] == first
    assert table("similar", "zygomicosis (drowned")[0]["question_id"] == first
    assert table("related", second)[0]["related_id"] == first
    assert len(api.ids("questions", first, "experts", limit=3)) == 3

    api.call("POST", "events", json=[{"doctor_id": doctor, "question_id": first, "kind": "view"}])
    assert first not in api.ids("questions", second, "related", doctor=doctor, fresh=True)
    api.call("GET", "questions", "never asked", "related", fresh=True, status=404)


@pytest.mark.parametrize(
    "text", ["BP 140/90 treat?", "warfarin (INR", "", "the", '"\\ AND ~* \0 😀', "x" * 10_000], ids=len
)
def test_any_text_can_be_typed(api, text):
    assert "items" in api.call("POST", "similar", json={"text": text})


def test_the_experts_of_an_anonymous_question_lack_its_author_among_many_and_always_the_same(
    api, live, doctor
):
    api.call("PUT", "questions", "whispered", json={"author_id": doctor, "is_anonymous": True})
    routable = sql(live, f"SELECT id FROM mednet.doctors WHERE routable AND NOT {IS_DEACTIVATED_SQL}")

    listed = [row["doctor_id"] for row in table("experts", "whispered", "--k", 10_000)]

    missing = {id for (id,) in routable} - set(listed)
    assert doctor in missing and len(missing) >= len(routable) // 10
    assert not missing & set(api.ids("questions", "whispered", "experts", limit=100))


def test_digests_never_repeat_what_was_recorded(api, live, doctor):
    def digest(*words):
        return [(row["doctor_id"], row["question_id"]) for row in table("digest", "--k", 3, *words)]

    trial, first = digest(), digest("--record")
    second = digest()

    [(served,)] = sql(live, f"SELECT count(*) FROM mednet.doctors WHERE NOT {IS_DEACTIVATED_SQL}")
    assert trial == first and len(first) == len(second) == 3 * served and not set(first) & set(second)
    assert "no doctor 'nobody'" in mednet("digest", "nobody", code=1).stderr


def test_an_erased_doctor_leaves_every_table_and_the_server(api, live, doctor):
    api.call("PUT", "doctors", doctor, "topics", "gout", json={})
    page = api.page(doctor, record=True)
    act(api, live, doctor, page["items"][0]["id"], request_id=page["request_id"])
    insert(live, "routes", [{"question_id": "old 1", "doctor_id": doctor, "expires_at": "2999-01-01Z"}])
    api.page(doctor, record=True)

    mednet("erase", doctor, "--yes")

    assert api.page(doctor, record=True)["source"] == "default"
    assert act(api, live, doctor, "old 1", request_id="late") == {"written": 0}
    assert "erased" in api.call("PUT", "doctors", doctor, json={}, status=422)["detail"]
    for name in ("doctor_topics", "impressions", "attributions", "routes", "activity"):
        assert sql(live, f"SELECT FROM mednet.{name} WHERE doctor_id = :id", id=doctor) == [], name
    assert doctor not in api.log.read_text() + api.get("/metrics").text
