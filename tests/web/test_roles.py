"""Who may do what. The routes are read from the app, so a new one fails until it has its line here."""

import re
from datetime import UTC, datetime, timedelta

import pytest
from fastapi import routing
from starlette.routing import Mount
from starlette.testclient import TestClient

from mednet.serving.online import dispatcher
from mednet.serving.online.service import Service
from mednet.store import keys
from mednet.web.app import create_app
from support.rows import insert, sql
from support.waiting import wait_for

ROLES = ("app", "analyst", "editor", "admin")
WITHOUT_A_ROLE = ("no key", "revoked", "expired")
WHO_MAY = {
    (*ROLES, *WITHOUT_A_ROLE): """
        GET HEAD /livez
        GET HEAD /readyz
        GET HEAD /metrics
        GET HEAD /openapi.json
        GET /docs
        GET /docs/oauth2-redirect
        GET /static-offline-docs
        GET POST /sign-in
        GET /sign-on
        GET /sign-on/callback""",
    ("analyst", "editor", "admin"): """
        GET /
        GET /questions
        GET /models
        GET /atlas
        POST /sign-out""",
    ("editor", "admin"): """
        GET /question
        POST /question/ask
        POST /question/withdraw
        POST /question/place
        POST /question/lift
        GET /doctors
        GET /doctor
        GET /synonyms
        POST /synonyms/add
        POST /synonyms/remove
        POST /models/refresh
        POST /models/rollback
        POST /models/experiment/start
        POST /models/experiment/end
        GET /atlas/whole
        POST /atlas/make
        GET /edit
        GET /edits""",
    ("app", "admin"): """
        PUT /v1/doctors/{id}
        GET /v1/doctors/{id}/feed
        GET /v1/doctors/{id}/topics
        PUT DELETE /v1/doctors/{id}/topics/{topic}
        PUT /v1/doctors/{id}/publications
        GET /v1/doctors/{id}/requests
        GET /v1/doctors/{id}/updates
        PUT /v1/questions/{id}
        GET /v1/questions/{id}/related
        GET /v1/questions/{id}/experts
        GET POST /v1/questions/{id}/routes
        DELETE /v1/questions/{id}/routes/{doctor_id}
        PUT DELETE /v1/answers/{id}
        GET /v1/search
        POST /v1/similar
        POST /v1/experts
        POST DELETE /v1/events
        GET /v1/notifications
        POST /v1/digests""",
    ("admin",): """
        GET /v1/doctors/{id}/export
        POST /v1/doctors/{id}/merge
        DELETE /v1/doctors/{id}
        GET /v1/audit""",
}
ALLOWED = {
    (method, line.split()[-1]): set(callers)
    for callers, lines in WHO_MAY.items()
    for line in lines.strip().splitlines()
    for method in line.split()[:-1]
}


def routes_of(app):
    flattened = getattr(routing, "iter_route_contexts", iter)  # older versions of FastAPI keep a flat list
    return {
        (method, route.path)
        for route in flattened(app.routes)
        for method in (["GET"] if isinstance(getattr(route, "route", route), Mount) else route.methods)
    }


@pytest.fixture
def app(site, monkeypatch):
    """Without a ranker or jobs, so whoever is let in can do little."""
    monkeypatch.setattr(keys, "TRUSTED_SECONDS", 0)
    monkeypatch.setattr(dispatcher, "PATIENT_SECONDS", 0)
    app = create_app(Service(site), run_command=lambda words: None)
    yield app
    app.state.console.site.close()


def caller(app, key):
    """Sends its key, and the cookie and the form's token that the key got it."""
    client = TestClient(app, "http://localhost", follow_redirects=False)
    client.form = {}
    if key:
        client.headers["Authorization"] = f"Bearer {key}"
        client.post("/sign-in", data={"key": key})
        client.form = dict(re.findall(r'name="(token)" value="(\w+)"', client.get("/atlas").text))
    return client


def outcome(client, method, path):
    reply = client.request(method, re.sub(r"{\w+}", "nobody", path), data=client.form)
    if path == "/sign-in":  # it refuses the empty key, not the caller
        return "let in" if "<form" in reply.text else reply.status_code
    if reply.status_code == 401 or reply.headers.get("location", "").startswith("/sign-in"):
        return "let in" if "set-cookie" in reply.headers else "asked who they are"  # the first has signed out
    assert reply.status_code != 405
    return "forbidden" if reply.status_code == 403 else "let in"


def expected(name, method, path):
    if name in ALLOWED[method, path]:
        return "let in"
    has_no_session = name == "app" and not path.startswith("/v1")
    return "asked who they are" if name in WITHOUT_A_ROLE or has_no_session else "forbidden"


def test_every_route_lets_in_exactly_those_whom_the_table_names(app, site):
    assert routes_of(app) == set(ALLOWED)
    insert(site, "doctors", [{"id": "d"}])
    insert(site, "questions", [{"id": "q", "created_at": datetime.now(UTC)}])
    made = {role: keys.add_key(site, role, role) for role in ROLES}
    made |= {name: keys.add_key(site, name, "admin") for name in ("revoked", "expired")}
    callers = {name: caller(app, made.get(name)) for name in (*ROLES, *WITHOUT_A_ROLE)}
    assert callers["revoked"].form and callers["expired"].form  # they had sessions
    sql(site, "UPDATE mednet.api_keys SET expires_at = now() WHERE name = 'expired'")
    keys.revoke_key(site, "revoked")
    routes = sorted(ALLOWED, key=lambda route: (route[1] == "/sign-out", route))

    found = {(name, *route): outcome(client, *route) for route in routes for name, client in callers.items()}

    assert found == {case: expected(*case) for case in found}
    editors = {name for (name,) in sql(site, "SELECT editor FROM mednet.edits WHERE source = 'console'")}
    assert {"editor"} <= editors <= {"editor", "admin"}  # the admin's job may find the editor's under way


def test_a_session_opens_no_route_of_the_api_and_a_bearers_key_no_page(app, site):
    key = keys.add_key(site, "admin", "admin")
    by_session, by_key = caller(app, key), caller(app, key)
    del by_session.headers["Authorization"]
    by_key.cookies.clear()

    for (method, path), callers in ALLOWED.items():
        if "no key" not in callers:
            client = by_session if path.startswith("/v1") else by_key
            assert outcome(client, method, path) == "asked who they are", path


def test_no_page_that_an_analyst_may_open_names_a_closed_question(app, site):
    at, ids = datetime.now(UTC) - timedelta(days=1), [f"hushed-{number}" for number in range(30)]
    insert(site, "doctors", [{"id": f"d{number}"} for number in range(30)])
    insert(site, "doctor_groups", [{"doctor_id": f"d{number}", "name": "board"} for number in range(30)])
    closed = {"title": "A hushed case", "audience": "board", "created_at": at}
    insert(site, "questions", [closed | {"id": id} for id in ids])
    pairs = [{"doctor_id": f"d{number}", "question_id": id} for number in range(30) for id in ids[:2]]
    insert(site, "impressions", [pair | {"shown_at": at, "surface": "home", "position": 1} for pair in pairs])
    insert(site, "activity", [pair | {"kind": "view", "occurred_at": at} for pair in pairs])
    insert(site, "placements", [{"question_id": ids[0], "action": "block"}])
    insert(site, "runs", [{"job": "check", "outcome": "failed", "message": f"{ids[0]} differs"}])
    analyst, editor = (caller(app, keys.add_key(site, role, role)) for role in ("analyst", "editor"))
    paths = [path for (method, path), callers in ALLOWED.items() if method == "GET" and "analyst" in callers]

    def text_of(client, path):
        text = client.get(path, params={"id": ids[0]}).text
        return "being counted" not in text and (text or "nothing")

    assert "A hushed case" in text_of(editor, "/question") and ids[0] in text_of(editor, "/models")
    assert [path for path in paths if "hushed" in wait_for(lambda path=path: text_of(analyst, path))] == []
    assert "hushed-" not in analyst.get("/questions", params={"q": "case"}).text
