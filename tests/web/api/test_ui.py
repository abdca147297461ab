"""Each page's tasks on a site with a model, in Chromium, wide and on a phone."""

import re
from contextlib import nullcontext
from uuid import uuid4

import pytest
from api_faults import stopped
from playwright.sync_api import expect

from mednet.store.keys import add_key
from mednet.store.servers.control import local_servers
from support.console import MARKUP, follow, go, look, once_there, press, search, sign_in, when_ended
from support.phones import as_phone
from support.programs import chromium_page
from support.rows import sql

HREFS = "links => links.map((link) => link.getAttribute('href'))"


@pytest.fixture(scope="module")
def browser():
    with chromium_page() as page:
        yield page


@pytest.fixture(params=["wide", "phone"])
def page(browser, api, live, request):
    browser.width, browser.editor = request.param, f"Ed {uuid4().hex[:6]}"
    with as_phone(browser) if request.param == "phone" else nullcontext():
        enter(browser, api, add_key(live, browser.editor, "editor"))
        yield browser
    assert browser.errors == browser.outside == []


def enter(page, api, key):
    page.context.clear_cookies()
    page.goto(str(api.base_url))
    sign_in(page, key)
    expect(page.locator("h1")).to_have_text("Overview")


def test_the_overview_plots_clicks_and_answers_and_works_by_keyboard(page, api):
    for number in range(1, 16):
        shown = api.page(f"d{number}", record=True, surface=MARKUP)
        for item in shown["items"][: number % 3]:
            event = {"doctor_id": f"d{number}", "question_id": item["id"], "kind": "view"}
            api.call("POST", "events", json=[event | {"request_id": shown["request_id"]}])

    once_there(page, page.get_by_role("row", name=MARKUP).filter(has_not_text=" 0.0%"))

    assert page.locator("#clicks rect").count() == 20 and page.locator("#answers .bar").count() >= 5
    look(page, "overview")
    page.reload()
    for _ in range(4):
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("Questions")


def test_a_questions_page_has_both_rankings_and_a_specialist_can_be_asked(page, api):
    id, disease = f"specialist {page.width}", f"{page.width}pox"
    api.call("PUT", "doctors", id, json={"name": f"Dr {disease}", "is_expert": True})
    api.call("PUT", "doctors", id, "publications", json=[{"id": id, "title": f"{disease} {MARKUP}"}])
    api.call("PUT", "questions", id, json={"title": f"What about {disease}?"})
    api.page(id, fresh=True)
    page.goto(f"{api.base_url}/question?id={id}")
    once_there(page, page.locator("#experts li button"))
    once_there(page, page.locator("#specialists li button"))

    first = page.locator("#specialists li").first
    expect(first).to_contain_text(f"Wrote “{disease} {MARKUP}”")
    expect(first).to_contain_text("On its subject · invited expert · 0 of 5")
    look(page, "specialists")
    press(page, f"Ask Dr {disease}", within=first)
    page.locator("#asked").get_by_role("link", name=f"Dr {disease}").click()
    once_there(page, page.get_by_text(f"Shares words with your paper “{disease}"))
    look(page, "specialist")


def test_an_editor_asks_withdraws_pins_and_blocks(page, api, live):
    id, title = f"q/{page.width} 100%?#&", f"Warfarin {page.width} {MARKUP}"
    api.call("PUT", "questions", id, json={"title": title, "body": MARKUP, "created_at": "1999-01-01T00:00Z"})
    api.page("d1", fresh=True)
    go(page, "Questions")
    look(page, "questions")
    page.get_by_role("link", name="Next", exact=True).click()
    expect(page.get_by_text("Page 2")).to_be_visible()
    page.get_by_role("link", name="Previous").click()
    page.locator("#found").get_by_role("link", name=title).click()
    expect(page.locator("h1")).to_have_text(title)
    once_there(page, page.locator("#experts li button"))

    expert = page.locator("#experts li a").first
    name, address = expert.inner_text(), expert.get_attribute("href")
    with stopped(local_servers(live)["neo4j"].process()):
        assert press(page, f"Ask {name}", page.locator("#experts")).startswith(f"Done. {name} is asked")
        expect(page.locator("#asked")).to_contain_text(re.compile(f"{name}.*By an editor.* of 5 open", re.S))
        assert press(page, f"Withdraw {name}").startswith("Done")
    expect(page.locator("#asked .tag")).to_have_text("withdrawn")
    suggested = page.locator("#experts li a, #specialists li a").evaluate_all(HREFS)
    assert len(suggested) >= 8 and address not in suggested
    assert press(page, f"Ask again {name}").startswith("Done")

    [(reader, specialty)] = sql(live, "SELECT id, specialty FROM mednet.doctors WHERE id = 'd1'")
    page.get_by_label("Specialty").select_option(specialty)
    page.get_by_text("Set a start or an end").click()
    page.get_by_label("Until day").fill("2099-01-02")
    page.get_by_label("Until time").fill("03:04")
    assert f"for {specialty}, until 2099-01-02 03:04 UTC" in press(page, "Pin")
    assert api.feed(reader, fresh=True)[0] == id
    assert f"ends the open requests to {name}" in press(page, "Block")
    press(page, "Yes, block it")
    assert id not in api.feed(reader, fresh=True)
    look(page, "question")
    press(page, "Lift the pin"), press(page, "Lift the block")
    api.call("PUT", "questions", id, json={"audience": MARKUP})
    page.reload()
    expect(page.locator(".facts").first).to_contain_text(f"Only for the group {MARKUP}")
    look(page, "closed-question")
    api.call("PUT", "questions", id, json={"audience": None})

    assert sql(live, "SELECT 1 FROM mednet.placements WHERE question_id = :id", id=id) == []
    recorded = "SELECT action FROM mednet.edits WHERE editor = :name AND failure IS NULL ORDER BY id"
    actions = [action for (action,) in sql(live, recorded, name=page.editor)]
    assert actions == ["ask", "withdraw", "ask", "pin", "block", "lift pin", "lift block", "ask"]
    go(page, "Changes")
    assert page.get_by_text(f"{page.editor} · 20").count() == 8
    look(page, "changes")


def test_an_editor_finds_a_doctor_and_sees_why(page, api, live, doctor):
    [(topic,)] = sql(
        live, "SELECT topic FROM mednet.question_topics GROUP BY 1 ORDER BY count(*) DESC LIMIT 1"
    )
    api.call("PUT", "doctors", doctor, json={"name": f"Dr {page.width} {MARKUP}"})
    api.call("PUT", "doctors", doctor, "topics", topic)
    api.page(doctor, fresh=True)
    go(page, "Doctors")
    search(page, f"dr {page.width} <IMG")
    look(page, "doctors")
    page.locator("#found a").click()
    once_there(page, page.locator(".path"))

    expect(page.locator(".path").first.locator(".node")).to_have_text(
        [f"Dr {page.width} {MARKUP}", topic, "This question"]
    )
    expect(page.locator("#topics")).to_contain_text(topic)
    look(page, "doctor")
    page.get_by_role("link", name="To answer").click()
    expect(page.locator("#feed [aria-current]")).to_have_text("To answer")
    assert sql(live, "SELECT 1 FROM mednet.impressions WHERE doctor_id = :id", id=doctor) == []


@pytest.mark.parametrize("page", ["wide"], indirect=True)
def test_a_synonym_that_an_editor_adds_finds_a_question(page, api, live):
    api.call("PUT", "questions", "synonym", json={"title": "Is zorbamycin safe?"})
    go(page, "Synonyms")
    page.get_by_label("Term", exact=True).fill("QXZ")
    page.get_by_label("Means", exact=True).fill("zorbamycin")
    with page.expect_navigation():
        page.keyboard.press("Enter")

    follow(page, "QXZ")
    expect(page.locator("#found li").first).to_contain_text("Is zorbamycin safe?")
    sql(live, "DELETE FROM mednet.synonyms WHERE term = 'QXZ'")


def test_an_editor_gets_the_whole_atlas_and_an_analyst_its_clusters(page, api, live):
    go(page, "Atlas")
    if page.get_by_text("There is none yet").count():
        look(page, "no-atlas")
        press(page, "Make the atlas")
        when_ended(page)
    page.get_by_role("link", name="Explore").click()
    expect(page.locator("#maps canvas").first).to_be_visible()

    enter(page, api, add_key(live, f"Analyst {uuid4().hex[:6]}", "analyst"))
    for name in "Overview", "Questions", "Models", "Atlas":
        go(page, name)
        look(page, f"analyst-{name.lower()}")
        assert page.locator("main form, main button").count() == 0
    sizes = page.locator(".legend").first.locator(".figure").all_inner_texts()
    assert sizes and min(map(int, sizes)) >= 10 and "payload" not in page.content()
