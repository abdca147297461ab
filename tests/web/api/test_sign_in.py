"""The console's sessions and forms, on a site with a model. tests/web/test_roles.py says who may do what."""

import re
from contextlib import contextmanager
from uuid import uuid4

import httpx
import pytest

from mednet.store.keys import add_key, revoke_key
from mednet.web.console import ROUTERS
from support.rows import sql
from support.waiting import wait_for

ROUTES = {(method, route.path) for router in ROUTERS for route in router.routes for method in route.methods}
PUBLIC = {("GET", "/sign-in"), ("POST", "/sign-in"), ("GET", "/sign-on"), ("GET", "/sign-on/callback")}
AGGREGATES = {("GET", path) for path in ("/", "/questions", "/models", "/atlas")}
FOR_EDITORS = ROUTES - PUBLIC - AGGREGATES - {("POST", "/sign-out")}
CHANGES = sorted(route for route in ROUTES - PUBLIC if route[0] == "POST")
QUERY = {"id": "q1", "doctor": "d1", "release": 1}


@contextmanager
def visitor(api, site=None, role=None):
    with httpx.Client(base_url=api.base_url, timeout=120, trust_env=False) as client:
        if role:
            client.name = f"{role} {uuid4().hex}"
            client.key = add_key(site, client.name, role)
            if client.post("/sign-in", data={"key": client.key}).is_redirect:
                client.token = re.search(r'name="token" value="(\w+)"', client.get("/atlas").text)[1]
        yield client


@pytest.fixture
def unchanged(live):
    state = """
        SELECT (SELECT count(*) FROM mednet.edits WHERE source = 'console'),
               (SELECT count(*) FROM mednet.placements)"""
    before = sql(live, state)
    yield
    assert sql(live, state) == before


def test_a_keys_last_use_counts_the_api_and_the_console(api, live):
    used = "SELECT max(last_used_at) FROM mednet.api_keys WHERE name = :name"
    api.get("/v1/nothing", headers={"Authorization": f"Bearer {add_key(live, 'used once', 'app')}"})
    with visitor(api, live, "analyst") as analyst:
        [(signed_in_at,)] = sql(live, "SELECT now()")
        analyst.get("/atlas")

    wait_for(lambda: sql(live, used, name="used once")[0][0])
    wait_for(lambda: (sql(live, used, name=analyst.name)[0][0] or signed_in_at) > signed_in_at)


def test_an_analyst_sees_no_doctor_or_small_group(api, live):
    doctors = sql(live, "SELECT id, name FROM mednet.doctors WHERE id ~ '^d[0-9]+$' AND name LIKE '% %'")
    for surface, crowd in ("a crowd's", doctors[:30]), ("of nine", doctors[:9]):
        for id, _ in crowd:
            api.page(id, record=True, surface=surface)
    failure = (
        f"INSERT INTO mednet.runs (job, outcome, message) VALUES ('check', 'failed', '{doctors[0][0]} !')"
    )
    sql(live, failure)

    with visitor(api, live, "analyst") as analyst, visitor(api, live, "editor") as editor:
        wait_for(lambda: "of nine" in editor.get("/").text)
        pages = {path: analyst.get(path, params={"q": "a"}).raise_for_status().text for _, path in AGGREGATES}
        assert all(f"{doctors[0][0]} !" in editor.get(path).text for path in ("/", "/models"))
    sql(live, "DELETE FROM mednet.runs WHERE job = 'check'")

    text = "".join(re.sub(r"<style>.*</style>", "", page, flags=re.S) for page in pages.values())
    assert "a crowd&#39;s" in pages["/"] and "of nine" not in text
    assert not [name for id, name in doctors if name in text or re.search(rf"\b{id}\b", text)]
    assert not [path for _, path in FOR_EDITORS if f'"{path}"' in text or f'"{path}?' in text]


def test_no_change_is_made_for_another_site_or_another_session(api, live, unchanged):
    with visitor(api, live, "editor") as editor, visitor(api, live, "editor") as other:
        forgeries = [
            ({}, {}),
            ({"token": other.token}, {}),
            ({"token": "é"}, {}),
            ({"token": editor.token}, {"Sec-Fetch-Site": "same-site"}),
            ({"token": editor.token}, {"Origin": "http://elsewhere.invalid"}),
        ]
        for _, path in CHANGES:
            for form, headers in forgeries:
                reply = editor.post(path, params=QUERY, data=form | {"action": "pin"}, headers=headers)
                assert reply.status_code == 403, (path, form, headers)
        planted = other.post("/sign-in", data={"key": editor.key}, headers={"Sec-Fetch-Site": "cross-site"})
        assert planted.status_code == 403


def test_bad_input_gets_a_page_that_names_it(api, live, unchanged):
    trial = {"model": "newest", "percent": 50, "hours": 1, "method": "arms"}
    with visitor(api, live, "editor") as editor:
        for path, status, said in [
            ("/question?id=nothing", 404, "no such question"),
            ("/doctor?id=%00", 422, "NUL"),
            ("/questions?page=x", 422, "Page: "),
            ("/edit?id=99999999999", 422, "Id: "),
        ]:
            reply = editor.get(path)
            assert (reply.status_code, said in reply.text, "<h1>" in reply.text) == (status, True, True), path
        for path, form, said in [
            ("/question/place?id=q1", {"action": "pin", "until_day": "soon"}, "Until day: "),
            ("/question/place?id=nothing", {"action": "pin"}, "no such question"),
            ("/question/lift?id=q1&digest=0", {"back": "//elsewhere.invalid"}, "has been lifted"),
            ("/synonyms/add", {"term": "語" * 5000, "means": "語" * 5000}, "at most 200"),
            ("/models/experiment/start", trial | {"model": "os:getcwd"}, "Choose a model"),
            ("/models/experiment/start", trial | {"percent": 100}, "share"),
            ("/models/experiment/end?id=77&how=promote", {}, "not running"),
        ]:
            reply = editor.post(path, data={"token": editor.token, "back": "/edits"} | form)
            assert len(reply.headers["set-cookie"]) < 4096 and reply.headers["location"] in ("/edits", "/")
            assert said in editor.get(reply.headers["location"]).text, path


def test_a_session_ends_with_signing_out_with_its_key_and_with_time(api, live):
    with visitor(api, live, "editor") as editor:
        for then, led_to in (
            ("/models?x=1", "/models?x=1"),
            ("//elsewhere.invalid", "/"),
            ("/\\elsewhere", "/"),
        ):
            reply = editor.post("/sign-in", params={"then": then}, data={"key": f" {editor.key}\n"})
            assert reply.headers["location"] == led_to and "HttpOnly" in reply.headers["set-cookie"]
        sql(live, "UPDATE mednet.sessions SET expires_at = now()")
        assert editor.get("/").is_redirect
    with visitor(api, live, "editor") as editor:
        revoke_key(live, editor.name)
        assert (
            editor.get("/").is_redirect
            and editor.post("/sign-in", data={"key": editor.key}).status_code == 401
        )
    with visitor(api, live, "analyst") as analyst:
        stolen = dict(analyst.cookies)
        analyst.post("/sign-out", data={"token": analyst.token})
        analyst.cookies = stolen
        assert stolen and analyst.get("/").is_redirect


def test_no_page_tells_who_asked_anonymously(api, live, doctor):
    api.call("PUT", "doctors", doctor, json={"name": "Shy Author"})
    asked = {"title": "An awkward case", "author_id": doctor, "is_anonymous": True}
    api.call("PUT", "questions", "awkward", json=asked)
    sql(live, "INSERT INTO mednet.placements VALUES ('awkward', 'pin', NULL, '-infinity', 'infinity')")
    assert api.feed("d1", fresh=True)[0] == "awkward"

    with visitor(api, live, "editor") as editor:
        page = editor.get("/question", params={"id": "awkward"}).text
        assert "anonymously" in page and "Shy Author" not in page.partition('id="asked"')[0]
        replies = [
            editor.post("/question/ask", params={"id": "awkward", "doctor": id}, data={"token": editor.token})
            for id in (doctor, "nobody")
        ]
        assert replies[0].headers["set-cookie"] == replies[1].headers["set-cookie"]
        assert "ask one of the experts on its page" in editor.get("/").text
        assert "Shy Author" not in editor.get("/question", params={"id": "awkward", "who": "shy"}).text
        for id in "d1", doctor:
            assert "An awkward case" not in editor.get("/doctor", params={"id": id}).raise_for_status().text
    sql(live, "DELETE FROM mednet.questions WHERE id = 'awkward'")
