"""A press does what it says, once, and says what it did."""

import re
from urllib.parse import urljoin

import pytest
from playwright.sync_api import expect

from mednet.serving.editing.placements import Placement, place
from mednet.web.console import presses
from support.console import follow, look, press, said, search, sign_in
from support.rows import sql

pytestmark = pytest.mark.usefixtures("clinic")
PLACED = "SELECT action, specialty, starts_at::text, ends_at::text FROM mednet.placements ORDER BY 1, 2"
LOGGED = "SELECT action, doctor_id, failure FROM mednet.edits WHERE source = 'console' ORDER BY id"
OPEN = "SELECT doctor_id, source, expires_at FROM mednet.routes WHERE outcome IS NULL ORDER BY 1"
ROUTE = """
    INSERT INTO mednet.routes (question_id, doctor_id, source, reason, expires_at)
    VALUES ('q', :doctor, :source, 'predicted', now() + interval '3 days')"""


def press_twice(page, name):
    """As a double click does: both presses reach the server, and the browser shows the second's reply."""
    button = page.get_by_role("button", name=re.compile(f"^{name}")).first
    action, fields = button.evaluate(
        "b => [b.form.getAttribute('action'), Object.fromEntries(new FormData(b.form, b))]"
    )
    assert page.request.post(urljoin(page.url, action), form=fields, max_redirects=0).status == 303
    with page.expect_navigation():
        button.click()  # a real second click may abort the first's page, which Playwright takes for a failure
    return said(page)


def fill_dates(page, **values):
    if not page.get_by_label("Until day").is_visible():
        page.get_by_text("Set a start or an end").click()
    for name, value in values.items():
        page.locator(f"[name={name}]").fill(value)


def test_a_double_click_acts_once_and_says_done(page, site):
    sql(site, ROUTE, doctor="ann", source="model")
    page.visit("/question", id="q")

    assert press_twice(page, "Withdraw Ann").startswith("Done. The request to Ann Reyes is withdrawn")
    assert press_twice(page, "Pin") == "Done. It is pinned for everyone."
    assert press_twice(page, "Block") == "Done. It is blocked for everyone."
    assert [row[0] for row in sql(site, PLACED)] == ["block", "pin"]
    assert press_twice(page, "Lift the block") == "Done. The block for everyone is lifted."

    assert sql(site, LOGGED) == [
        ("withdraw", "ann", None),
        *((action, None, None) for action in ("pin", "block", "lift block")),
    ]


def test_what_another_editor_or_server_has_done_already_is_said_so_and_not_stored_again(page, site):
    sql(site, ROUTE, doctor="ann", source="model")
    page.visit("/question", id="q")
    press(page, "Pin")
    assert press(page, "Pin") == "There was nothing to do: it already has a pin for everyone."
    with site.engine.begin() as connection:  # as one would that had checked before the first was stored
        place(connection, Placement("q", "pin", None, None, None))
    assert len(sql(site, PLACED)) == 1

    sql(site, "DELETE FROM mednet.placements")
    assert "nothing to do: that pin or block has been lifted" in press(page, "Lift")
    sql(site, "UPDATE mednet.routes SET outcome = 'dismissed'")
    assert "nothing to do: that request has ended as “dismissed”" in press(page, "Withdraw")


def test_a_pin_that_no_feed_would_get_is_refused_and_one_that_falls_short_says_how(page, site):
    page.visit("/question", id="q")
    for change, cause in [
        ("status = 'draft'", "the question is a draft"),
        ("status = 'removed'", "the question is removed"),
        ("status = 'published', audience = 'board'", "the question's group has no such doctor"),
    ]:
        sql(site, f"UPDATE mednet.questions SET {change}")
        assert press(page, "Pin") == f"Not done. No feed would get this pin, since {cause}."
    sql(site, "UPDATE mednet.questions SET audience = NULL")
    sql(
        site,
        "INSERT INTO mednet.placements (question_id, action, specialty) VALUES ('q', 'block', ' urology')",
    )
    page.get_by_label("Specialty").select_option("Urology")
    assert "since the question is blocked for urology" in press(page, "Pin")
    assert len(sql(site, PLACED)) == 1

    page.get_by_label("Specialty").select_option("")
    assert press(page, "Pin") == "Done. It is pinned for everyone. The block for urology beats it."
    press(page, "Block")
    page.visit("/questions")
    expect(page.locator("#placed")).to_contain_text(
        "No feed gets it, since the question is blocked for everyone"
    )


def test_a_refused_form_comes_back_filled_in_and_a_day_needs_no_time(page, site):
    page.visit("/question", id="q")
    page.get_by_label("Specialty").select_option("Cardiology")
    fill_dates(page, from_day="2099-03-01", until_day="2099-01-02")
    page.get_by_label("Until day").press("Enter")  # presses nothing

    assert "never hold" in press(page, "Pin") and sql(site, LOGGED) == []
    expect(page.get_by_label("Until day")).to_be_focused()
    expect(page.get_by_label("From day")).to_have_value("2099-03-01")
    look(page, "refused")
    fill_dates(page, from_day="", from_time="08:30")
    assert press(page, "Pin") == "Not done. A time needs its day."
    fill_dates(page, from_day="9999-01-01")
    assert press(page, "Pin").startswith("Not done. From day: ")
    fill_dates(page, from_day="2099-01-01")
    page.get_by_label("From day").press("Enter")
    page.get_by_label("From time").press("Enter")
    assert sql(site, PLACED) == []

    assert press(page, "Pin").startswith("Done")
    assert sql(site, PLACED) == [("pin", "Cardiology", "2099-01-01 08:30:00+00", "2099-01-03 00:00:00+00")]


def test_a_press_after_the_session_has_ended_says_so_and_keeps_the_form(page, site):
    page.visit("/question", id="q")
    page.get_by_label("Specialty").select_option("Urology")
    sql(site, "UPDATE mednet.sessions SET expires_at = now()")

    assert press(page, "Pin") == "Your session had ended, so your last press did nothing."
    look(page, "signed-out")
    sign_in(page, page.key)
    assert "did nothing" in said(page) and sql(site, PLACED) == []
    page.request.post(urljoin(page.url, "/sign-in"), form={"key": page.key})  # as in another tab
    assert "of an earlier session" in press(page, "Pin")
    assert press(page, "Pin") == "Done. It is pinned for Urology."


def test_a_notice_is_shown_once_and_only_on_its_own_page(page, site):
    page.visit("/question", id="q")
    action, fields = page.locator("form.fields").evaluate(
        "f => [f.getAttribute('action'), Object.fromEntries(new FormData(f))]"
    )
    page.request.post(urljoin(page.url, action), form=fields | {"action": "pin"}, max_redirects=0)
    [(edit,)] = sql(site, "SELECT max(id) FROM mednet.edits")

    page.visit("/question", id="r", edit=edit)
    assert page.locator(".notice").count() == 0
    page.visit("/question", id="q")
    assert said(page) == "Done. It is pinned for everyone."
    page.reload()
    assert page.locator(".notice").count() == 0


def test_a_block_warns_of_the_requests_that_it_ends_and_lifting_it_restores_those_made_by_hand(page, site):
    sql(site, ROUTE, doctor="ann", source="editor")
    page.visit("/question", id="q", who="stone, bob")
    assert re.fullmatch(r"Done\. Bob Stone is asked, until \d{4}-\d\d-\d\d\.", press(page, "Ask Bob Stone"))
    before = sql(site, OPEN)
    page.get_by_label("Specialty").select_option("Urology")

    assert "A block for Urology ends the open requests to Bob Stone." in press(page, "Block")
    look(page, "consent")
    follow(page, "Cancel")
    assert sql(site, PLACED) == [] and "for Urology" in press(page, "Block")
    sql(site, ROUTE, doctor="cy", source="model")
    assert "to Bob Stone and Cy Okafor" in press(page, "Yes, block it")  # more than they had agreed to
    assert press(page, "Yes, block it") == "Done. It is blocked for Urology."
    assert sql(site, OPEN) == before[:1]

    assert press(page, "Lift") == "Done. The block for Urology is lifted. Asked again: Bob Stone."
    assert sql(site, OPEN) == before
    assert sql(site, LOGGED)[-2:] == [("lift block", None, None), ("ask", "bob", None)]


def test_going_back_shows_the_warning_again_and_presses_nothing(page, site, monkeypatch):
    monkeypatch.setattr(presses, "REPEAT_SECONDS", 0)
    sql(site, ROUTE, doctor="ann", source="model")
    page.visit("/question", id="q")
    # The usual page has its requests watched, which turns the browser's cache off.
    with page.context.browser.new_context(storage_state=page.context.storage_state()) as context:
        tab = context.new_page()
        tab.goto(page.url)
        press(tab, "Block"), press(tab, "Yes, block it")
        sql(site, "DELETE FROM mednet.placements")  # a second press would now block it without a warning

        tab.go_back()

        assert "ends the open requests to Ann Reyes" in said(tab) and sql(site, PLACED) == []


def test_lifting_a_block_leaves_a_request_that_something_else_ended(page, site):
    sql(site, ROUTE, doctor="ann", source="editor")
    sql(site, "UPDATE mednet.routes SET outcome = 'closed', ended_at = now()")
    page.visit("/question", id="q")
    press(page, "Block")

    assert press(page, "Lift") == "Done. The block for everyone is lifted." and sql(site, OPEN) == []
    assert press(page, "Ask again Ann").startswith("Done")


def test_a_request_that_cannot_be_made_says_why_and_is_logged_as_failed(page, site):
    page.visit("/question", id="q")
    search(page, "okafor")
    sql(site, "UPDATE mednet.doctors SET away_until = 'infinity' WHERE id = 'cy'")

    assert press(page, "Ask Cy") == "Not done. That doctor is away; choose another."
    expect(page.locator("#named li")).to_contain_text(re.compile("away.*Cannot be asked", re.S))
    assert sql(site, LOGGED) == [("ask", "cy", "That doctor is away; choose another.")]


def test_an_editor_adds_finds_and_removes_synonyms(page, site):
    def add(term, means):
        page.get_by_label("Term", exact=True).fill(term)
        page.get_by_label("Means", exact=True).fill(means)
        return press(page, "Add")

    page.visit("/synonyms")
    assert add(" WP7 ", "furosemide").startswith("Done. A search for “WP7” now finds “furosemide”")
    assert "nothing to do" in add("wp7", "Furosemide")
    assert "from 1 to 12 words" in add("AT", "of")
    assert "the same already" in add("tumours", "tumour")
    assert "from 1 to 12 words" in add("WP8", " ".join(f"word{n}" for n in range(13)))
    expect(page.get_by_label("Term", exact=True)).to_have_value("WP8")
    assert "“PE” will no longer mean pulmonary embolism" in add("PE", "pudding entrée")
    assert press(page, "Yes, add it").startswith("Done")
    look(page, "synonyms")

    search(page, "entree")
    assert "is removed" in press_twice(page, "Remove")
    assert sql(site, "TABLE mednet.synonyms") == [("WP7", "furosemide")]
    assert [action for action, *_ in sql(site, LOGGED)] == ["add synonym"] * 2 + ["remove synonym"]
