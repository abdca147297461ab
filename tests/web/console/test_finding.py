"""Lists reach their end, searches find, and pages say how things stand."""

import re
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from playwright.sync_api import expect

from mednet.serving.editing.names import name_patterns
from mednet.store.keys import add_key
from support.console import MARKUP, follow, go, look, once_there, search, sign_in
from support.phones import HEIGHT, as_phone
from support.rows import insert, sql

pytestmark = pytest.mark.usefixtures("clinic")
NAMES = ["José García", "Ann Garciaparra", "Seán O’Brien", "Łukasz Strauß-Møller", "Ольга Ёлкина", "王伟"]
MANY = """
    INSERT INTO mednet.doctors (id, name) SELECT 'd' || n, 'Lee ' || n FROM generate_series(100, 159) AS n;
    INSERT INTO mednet.questions (id, title, created_at)
    SELECT 'q' || n, 'Case ' || n, now() - n * interval '1 h' FROM generate_series(100, 329) AS n;
    INSERT INTO mednet.placements (question_id, action)
    SELECT id, 'pin' FROM mednet.questions WHERE id > 'q1'"""
SMALLEST_TARGET = """() => Math.min(
    ...[...document.querySelectorAll("header a, nav a, button, select, summary")]
    .flatMap((each) => [each.offsetWidth, each.offsetHeight]))"""


def texts(page, selector):
    return page.locator(selector).all_inner_texts()


def test_a_name_is_found_however_it_is_typed(page, site):
    insert(site, "doctors", [{"id": f"n{n}", "name": name} for n, name in enumerate(NAMES)])
    insert(site, "doctors", [{"id": "apart", "name": unicodedata.normalize("NFD", "Zoë Müller")}])
    for typed, found in [
        ("Garcia", ["José García", "Ann Garciaparra"]),
        ("García, José", ["José García"]),
        ("Dr. José García", ["José García"]),
        ("Jose Garcia, M.D., Ph.D.", ["José García"]),
        ("O'Brien", ["Seán O’Brien"]),
        ("lukasz strauss moller", ["Łukasz Strauß-Møller"]),
        ("ЕЛКИНА", ["Ольга Ёлкина"]),
        ("王", ["王伟"]),
        ("zoe muller", [unicodedata.normalize("NFD", "Zoë Müller")]),
        ("stone urology", ["Bob Stone"]),
        ("n0", ["José García"]),
        ("%.*", []),
    ]:
        page.visit("/doctors", q=typed)
        assert texts(page, "#found li a") == found, typed


def test_any_name_finds_itself(site):
    with site.connect() as connection:

        @given(st.text(st.characters(max_codepoint=0x52F, min_codepoint=32), min_size=1, max_size=20))
        @settings(max_examples=150)
        def check(typed):
            name = "".join(c for c in typed if c.isalpha() and len(unicodedata.normalize("NFKC", c)) == 1)
            connection.execute(
                "SELECT '' ~ ALL (%s::text[])", [name_patterns(typed)]
            )  # Postgres can read them
            [(is_found,)] = connection.execute("SELECT %s ~ ALL (%s::text[])", [name, name_patterns(name)])
            assert is_found

        check()


def test_every_list_leads_to_its_end_and_a_page_past_that_is_the_last(page, site):
    sql(site, MANY)
    for path, query, within, heading, last_page in [
        ("/doctors", {"q": "lee"}, "#found", "60 found", 10),
        ("/questions", {}, "#placed", "Pinned and blocked", 6),
        ("/edits", {}, "#changes", "232 in all, the newest first", 7),
    ]:
        page.visit(path, **query)
        card = page.locator(within)
        first = texts(page, f"{within} li")
        follow(page, "Next", card)
        assert len(first) == 25 and not set(first) & set(texts(page, f"{within} li"))
        follow(page, "Last", card)
        assert texts(page, f"{within} h2") == [heading] and card.locator("li").count() == last_page

    page.visit("/questions", page=999)
    assert texts(page, "#found h2") == ["232 unanswered, the longest waiting first"]
    expect(page.locator("#found nav")).to_contain_text("Page 10 of 10")
    expect(page.locator("#found li").last).to_contain_text("Case 100")


def test_a_question_shows_its_whole_body_its_answers_and_its_audience(page, site):
    sql(
        site,
        "UPDATE mednet.questions SET body = repeat('A long case. ', 400) || 'The end.', audience = 'board'",
    )
    insert(site, "doctor_groups", [{"doctor_id": id, "name": "board"} for id in ("ann", "cy")])
    answer = "INSERT INTO mednet.answers VALUES (:doctor, 'q', :doctor, :body, :votes, :is_accepted, now())"
    sql(site, answer, doctor="ann", body="Popular.", votes=9, is_accepted=False)
    sql(site, answer, doctor="cy", body=MARKUP, votes=1, is_accepted=True)
    sql(
        site, "INSERT INTO mednet.activity SELECT id, 'q', 'answer', now() FROM mednet.doctors WHERE id < 'c'"
    )
    page.visit("/question", id="q")

    assert texts(page, "#answers li a") == ["Cy Okafor", "Ann Reyes", "Bob Stone"]
    assert texts(page, "#answers .body") == [MARKUP, "Popular."]
    look(page, "answers")
    page.get_by_text("Read it all").click()
    assert page.locator("main > .prose").inner_text().endswith("A long case. The end.")
    sql(site, "UPDATE mednet.questions SET is_anonymous = true, author_id = 'ann'")
    page.reload()
    assert texts(page, "#answers h2") == ["3 answers"] and texts(page, "#answers li a") == []

    expect(page.locator(".facts")).to_contain_text("Only for the group board, of 2 members")
    follow(page, "board")
    assert texts(page, "#found li a") == ["Ann Reyes", "Cy Okafor"]


def test_a_doctors_page_has_their_availability_papers_record_and_earlier_impressions(page, site):
    sql(
        site,
        """UPDATE mednet.doctors SET max_requests = 2, is_expert = true;
        INSERT INTO mednet.publications (id, title, is_retracted) VALUES ('p', 'A trial', true);
        INSERT INTO mednet.publication_authors VALUES ('p', 'ann');
        INSERT INTO mednet.routes (question_id, doctor_id, expires_at)
        VALUES ('q', 'ann', now() - interval '1 h'), ('r', 'ann', now() + interval '1 h');
        INSERT INTO mednet.questions (id, title, is_anonymous, created_at) VALUES ('s', 'Shy', true, now());
        INSERT INTO mednet.impressions (doctor_id, question_id, shown_at, reason, position)
        VALUES ('ann', 'q', '2026-01-01Z', 'new', 9), ('ann', 'q', '2026-01-02Z', 'cites_you', 3),
               ('ann', 'r', '2026-01-03Z', 'pinned', 1), ('ann', 's', '2026-01-03Z', 'new', 2)""",
    )
    page.visit("/questions")  # before anything has ended the request
    expect(page.locator("#found li").first).to_contain_text("Ann Reyes (expired)")
    page.visit("/doctors")
    assert texts(page, "#found .figure") == ["1 open"]

    follow(page, "Ann Reyes")
    assert texts(page, "#asked .tag") == ["open", "expired"]
    expect(page.locator("#availability")).to_contain_text(re.compile("1 of 2 open requests.*expired", re.S))
    assert texts(page, "#papers .tag") == ["retracted"]
    assert texts(page, "#shown li a") == ["Question r", "Question q"]
    look(page, "expert")
    search(page, "q")
    for words in "Cites a paper of yours", "Last on 2026-01-02 · feed":
        expect(page.locator("#shown li").last).to_contain_text(words)

    for change, place, words in [
        ("away_until = 'infinity'", "#availability", "away until further notice"),
        ("status = 'deactivated'", "#feed", "Their account is deactivated, so they get no list."),
    ]:
        sql(site, f"UPDATE mednet.doctors SET {change}")
        page.reload()
        expect(page.locator(place)).to_contain_text(words)


def test_earlier_impressions_do_not_set_an_anonymous_asker_apart(page, site):
    sql(site, "INSERT INTO mednet.questions VALUES ('s', 'Shy', '', 'ann', true, 'published', '2020-01-01Z')")

    def show(**feeds):
        for doctor, ids in feeds.items():
            for position, id in enumerate(ids, 1):
                row = "(doctor_id, question_id, shown_at, position) VALUES (:doctor, :id, now(), :position)"
                sql(site, f"INSERT INTO mednet.impressions {row}", doctor=doctor, id=id, position=position)

    def listed(doctor):
        page.visit("/doctor", id=doctor)
        return texts(page, "#shown li")

    show(ann="q", bob="sq")
    sql(site, "INSERT INTO mednet.placements (question_id, action) VALUES ('s', 'pin')")
    show(ann="qr", bob="sq")  # the pin takes a place on every page but its author's
    assert listed("ann") == listed("bob") and "Question q" in listed("ann")[0]
    sql(site, "DELETE FROM mednet.placements")
    assert listed("ann") == listed("bob")
    show(ann="r")
    assert len(listed("ann")) == 2


def test_the_overview_notices_silence_and_times_answers_by_the_kind_of_request(page, site):
    sql(site, MANY)
    sql(
        site,
        """INSERT INTO mednet.impressions (doctor_id, question_id, shown_at)
        VALUES ('ann', 'q', now() - interval '45 days');
        INSERT INTO mednet.routes (question_id, doctor_id, source, by_knowledge, routed_at, expires_at)
        SELECT 'q' || n, 'ann', CASE WHEN n < 120 THEN 'model' ELSE 'editor' END, n < 120,
               now() - interval '2 days', now() FROM generate_series(100, 123) AS n;
        INSERT INTO mednet.activity
        SELECT CASE WHEN n < 117 THEN 'ann' ELSE 'bob' END, 'q' || n, 'answer', now() - interval '45 h'
        FROM generate_series(115, 123) AS n""",
    )

    def waits(kind):
        table = page.locator(f"h4:text('{kind}, from the request') + table")
        return [" ".join(row.split()) for row in table.locator("tr").all_inner_texts()]

    go(page, "Overview")
    once_there(page, page.get_by_text("No impression has been logged for 45 days"))
    once_there(page, page.locator("#answers"))
    expect(page.locator("#health")).to_have_text("Needs attention")
    assert waits("Asked for what they know") == [
        "within an hour 0% of 20, 0% by them",
        "within 6 hours 25% of 20, 10% by them",
        "within a day 25% of 20, 10% by them",
    ]
    assert waits("Asked by an editor or an app")[1] == "within 6 hours 100% of 4, 0% by them"
    with as_phone(page):
        look(page, "answering")

    page.visit("/sign-in")
    sign_in(page, add_key(site, "Al", "analyst"))
    assert waits("Asked for what they know") and not waits("Asked by an editor or an app")


def test_on_a_phone_targets_fit_a_finger_large_text_fits_and_the_pin_form_is_near(page, site):
    sql(site, MANY)
    sql(site, "UPDATE mednet.questions SET body = repeat('A long case. ', 400)")
    sql(
        site,
        """INSERT INTO mednet.routes (question_id, doctor_id, expires_at)
        SELECT 'q', id, now() + interval '1 day' FROM mednet.doctors LIMIT 20""",
    )
    with as_phone(page):
        for path, query in ("/questions", {}), ("/question", {"id": "q"}):
            page.visit(path, **query)
            assert page.evaluate(SMALLEST_TARGET) >= 44
        assert page.get_by_label("Specialty").bounding_box()["y"] < HEIGHT
        page.evaluate("document.documentElement.style.fontSize = '200%'")
        assert (
            page.locator("nav a").first.evaluate("link => parseFloat(getComputedStyle(link).fontSize)") >= 28
        )
        look(page, "large-text")


def test_an_unknown_address_gets_a_page_in_a_browser_and_json_in_an_app(page):
    for path in "/nothing", "/question/place":
        assert page.visit(path).status == 404
        expect(page.get_by_role("alert")).to_have_text("There is no such page.")
    look(page, "not-found")
    assert page.request.get(page.url.replace("question/place", "nothing")).json()["detail"] == "Not Found"
    go(page, "Doctors")
