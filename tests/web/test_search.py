"""Search as apps and editors meet it, by the default install, on a site that has no release yet."""

import csv
import io
import re
from datetime import UTC, datetime

import pytest
from api_faults import stopped

from mednet.store.keys import add_key
from mednet.store.servers.control import local_servers
from mednet.store.settings import Settings
from mednet.store.site import Site
from support.api import served
from support.homes import empty
from support.homes import run_in_process as mednet
from support.rows import insert, sql
from support.waiting import wait_for

AT = datetime(2026, 3, 1, tzinfo=UTC)


@pytest.fixture(scope="module")
def site(servers_home):
    with pytest.MonkeyPatch.context() as patch, Site(Settings(home=servers_home)) as site:
        patch.setenv("MEDNET_HOME", str(servers_home))
        patch.delenv("MEDNET_TEXT_ENCODER")
        empty(site)
        insert(site, "doctors", [{"id": "ann", "specialty": "Cardiology"}, {"id": "bob", "status": "banned"}])
        insert(site, "questions", [{"id": "q42", "title": "Dry eyes in Sjögren syndrome?", "created_at": AT}])
        assert "q42" in mednet("search", "sjogren").stdout  # which fetches the encoder
        yield site


@pytest.fixture(scope="module")
def api(site, tmp_path_factory):
    with served(site, tmp_path_factory.mktemp("logs") / "serve", ready=False) as api:
        yield api


def ask(api, id, title, **fields):
    api.call("PUT", "questions", id, json={"title": title, **fields})


def found(api, q, **query):
    """On a slow machine, a search may go without the last change."""
    api.ids("search", q=q, **query)
    return api.ids("search", q=q, **query)


def test_an_answer_is_found_from_when_it_is_written_until_it_is_removed(api, site):
    ask(api, "gout/1", "A flare that will not settle")
    answer = {"question_id": "gout/1", "doctor_id": "ann", "body": "<p>Try <b>anakinra</b>.</p>", "votes": -2}
    api.call("PUT", "answers", "a/1", json=answer)
    api.call("PUT", "answers", "a/1", json={"is_accepted": True})

    assert found(api, "Kineret") == ["gout/1"]
    [item] = api.call("GET", "search", q="Kineret")["items"]
    assert (item["rank"], item["answered"], item["snippet"]) == (1, True, "Try anakinra.")
    assert sql(site, "SELECT votes, is_accepted FROM mednet.answers WHERE id = 'a/1'") == [(-2, True)]
    [row] = csv.DictReader(io.StringIO(mednet("search", "Kineret", "--format", "csv").stdout))
    assert list(row) == ["question_id", "rank", "score", "title"] and row["question_id"] == "gout/1"

    api.call("DELETE", "answers", "a/1", status=204)
    assert found(api, "Kineret") == [] and found(api, "flare", answered=False) == ["gout/1"]
    api.call("POST", "events", json=[{"doctor_id": "ann", "question_id": "gout/1", "kind": "answer"}])
    assert found(api, "flare", answered=True) == ["gout/1"]
    sql(site, "UPDATE mednet.questions SET status = 'removed' WHERE id = 'gout/1'")
    assert found(api, "flare") == []


def test_a_bad_answer_or_search_names_its_field(api):
    for fields, field in [
        ({}, "question_id"),
        ({"question_id": "unknown"}, "question_id"),
        ({"question_id": "q42", "doctor_id": "unknown"}, "doctor_id"),
        ({"question_id": "q42", "votes": "many"}, "votes"),
    ]:
        assert api.call("PUT", "answers", "bad", json=fields, status=422)["field"] == field
    for query, field in [({}, "q"), ({"q": "x" * 1001}, "q"), ({"q": "x", "cursor": "2"}, "cursor")]:
        assert api.call("GET", "search", status=422, **query)["field"] == field
    assert found(api, "\0") == []


def test_pages_hold_each_question_once_and_a_doctor_misses_what_is_blocked_for_them(api, site):
    ids = {f"wart {number}" for number in range(7)}
    for id in ids:
        ask(api, id, "Plantar warts", topics=["skin"] if id < "wart 2" else [])
    insert(site, "placements", [{"question_id": "wart 0", "action": "block", "specialty": "cardiology "}])
    assert set(found(api, "plantar warts", topic="skin")) == {"wart 0", "wart 1"}

    items, cursor = [], ""
    while cursor is not None:
        page = api.call("GET", "search", q="plantar warts", limit=3, cursor=cursor)
        items, cursor = items + page["items"], page["next_cursor"]

    assert {item["id"] for item in items} == ids and [item["rank"] for item in items] == [*range(1, 8)]
    assert set(found(api, "plantar warts", doctor="ann")) == ids - {"wart 0"}
    assert found(api, "plantar warts", doctor="bob") == []
    similar = api.call("POST", "similar", json={"text": "plantar wart", "doctor": "ann"})["items"]
    assert {item["id"] for item in similar if item["is_duplicate"]} == ids - {"wart 0"}


def test_a_table_that_is_replaced_in_bulk_and_a_killed_searcher_lose_nothing(api, site):
    ask(api, "bulk", "Olecranon bursitis")
    api.call("PUT", "answers", "old", json={"question_id": "bulk", "body": "Aspirate with a zither."})
    assert found(api, "zither") == ["bulk"]

    sql(site, "TRUNCATE mednet.answers")
    assert found(api, '"zither"') == []

    for child in api.process.children():
        if "spawn_main" in " ".join(child.cmdline()):
            child.kill()
    assert found(api, "olecranon") == ["bulk"]


def test_without_postgres_it_still_searches_but_never_quotes_what_it_saw_deleted(api, site):
    for id in "kept", "gone":
        ask(api, id, "Chilblains")
        api.call("PUT", "answers", id, json={"question_id": id, "body": "Nifedipine helps."})
    assert set(found(api, "chilblains")) == {"kept", "gone"}
    wait_for(lambda: mednet("sync") and api.ids("search", q="chilblains"))
    helpers = api.process.children()
    for helper in helpers:
        helper.suspend()
    try:
        api.call("DELETE", "answers", "gone", status=204)
        with stopped(local_servers(site)["postgres"].process()):
            for helper in helpers:
                helper.resume()
            items = api.call("GET", "search", q="chilblains")["items"]
    finally:
        for helper in helpers:
            helper.resume()
    assert "gone" not in [item["id"] for item in items if "Nifedipine" in item["snippet"]]
    assert "kept" in [item["id"] for item in items]


def test_the_console_searches_so_too_and_also_by_id_and_among_the_hidden(api, site):
    def listed(words):
        page = api.get("/questions", params={"q": words}).raise_for_status().text
        return re.findall(r'href="/question\?id=([^"]+)"', page.partition('id="placed"')[0])

    ask(api, "draft", "When is ECMO worth it in ARDS?", status="draft")
    api.post("/sign-in", data={"key": add_key(site, "editor", "editor")})

    assert found(api, "ARDS ECMO") == []
    assert [listed(words)[0] for words in ("ARDS ECMO", "sjogren", "Q42")] == ["draft", "q42", "q42"]


def test_the_manuals_examples_hold_with_the_default_encoder(api):
    # tests/docs/test_tasks.py runs them as they are written, by words alone.
    ask(api, "hf-1", "Furosemide in heart failure?")

    assert found(api, "Lasix HF")[0] == "hf-1"
    best = api.call("POST", "similar", json={"text": "Lasix in heart failure?"})["items"][0]
    assert (best["id"], best["is_duplicate"]) == ("hf-1", True)
    assert "by words and meaning" in mednet("status", code=None).stdout
