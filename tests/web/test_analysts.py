"""What the console shows of atlases and of unanswered questions, and to whom."""

import re
from datetime import UTC, datetime, timedelta

import pytest
from starlette.testclient import TestClient

from mednet.analysis.atlas.shown import provenance
from mednet.serving.online.service import Service
from mednet.store import keys
from mednet.store.summaries import make_summary
from mednet.web.app import create_app
from support.rows import insert, sql
from support.waiting import wait_for

AT = datetime.now(UTC) - timedelta(days=30)


@pytest.fixture
def visit(site, monkeypatch):
    """`visit(role, path)` gives the status and the text of a page, once its figures are counted."""
    monkeypatch.setattr(keys, "TRUSTED_SECONDS", 0)
    app = create_app(Service(site), lambda words: None)
    browsers = {role: TestClient(app, "https://console") for role in ("editor", "analyst")}
    for role, browser in browsers.items():
        browser.post("/sign-in", data={"key": keys.add_key(site, role, role)}, follow_redirects=False)

    def visit(role, path):
        [reply] = wait_for(lambda: "being counted" not in (got := browsers[role].get(path)).text and [got])
        return reply.status_code, " ".join(re.sub(r"<[^>]*>", " ", reply.text).split())

    yield visit
    app.state.console.site.close()


def store_outline(site, *unanswered, **more):
    """Without `more`, as eef1479 stored one."""
    bubble = {"size": 20, "x": 0, "y": 0, "colour": "red", "name": "gout", "readers": 50, "answerers": 12}
    clusters = [bubble | {"id": f"Q{count}", "unanswered": count} for count in unanswered]
    outline = {"verdict": "clear", "sentence": "", "verb": "read", "doctors": [], "questions": clusters}
    with site.engine.begin() as connection:
        make_summary(connection, "atlas", lambda _: outline | more)


def test_an_analyst_is_not_told_of_a_few_unanswered_questions_in_a_cluster(site, visit):
    store_outline(site, 1, 9, 10)

    def counts(role):
        return re.findall(r"· ([\w ]+) unanswered", visit(role, "/atlas")[1])

    assert (counts("editor"), counts("analyst")) == (["1", "9", "10"], ["under 10", "under 10", "10"])


def test_a_page_that_an_earlier_release_kept_may_have_names_and_is_not_shown(site, visit):
    store_outline(site, 10)
    site.latest_atlas.parent.mkdir()
    site.latest_atlas.write_text("Dr Secret")

    assert visit("editor", "/atlas/whole")[0] == 404 and "Explore" not in visit("editor", "/atlas")[1]


def test_the_atlas_drops_a_question_that_is_closed_later_from_the_next_request(site, visit):
    insert(site, "questions", [{"id": id, "created_at": AT} for id in ("mapped", "other")])
    store_outline(site, 10, **provenance({"Q10": ["mapped"]}, b"The whole page"))
    site.latest_atlas.parent.mkdir()
    site.latest_atlas.write_text("The whole page")

    def shown():
        return "gout" in visit("analyst", "/atlas")[1], visit("editor", "/atlas/whole")[0]

    sql(site, "UPDATE mednet.questions SET audience = 'Board' WHERE id = 'other'")
    assert shown() == (True, 200)
    sql(site, "UPDATE mednet.questions SET audience = 'Board'")
    assert shown() == (False, 404) and "wait for a new one" in visit("analyst", "/atlas")[1]
    sql(site, "DELETE FROM mednet.questions WHERE id = 'mapped'")
    assert shown() == (False, 404)
    store_outline(site, 10)
    assert shown() == (False, 404)


def test_no_figure_and_no_difference_of_two_shows_an_analyst_one_unanswered_question(site, visit):
    """Ten wait on one topic, and so does one more, which has gone to ten experts. Forty got answers."""
    insert(site, "doctors", [{"id": f"d{n}"} for n in range(10)])
    old, answered = [f"old{n}" for n in range(10)], [f"answered{n}" for n in range(40)]
    insert(site, "questions", [{"id": id, "created_at": AT - timedelta(days=200)} for id in old])
    insert(site, "question_topics", [{"question_id": id, "topic": "gout"} for id in old])
    insert(site, "questions", [{"id": id, "created_at": AT} for id in ["lone", *answered]])
    answer = {"doctor_id": "d0", "kind": "answer"}
    insert(site, "activity", [answer | {"question_id": id, "occurred_at": AT} for id in answered])
    latest = {"question_id": "answered0", "occurred_at": AT + timedelta(days=9)}  # the site's own now
    insert(site, "activity", [answer | latest])
    route = {"question_id": "lone", "expires_at": AT + timedelta(days=99)}
    insert(site, "routes", [route | {"doctor_id": f"d{n}"} for n in range(10)])

    editors, analysts = (visit(role, "/")[1] for role in ("editor", "analyst"))

    assert "within a week 98% of 41" in editors and "still open" in editors
    assert "within a week over 76% of 41" in analysts and "still open" not in analysts
    assert re.search(r"All questions about 10 10% .* gout about 10 0%", visit("analyst", "/questions")[1])


def test_each_kind_of_request_has_its_own_outcomes_and_its_own_small_groups(site, visit):
    insert(site, "doctors", [{"id": f"d{n}"} for n in range(30)])
    insert(site, "questions", [{"id": f"q{n}", "created_at": AT} for n in range(30)])
    for count, kind in [
        (30, {"outcome": "expired"}),
        (10, {"outcome": "answered"}),
        (12, {"outcome": "expired", "by_knowledge": True}),
        (4, {"outcome": "answered", "by_knowledge": True}),
        (1, {"outcome": "answered", "source": "editor"}),
    ]:
        pairs = [{"doctor_id": f"d{n}", "question_id": f"q{n}", "expires_at": AT} for n in range(count)]
        insert(site, "routes", [pair | kind for pair in pairs])

    editors, analysts = (visit(role, "/")[1] for role in ("editor", "analyst"))

    likely = "Likely to answer expired 75% 30 they answered 25% 10 Asked for what they know expired"
    assert f"{likely} 75% 12 they answered 25% 4 Asked by an editor or an app they answered 100%" in editors
    assert f"{likely} 100% 12 What came of" in analysts and "are left out" in analysts


def test_outcomes_that_an_earlier_release_counted_are_shown_until_the_next_count(site, visit):
    outcome = {"name": "expired", "routes": 12, "is_small": False, "by_editors": 0}
    with site.engine.begin() as connection:
        make_summary(connection, "answering", lambda _: {"speed": [], "outcomes": [outcome], "waiting": []})
    sql(site, "UPDATE mednet.summaries SET seconds = 60")  # so slow that it is not yet due

    assert "All requests expired 100% 12" in visit("analyst", "/")[1]
