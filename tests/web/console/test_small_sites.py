"""The console on sites too small to have a model, with no ranker behind it."""

import re
from datetime import UTC, datetime, timedelta

import pytest
from starlette.testclient import TestClient

from mednet.analysis.clicks import DIMENSIONS, click_report, click_summary
from mednet.serving.editing.doctors import read_doctor
from mednet.serving.editing.paths import path_behind
from mednet.serving.online.pages import Item
from mednet.serving.online.service import Service
from mednet.store.keys import add_key
from mednet.web.app import create_app
from support.rows import insert, sql
from support.waiting import wait_for

AT = datetime.now(UTC) - timedelta(days=3)


@pytest.fixture
def signed_in(site):
    app = create_app(Service(site), run_command=lambda words: f"{words[0]} has failed.")

    def client(role):
        browser = TestClient(app, "http://localhost")
        browser.post("/sign-in", data={"key": add_key(site, role, role)})
        return browser

    yield client
    app.state.console.site.close()


def fields_of(reply):
    return dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', reply.text))


def counted(browser, path):
    return wait_for(
        lambda: "being counted" not in (page := browser.get(path).raise_for_status().text) and page
    )


def test_empty_pages_say_what_to_do_next_and_a_failed_job_says_why(signed_in, site):
    editor, analyst = signed_in("editor"), signed_in("analyst")

    for browser, path, advice in [
        (editor, "/", "<code>mednet refresh</code>"),
        (editor, "/questions", "Search for one"),
        (editor, "/doctors", "Search for a doctor"),
        (editor, "/models", "<code>mednet import</code>"),
        (editor, "/atlas", "Make the atlas"),
        (editor, "/edits", "<code>mednet audit</code>"),
        (analyst, "/", "Nothing has been shown yet"),
        (analyst, "/questions", "Fewer than 10"),
        (analyst, "/models", "None has run"),
    ]:
        assert advice in counted(browser, path), path
    insert(site, "doctors", [{"id": "d"}]), insert(site, "questions", [{"id": "q", "created_at": AT}])
    asking = editor.post("/models/refresh", data=fields_of(editor.get("/models")))
    progress = str(editor.post("/models/refresh", data=fields_of(asking)).url)
    wait_for(lambda: "refresh has failed." in editor.get(progress).text)
    sql(site, "UPDATE mednet.edits SET finished_at = NULL, failure = NULL")
    wait_for(lambda: "cut off" in editor.get(progress).text)


def test_the_overviews_clicks_are_the_reports_and_an_analyst_gets_no_small_group(signed_in, site):
    insert(site, "doctors", [{"id": f"d{n}"} for n in range(18)])
    insert(site, "questions", [{"id": f"q{n}", "created_at": AT} for n in range(3)])
    pairs = [(n, m, {"doctor_id": f"d{n}", "question_id": f"q{m}"}) for n in range(18) for m in range(3)]
    shown = [
        pair
        | {
            "shown_at": AT + timedelta(days=day),
            "surface": f"half {n % 2}",
            "position": m + 1,
            "reason": "new",
        }
        for n, m, pair in pairs
        for day in range(2)
    ]
    insert(site, "impressions", shown)
    events = [
        pair | {"kind": ("view", "answer", "dismiss")[n % 3], "occurred_at": AT + timedelta(hours=1 + 20 * m)}
        for n, m, pair in pairs[::2]
    ]
    insert(site, "activity", events)

    with site.engine.connect() as connection:
        summary = click_summary(site.settings.horizon_days, connection)

    for dimension in DIMENSIONS:
        ours = {
            (str(row["name"]), row["impressions"], row["views"], row["answers"]) for row in summary[dimension]
        }
        assert ours == {(str(row[0]), row[1], *row[3:5]) for row in click_report(site, [dimension], None)}
    assert summary["total"]["views"] == 18 and "half 1" in counted(signed_in("editor"), "/")
    page = counted(signed_in("analyst"), "/")
    assert "of about 100 impressions" in page and "half 1" not in page


def test_the_path_behind_a_reason_goes_through_what_the_doctor_read(site):
    insert(site, "doctors", [{"id": "ann", "name": "Ann"}, {"id": "bob", "name": "Bob"}])
    asked = {"created_at": AT, "author_id": "bob"}
    insert(site, "questions", [asked | {"id": id, "title": id.title()} for id in ("read", "secret", "new")])
    sql(site, "UPDATE mednet.questions SET is_anonymous = id = 'secret'")
    insert(site, "publications", [{"id": "p", "title": "A trial"}])
    for hours, id in enumerate(["read", "secret"]):
        at = AT + timedelta(hours=hours)
        insert(site, "activity", [{"doctor_id": "ann", "question_id": id, "kind": "view", "occurred_at": at}])
        insert(site, "question_topics", [{"question_id": id, "topic": "gout"}])
        insert(site, "citations", [{"question_id": id, "publication_id": "p"}])

    def labels(question, code, named=None):
        with site.engine.connect() as connection:
            hops = path_behind(
                connection, read_doctor(connection, "ann"), Item(question, "", 0, code, named, "")
            )
        return [hop.label for hop in hops[:-1]]

    assert labels("new", "topic", "gout") == ["Read", "gout"]
    assert labels("new", "same_paper", "p") == ["Read", "A trial"]
    assert labels("new", "similar", "read") == ["Read"]
    assert labels("new", "asker") == ["Read", "Bob"]
    assert labels("secret", "asker") == ["a question", "a colleague"]
