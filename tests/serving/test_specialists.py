"""Specialists without a history are asked, and get their field in their lists, on every path."""

from datetime import timedelta

import psycopg
import pytest

from mednet.serving import publisher as rounds
from mednet.serving.knowledge import offers
from mednet.serving.publisher import Publisher
from mednet.store.snapshots import catch_up
from mednet.store.sync import sync_site
from support.api import served
from support.faculty import COLIC, NOW, STONES, invite, publish
from support.rows import insert, sql
from support.sites import load_tiny, newest_event
from support.waiting import wait_for


@pytest.fixture
def site(site, monkeypatch):
    load_tiny(site)
    invite(site)
    for name, value in {
        "MODEL": "support.sites:Moody",
        "VIEW_LIST_SIZE": 4,
        "OPEN_REQUESTS_CAP": 100,
    }.items():
        monkeypatch.setenv(f"MEDNET_{name}", str(value))
    site.settings.view_list_size, site.settings.open_requests_cap = 4, 100
    monkeypatch.setattr(rounds, "SPACING", dict.fromkeys(rounds.SPACING, 0))
    return site


def ask(site, id, title=COLIC):
    insert(site, "questions", [{"id": id, "title": title, "created_at": newest_event(site) or NOW}])


def requests(site, question):
    """The open ones, as the graph has them."""
    query = "MATCH (:Question {id: $id})-[r:ROUTED_TO]->(d) RETURN d.id, r ORDER BY r.rank"
    return {doctor: dict(route) for doctor, route in site.graph.read(query, id=question)}


def by_knowledge(site, question):
    return [doctor for doctor, route in requests(site, question).items() if route.get("by_knowledge")]


def stored_list(site, doctor):
    query = """MATCH (:Doctor {id: $id})-[r:RECOMMENDED {task: 'view'}]->(q)
               RETURN q.id, r.reason, r.reason_id ORDER BY r.rank"""
    return [tuple(row) for row in site.graph.read(query, id=doctor)]


def drain(publisher):
    while publisher.round():
        pass


def test_one_request_goes_to_the_best_qualified_who_has_room_and_invited_experts_come_first(site, mednet):
    insert(site, "doctors", [{"id": "emeritus", "is_expert": True}, {"id": "third"}])
    sql(site, "UPDATE mednet.doctors SET is_expert = true WHERE id = 'dr-skin'")
    publish(site, "emeritus", "stones", "old", years=30)
    publish(site, "third", "stones", "older", years=10)
    ask(site, "first")
    ask(site, "unknown", "Frostbite of the earlobes?")
    mednet("refresh")

    first, *others = requests(site, "first").values()
    assert by_knowledge(site, "first") == ["emeritus"] and len(others) == 2
    assert (first["rank"], first["reason"], first["reason_id"]) == (1, "wrote", "old")
    assert "score" not in first and all("score" in each for each in others)
    assert by_knowledge(site, "unknown") == [] and len(requests(site, "unknown")) == 3

    sql(site, "DELETE FROM mednet.routes WHERE NOT by_knowledge")
    site.settings.open_requests_cap, site.settings.route_days = 1, 0.01
    publisher = Publisher(site, catch_up(site))
    ask(site, "second")
    drain(publisher)
    assert by_knowledge(site, "second") == ["dr-stones"] and by_knowledge(site, "first") == ["emeritus"]

    sql(site, "DELETE FROM mednet.routes WHERE NOT by_knowledge")
    declined = {"doctor_id": "dr-stones", "question_id": "second", "kind": "dismiss", "occurred_at": NOW}
    insert(site, "activity", [declined])
    drain(publisher)
    assert by_knowledge(site, "second") == ["third"]
    loads = "SELECT count(*) FROM mednet.routes WHERE outcome IS NULL GROUP BY doctor_id"
    assert set(sql(site, loads)) == {(1,)}


def test_a_question_that_comes_during_a_search_keeps_its_place_and_a_failed_search_is_repeated(
    site, mednet, monkeypatch
):
    mednet("refresh")
    publisher, find = Publisher(site, catch_up(site)), offers.OfferMaker.offers

    def failing_once(*given):
        monkeypatch.setattr(offers.OfferMaker, "offers", interrupted_once)
        raise psycopg.OperationalError

    def interrupted_once(*given):
        monkeypatch.setattr(offers.OfferMaker, "offers", find)
        ask(site, "meanwhile", "Apixaban in pulmonary embolism?")
        wait_for(lambda: publisher.follower.recommender.knows("question", "meanwhile"))
        return find(*given)

    drain(publisher)
    monkeypatch.setattr(offers.OfferMaker, "offers", failing_once)
    ask(site, "colic")
    with pytest.raises(psycopg.OperationalError):
        drain(publisher)
    drain(publisher)

    assert (by_knowledge(site, "colic"), by_knowledge(site, "meanwhile")) == (["dr-stones"], ["dr-clots"])


def test_the_next_is_asked_when_a_request_is_closed_and_an_invited_expert_keeps_a_place(site, mednet):
    mednet("refresh")
    insert(site, "doctors", [{"id": "second"}])
    publish(site, "second", "stones", "old", years=20)
    sql(site, "UPDATE mednet.doctors SET routable = id IN ('dr-stones', 'second', 'dr-clots')")
    sql(site, "UPDATE mednet.doctors SET is_expert = id = 'dr-clots'")
    sql(site, "DELETE FROM mednet.routes")
    site.settings.open_requests_cap, site.settings.experts_per_question = 1, 1
    sql(site, "UPDATE mednet.questions SET status = 'closed'")
    publisher = Publisher(site, catch_up(site))
    ask(site, "colic")
    drain(publisher)
    assert by_knowledge(site, "colic") == ["dr-stones"]

    sql(site, "UPDATE mednet.doctors SET routable = false WHERE id = 'dr-stones'")
    drain(publisher)
    assert by_knowledge(site, "colic") == ["second"]

    for id, title in ("ears", "Frostbite of the earlobes?"), ("clot", "Apixaban in pulmonary embolism?"):
        ask(site, id, title)
        drain(publisher)
    assert (requests(site, "ears"), by_knowledge(site, "clot")) == ({}, ["dr-clots"])


def test_a_burst_is_routed_in_batches_from_the_newest_and_a_broken_search_stops_no_route(
    site, mednet, monkeypatch, caplog
):
    mednet("refresh")
    publisher = Publisher(site, catch_up(site))
    drain(publisher)
    monkeypatch.setattr(offers, "BATCH_SECONDS", 0)
    for id in "abc":
        ask(site, id)
    drain(publisher)
    asked = "SELECT question_id FROM mednet.routes WHERE by_knowledge AND doctor_id = 'dr-stones' ORDER BY id"
    assert sql(site, asked) == [("c",), ("b",), ("a",)]

    monkeypatch.setattr(offers.ExpertFinder, "for_question", lambda *_: 1 / 0)
    ask(site, "d")
    drain(publisher)
    assert len(requests(site, "d")) == 3 and "Cannot find specialists" in caplog.text


def test_a_follower_starts_on_a_site_whose_questions_are_gone(site, mednet):
    mednet("refresh")
    sql(site, "TRUNCATE mednet.questions CASCADE")
    publisher = Publisher(site, catch_up(site))
    drain(publisher)
    ask(site, "colic")
    drain(publisher)
    assert by_knowledge(site, "colic") == ["dr-stones"]


def test_stored_lists_and_digests_name_a_newcomers_paper_until_it_is_retracted(site, mednet):
    insert(site, "doctors", [{"id": "ann", "about": "I see many patients with ureteric colic."}])
    ask(site, "colic")
    mednet("refresh")

    assert stored_list(site, "dr-stones")[0] == ("colic", "wrote", "stones")
    assert stored_list(site, "ann")[0] == ("colic", "about", None)
    assert {reason for _, reason, _ in stored_list(site, "dr-skin")}.isdisjoint({"wrote", "about"})
    for command in ["recommend"], ["digest", "--unanswered"]:
        assert (
            f"Shares words with your paper “{STONES}”"
            in mednet(*command, "dr-stones", "--format", "csv").stdout
        )

    sql(site, "UPDATE mednet.publications SET is_retracted = true WHERE id = 'stones'")
    sync_site(site)
    assert "stones" not in {id for *_, id in stored_list(site, "dr-stones")}
    assert "wrote" not in {route["reason"] for route in requests(site, "colic").values()}


def test_over_http_a_new_doctors_papers_count_from_the_next_request(site, mednet, tmp_path):
    ask(site, "gout", "Colchicine for a gout flare?")
    mednet("refresh", "--model", "popularity", "--force")
    paper = {"id": "pmid:1", "title": "Low-dose colchicine in <gout> flares", "published_at": "2019"}
    with served(site, tmp_path / "log") as api:
        api.call(
            "PUT", "doctors", "new", json={"name": "Dr New", "orcid": "0000000218250097", "is_expert": "yes"}
        )
        api.call("PUT", "doctors", "new", "publications", json=[paper])

        first = api.page("new", fresh=True)["items"][0]
        assert (first["id"], first["reason"], first["reason_id"]) == ("gout", "wrote", "pmid:1")
        assert first["reason_text"] == f"Shares words with your paper “{paper['title']}”"
        [expert] = api.call("GET", "questions", "gout", "experts", by="knowledge")["items"]
        assert (expert["id"], expert["rank"], expert["name"], expert["reason_id"]) == (
            "new",
            1,
            "Dr New",
            "pmid:1",
        )
        [expert] = api.call("POST", "experts", json={"text": COLIC, "limit": 1})["items"]
        assert (expert["id"], expert["reason_text"]) == ("dr-stones", f"Wrote “{STONES}”")

        assert "wrote" not in {item["reason"] for item in api.page("dr-skin")["items"]}
        at, read = newest_event(site), [f"read-{number}" for number in range(20)]
        insert(site, "questions", [{"id": id, "created_at": at - timedelta(days=1)} for id in read])
        views = [{"doctor_id": "new", "question_id": id, "kind": "view", "occurred_at": at} for id in read]
        insert(site, "activity", views)
        assert "wrote" not in {item["reason"] for item in api.page("new", fresh=True)["items"]}

        api.call("PUT", "doctors", "new", "publications", json=[])
        assert api.ids("questions", "gout", "experts", by="knowledge") == []
        api.call("GET", "questions", "none", "experts", by="knowledge", status=404)
        api.call("PUT", "doctors", "nobody", "publications", json=[paper], status=404)
        assert api.call("GET", "questions", "gout", "experts", by="luck", status=422)["field"] == "by"
        assert api.call("PUT", "doctors", "new", json={"orcid": "12"}, status=422)["field"] == "orcid"
