"""Keys, limits, bad input and writes."""

import re
from pathlib import Path

import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from playwright.sync_api import expect
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance, status_code_conformance

from mednet.store.keys import add_key
from support.homes import run_in_process as mednet
from support.phones import as_phone
from support.programs import chromium_page
from support.rows import sql


def test_a_key_needs_its_scheme_and_a_name_of_its_own_and_is_not_stored(api, live):
    key = mednet("keys", "add", "editor", "--role", "editor").stdout.strip()

    assert api.get("/v1/notifications", headers={"Authorization": api.key}).status_code == 401
    stored = str(sql(live, "TABLE mednet.api_keys")) + mednet("keys", "list").stdout
    assert "editor" in stored and key not in stored
    assert "already" in mednet("keys", "add", "editor", "--role", "app", code=1).stderr
    assert "No valid key" in mednet("keys", "revoke", "nobody", code=1).stderr


def test_events_are_written_whole_or_not_at_all_and_a_repeat_is_harmless(api, live, doctor):
    timed = {
        "doctor_id": doctor,
        "question_id": "old 1",
        "kind": "save",
        "occurred_at": "2020-01-01T02:00+02:00",
    }
    untimed = {"doctor_id": doctor, "question_id": "old 2", "kind": "view"}
    stored = "SELECT question_id, occurred_at::text FROM mednet.activity WHERE doctor_id = :id ORDER BY 1"

    refusal = api.call("POST", "events", json=[timed, untimed | {"question_id": "never asked"}], status=422)
    assert refusal["field"] == "1.question_id" and sql(live, stored, id=doctor) == []

    assert [api.call("POST", "events", json=[timed, untimed, timed])["written"] for _ in range(2)] == [2, 0]
    assert sql(live, stored, id=doctor)[0] == ("old 1", "2020-01-01 00:00:00+00")


def test_a_put_changes_only_what_it_gives(api, live, doctor):
    stored = """SELECT title, status, author_id,
                       ARRAY(SELECT topic FROM mednet.question_topics WHERE question_id = id)
                FROM mednet.questions WHERE id = '007'"""
    api.call("PUT", "questions", "007", json={"title": "=1+1", "author_id": doctor, "topics": ["a", "b"]})
    api.call("PUT", "questions", "007", json={"status": "draft", "topics": ["b"]})
    api.call("PUT", "questions", "007", json={"author_id": None})
    assert sql(live, stored) == [("=1+1", "draft", None, ["b"])]


@pytest.mark.parametrize(
    ("method", "url", "body", "status", "words"),
    [
        ("GET", "doctors/d1/feed?limit=101", None, 422, "limit: "),
        ("GET", "doctors/d1/feed?cursor=abc", None, 422, "cursor: "),
        ("GET", "doctors/%00/feed", None, 422, "id: holds a NUL"),
        ("GET", "doctors/%ff/feed", None, 422, "id: "),
        ("PUT", "doctors/d1", b'{"speciality": "x"}', 422, "speciality: "),
        ("PUT", "questions/x", b'{"author_id": "\\ud800"}', 422, "author_id: holds half"),
        ("PUT", "doctors/nobody/topics/x", b"{}", 404, "no such doctor"),
        ("PUT", "questions/x", b'{"author_id": "nobody"}', 422, "author_id: "),
        ("PUT", "questions/x", b'{"created_at": "0001-01-02T00:00+09:00"}', 422, "created_at: "),
        ("POST", "events", b"[{", 422, "body: "),
        ("POST", "events", b"[" + b",".join([b"{}"] * 1001) + b"]", 422, "at most 1000"),
        ("POST", "similar", b'{"text": "' + b"x" * 10_001 + b'"}', 422, "text: "),
        ("POST", "similar", b" " * 1_000_001, 413, "1,000,000 bytes"),
        ("POST", "similar", [b" " * 600_000] * 2, 413, "1,000,000 bytes"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_input_is_refused_with_its_field_and_cause(api, method, url, body, status, words):
    content = iter(body) if isinstance(body, list) else body  # of no stated length
    reply = api.request(method, f"/v1/{url}", content=content, headers={"Content-Type": "application/json"})
    assert reply.status_code == status and words in reply.json()["detail"]


def test_the_metrics_have_the_sites_and_all_that_alerts_read(api):
    rules = (Path(__file__).parents[3] / "deploy/alerts.yml").read_text()
    served = set(re.findall(r"^mednet_\w+", api.get("/metrics").text, re.MULTILINE))
    assert {"mednet_healthy"} < {"mednet_healthy", *re.findall(r"mednet_api_\w+", rules)} <= served


def test_the_description_is_a_page_that_works_offline(api):
    with chromium_page() as page:
        page.goto(str(api.base_url))
        page.get_by_role("link", name="the API").click()
        page.get_by_role("button", name="Authorize").click()
        page.get_by_role("textbox").fill(api.key)
        page.get_by_role("button", name="Apply credentials").click()
        page.get_by_role("button", name="Close").last.click()
        page.get_by_text("/v1/similar").click()
        page.get_by_role("button", name="Try it out").click()
        page.get_by_role("button", name="Execute").click()
        expect(page.locator(".live-responses-table")).to_contain_text('"items"')
        with as_phone(page):
            assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        assert page.outside == page.errors == []


def test_schemathesis_finds_no_server_error_and_no_reply_that_is_not_described(api, live):
    schema = schemathesis.openapi.from_dict(api.get("/openapi.json").json())
    checks = [not_a_server_error, status_code_conformance, response_schema_conformance]
    operations = [result.ok() for result in schema.get_all_operations()]
    assert len(operations) == 27
    admin = add_key(live, "schemathesis", "admin")
    for operation in operations:
        modes = [operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode]

        @settings(max_examples=15, suppress_health_check=list(HealthCheck))
        @given(st.one_of(modes))
        def holds(case):
            is_erasure = case.operation.label == "DELETE /v1/doctors/{id}"  # other tests use this site too
            key = api.key if is_erasure else admin
            case.call_and_validate(
                str(api.base_url), headers={"Authorization": f"Bearer {key}"}, checks=checks
            )

        holds()
    assert api.page("d1", fresh=True)["source"] == "live"
