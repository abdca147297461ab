"""What an app sends is read as a file is, and stored once or not at all. None of it needs a model."""

import asyncio
import unicodedata
from datetime import UTC, datetime

import httpx
import pytest
from starlette.testclient import TestClient

from mednet.serving.impressions import Impression
from mednet.serving.online import service as serving
from mednet.serving.online.writes import record_events
from mednet.store import keys
from mednet.web import server
from mednet.web.api import middleware
from mednet.web.app import create_app
from support.rows import insert, sql
from support.waiting import wait_for

AT = datetime(2026, 3, 1, 9, tzinfo=UTC)
COMPOSED = "Ménière"
DECOMPOSED = unicodedata.normalize("NFD", COMPOSED)
WAITING = "SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock'"
IN_TRANSACTION = (
    "SELECT count(*) FROM pg_stat_activity WHERE xact_start < now() AND application_name = 'mednet'"
)


@pytest.fixture
def api(site, monkeypatch):
    monkeypatch.setattr(keys, "TRUSTED_SECONDS", 0)
    insert(site, "doctors", [{"id": "71", "joined_at": AT}])
    insert(site, "questions", [{"id": id, "created_at": AT} for id in ("305", "306")])
    headers = {"Authorization": f"Bearer {keys.add_key(site, 'app', 'app')}"}
    return TestClient(create_app(serving.Service(site), None), "http://localhost/v1/", headers=headers)


def event(**fields):
    return {"doctor_id": "71", "question_id": "305", "kind": "view"} | fields


def test_a_client_that_sends_every_described_default_changes_nothing(api, site):
    sql(site, "UPDATE mednet.questions SET is_anonymous = true, status = 'removed'")
    sql(site, "UPDATE mednet.doctors SET routable = false, status = 'deactivated'")
    shapes = api.get("http://localhost/openapi.json").json()["components"]["schemas"]

    for shape, path in ("Question", "questions/305"), ("Doctor", "doctors/71"):
        fields = shapes[shape]["properties"]
        defaults = {name: field["default"] for name, field in fields.items() if "default" in field}
        api.put(path, json=defaults).raise_for_status()
        api.put(path, json={"status": None}).raise_for_status()

    assert sql(site, "SELECT DISTINCT is_anonymous, status FROM mednet.questions") == [(True, "removed")]
    assert sql(site, "SELECT routable, status FROM mednet.doctors") == [(False, "deactivated")]


def test_ids_times_flags_and_choices_mean_what_they_mean_in_a_file(api, site):
    times = {
        "20250704": datetime(2025, 7, 4, tzinfo=UTC),
        "2025-07-04 17:41:00+01": datetime(2025, 7, 4, 16, 41, tzinfo=UTC),
        "2025-07-04 17:42:00 UTC": datetime(2025, 7, 4, 17, 42, tzinfo=UTC),
        1751650980: datetime(2025, 7, 4, 17, 43, tzinfo=UTC),
    }
    events = [{"doctor_id": 71, "question_id": " 305", "kind": "View", "occurred_at": each} for each in times]
    question = b'{"title": " Itching \\ud83d", "is_anonymous": "Y", "status": "CLOSED", "author_id": 71.0}'

    assert api.post("events", json=events).json() == {"written": 4}
    api.put(
        "questions/306", content=question, headers={"Content-Type": "application/json"}
    ).raise_for_status()

    assert set(sql(site, "TABLE mednet.activity")) == {("71", "305", "view", at) for at in times.values()}
    stored = "SELECT title, is_anonymous, status, author_id FROM mednet.questions WHERE id = '306'"
    assert sql(site, stored) == [("Itching", True, "closed", "71")]
    for field, value in ("occurred_at", "01/02/2025"), ("doctor_id", 2.0**60), ("doctor_id", True):
        assert api.post("events", json=[event(**{field: value})]).json()["field"] == f"0.{field}"


def test_a_time_that_was_left_unset_keeps_the_stored_one(api, site):
    api.put("questions/305", json={"created_at": "0001-01-01T00:00:00Z"}).raise_for_status()
    api.put("doctors/71", json={"joined_at": "0001-01-01T00:00:00Z"}).raise_for_status()
    assert sql(site, "SELECT DISTINCT created_at, joined_at FROM mednet.questions, mednet.doctors") == [
        (AT, AT)
    ]

    api.put("doctors/71", json={"joined_at": None}).raise_for_status()
    assert sql(site, "SELECT joined_at FROM mednet.doctors") == [(None,)]


def test_topics_that_look_alike_are_one_and_what_sql_spelt_otherwise_is_still_reached(api, site):
    api.put("questions/305", json={"topics": [DECOMPOSED, f" {COMPOSED}"]}).raise_for_status()
    assert api.put(f"doctors/71/topics/{DECOMPOSED}", json={"stance": "mute"}).json()["topic"] == COMPOSED
    assert sql(site, "SELECT topic FROM mednet.question_topics JOIN mednet.doctor_topics USING (topic)") == [
        (COMPOSED,)
    ]

    insert(site, "doctors", [{"id": "padded  "}])
    insert(site, "question_topics", [{"question_id": "306", "topic": DECOMPOSED}])
    api.put(f"doctors/padded%20%20/topics/{DECOMPOSED}", json={"stance": "mute"}).raise_for_status()
    theirs = "SELECT topic FROM mednet.doctor_topics WHERE doctor_id = 'padded  '"
    assert set(sql(site, theirs)) == {(COMPOSED,), (DECOMPOSED,)}
    api.delete(f"doctors/padded%20%20/topics/{DECOMPOSED}").raise_for_status()
    assert sql(site, theirs) == []


def test_a_batch_names_every_bad_event_and_can_store_the_good_ones(api, site):
    batch = [event(), event(question_id="late"), event(question_id="306"), event(kind="click"), "nonsense"]

    whole = api.post("events", json=batch)
    assert whole.status_code == 422 and sql(site, "TABLE mednet.activity") == []
    partial = api.post("events?partial=true", json=batch).json()

    assert partial == {"written": 2, "refused": whole.json()["refused"]}
    assert [fault["field"] for fault in partial["refused"]] == ["1.question_id", "3.kind", "4"]
    assert sql(site, "SELECT question_id FROM mednet.activity ORDER BY 1") == [("305",), ("306",)]


def test_an_unknown_parameter_is_refused_with_the_one_that_was_meant(api):
    for query, advice in ("offset=1", "`cursor`"), ("topics=gout", "`topic`"), ("zzz", "it takes task, "):
        refusal = api.get(f"doctors/71/feed?{query}")
        assert refusal.status_code == 422 and advice in refusal.json()["detail"]
        assert refusal.json()["field"] == query.partition("=")[0]


def test_a_write_that_got_503_never_lands_later(api, site, monkeypatch):
    monkeypatch.setattr(serving, "WRITE_SECONDS", 0.2)
    with site.connect() as slow:
        slow.execute("LOCK mednet.questions, mednet.activity")
        assert api.put("questions/305", json={"status": "closed"}).status_code == 503
        assert api.post("events", json=[event()]).status_code == 503

    wait_for(lambda: sql(site, IN_TRANSACTION) == [(0,)])
    assert sql(site, "SELECT DISTINCT status FROM mednet.questions") == [("published",)]
    assert sql(site, "TABLE mednet.activity") == []


def test_a_repeat_waits_for_a_commit_that_is_still_landing(api, site):
    async def scenario():
        service = api.app.state.service
        with site.engine.begin() as landing:
            record_events(landing, {0: event()}, {}, partial=False)
            repeat = asyncio.create_task(service.write(record_events, {0: event()}, {}, False))
            await asyncio.to_thread(wait_for, lambda: repeat.done() or sql(site, WAITING) == [(1,)])
        return await repeat

    assert asyncio.run(scenario()) == (0, []) and len(sql(site, "TABLE mednet.activity")) == 1


def test_impressions_outlast_an_unexpected_error_and_a_bad_one_costs_only_itself(api, site, caplog):
    log = api.app.state.service.impressions
    shown = [
        Impression("71", "305", AT.isoformat(), "feed", n, f"page {n}", 1, None, "view", 0) for n in range(9)
    ]
    sql(
        site,
        "ALTER TABLE mednet.impressions ADD CHECK (position <> 4), ADD CHECK (current_setting('x.y') = '')",
    )

    log.add(shown)
    assert asyncio.run(log.write_some()) == 0 and "wait in memory" in caplog.text
    sql(site, "ALTER TABLE mednet.impressions DROP CONSTRAINT impressions_check")
    asyncio.run(log.write_some())
    log.add(shown[:1])  # as after a commit that was in doubt
    asyncio.run(log.write_some())

    positions = sql(site, "SELECT position FROM mednet.impressions ORDER BY 1")
    assert positions == [(n,) for n in range(9) if n != 4] and (log.lost, len(log.waiting)) == (1, 0)


def test_stalled_uploads_take_no_place_and_are_ended(api, monkeypatch):
    monkeypatch.setattr(middleware, "MOST_AT_ONCE", 1)

    async def scenario():
        has_begun = asyncio.Event()

        async def stalling():
            yield b"["
            has_begun.set()
            await asyncio.Event().wait()

        like_api = {"base_url": str(api.base_url), "headers": dict(api.headers)}
        async with httpx.AsyncClient(transport=httpx.ASGITransport(api.app), **like_api) as app:
            upload = asyncio.create_task(app.post("events", content=stalling()))
            await has_begun.wait()
            beside = await app.get("doctors/71/topics")
            upload.cancel()
            monkeypatch.setattr(middleware, "UPLOAD_SECONDS", 0.01)
            return beside.status_code, (await app.post("events", content=stalling())).status_code

    assert asyncio.run(scenario()) == (200, 408)


def test_a_load_balancer_that_keeps_a_connection_for_ten_minutes_closes_it_first():
    assert server._server(lambda: None).config.timeout_keep_alive > 600


def test_no_span_names_a_doctor(api, monkeypatch):
    trace = pytest.importorskip("opentelemetry.trace", reason="this FastAPI traces nothing")
    spans = []

    class Recording(trace.NoOpTracer, trace.TracerProvider):
        def get_tracer(self, *_, **__):
            return self

        def start_span(self, *names, **details):
            spans.append((names, details))
            return super().start_span(*names, **details)

    monkeypatch.setattr(trace, "get_tracer_provider", Recording)

    assert api.get("doctors/71/topics").is_success and spans == []


@pytest.mark.parametrize(
    ("url", "headers", "is_secure"),
    [
        ("http://localhost:8000", {}, False),
        ("http://localhost:8000", {"X-Forwarded-Proto": "https"}, True),
        ("http://api:8000", {"Origin": "https://console.example", "Sec-Fetch-Site": "same-origin"}, True),
        ("http://console.example", {}, True),
        ("http://console.example", {"Origin": "http://console.example"}, False),
    ],
)
def test_the_consoles_cookie_is_secure_behind_any_proxy(api, site, url, headers, is_secure):
    form = {"key": keys.add_key(site, "editor", "editor")}
    reply = api.post(f"{url}/sign-in", data=form, headers=headers, follow_redirects=False)
    assert ("; Secure" in reply.headers["set-cookie"]) == is_secure


def test_no_write_opens_a_closed_question_by_accident(api, site):
    held = {"table_name": "questions", "parent_table": "questions", "parent_id": "back"}
    insert(site, "held_rows", [held | {"fields": {"id": "back", "audience": COMPOSED}}])
    assert api.put("questions/305", json={"audience": f" {DECOMPOSED} "}).is_success

    for id in "305", "back":
        assert api.put(f"questions/{id}", json={"title": "Edited"}).is_success
    for unreadable in "\u200b", "a\x01b":
        assert api.put("questions/305", json={"audience": unreadable}).json()["field"] == "audience"
    assert api.put("doctors/71", json={"groups": ["board", ""]}).json()["field"] == "groups.1"

    closed = sql(site, "SELECT id FROM mednet.questions WHERE audience = :name ORDER BY 1", name=COMPOSED)
    assert closed == [("305",), ("back",)]
