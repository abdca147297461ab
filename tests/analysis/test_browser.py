"""The saved queries on a graph small enough to know their answers, and the kit in real Neo4j Browser."""

import re
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from http.client import HTTPConnection

import pytest
from playwright.sync_api import expect

from mednet.analysis.browser.kit import kit_queries
from mednet.analysis.vectors import index_questions
from mednet.etl.communities import Community, Reading, replace_communities
from mednet.schema.browser import FOLDER
from mednet.serving.wording import SENTENCES
from mednet.store.snapshots import catch_up
from mednet.store.sync import sync_site
from support.homes import start_command
from support.programs import chromium_page
from support.rows import insert, sql

THEN = datetime(2024, 1, 1, tzinfo=UTC)
READER = 'o\'neil "$k" \\ </script>'
QUESTIONS = {
    "read": ("Heart failure dose", "heart", "published"),
    "offered": ("Heart failure diet", "heart", "published"),
    "gone": ("Heart failure dose, again", "heart", "removed"),
    "other": ("Skin rash", "skin", "closed"),
    "another": ("Skin itch", "skin", "closed"),
}
NO_PATH = "The graph has no path to show for this reason"
PUBLISHED = """
MATCH (reader:Doctor {id: $reader}), (expert:Doctor {id: 'expert'}), (q {id: 'offered'}), (gone {id: 'gone'})
CREATE (reader)-[:RECOMMENDED {task: 'view', rank: 1, score: 0.5, reason: 'similar', reason_id: 'read'}]->(q),
       (reader)-[:RECOMMENDED {task: 'view', rank: 2, score: 0.1, reason: 'new'}]->(gone),
       (q)-[:ROUTED_TO {rank: 1, expires_at: datetime() + duration('P1D')}]->(expert),
       (q)-[:ROUTED_TO {rank: 2, expires_at: datetime() - duration('P1D')}]->(reader),
       (:Release {id: 1, model: 'hybrid', published_at: datetime(), horizon_days: 7})"""


@pytest.fixture
def filled(site):
    insert(site, "doctors", [{"id": READER, "name": "Reader"}, {"id": "expert", "name": "Expert"}])
    for id, (title, topic, status) in QUESTIONS.items():
        insert(site, "questions", [{"id": id, "title": title, "status": status, "created_at": THEN}])
        insert(site, "question_topics", [{"question_id": id, "topic": topic}])
    insert(site, "questions", [{"id": "wordless", "status": "draft", "created_at": THEN}])
    insert(site, "publications", [{"id": "doi:1", "title": "A trial"}])
    insert(site, "citations", [{"question_id": id, "publication_id": "doi:1"} for id in ("read", "offered")])
    events = [(READER, "read", "view"), ("expert", "read", "answer"), ("expert", "offered", "view")]
    columns = ("doctor_id", "question_id", "kind", "occurred_at")
    insert(site, "activity", [dict(zip(columns, (*event, THEN), strict=True)) for event in events])
    index_questions(site, catch_up(site).snapshot)
    site.graph.write(PUBLISHED, reader=READER)
    communities = [
        Community("D1", "doctor", "all", [(READER, 0, 0)]),
        Community("Q1", "question", "heart", []),
    ]
    replace_communities(site.graph, communities, [Reading("D1", "Q1", 1, 1.0, 2.0)], "view", "clear")
    site.graph.read("CALL db.awaitIndexes()")
    return site


@contextmanager
def opened():
    """The address that `mednet browser` prints, while it runs."""
    with start_command("browser", "--no-open", "--port", 0) as process:
        try:
            yield re.search(r"http\S+", process.stdout.readline())[0]
        finally:
            process.terminate()


def test_every_saved_query_gives_what_it_says(filled):
    results = {query.name: filled.graph.read(query.text) for query in kit_queries(filled.graph)}
    paths = {
        tuple(node.get("id") or node["name"] for node in row["path"].nodes) for row in results.pop("why")
    }
    assert paths == {
        (READER, "read"),
        *((READER, "read", via, "offered") for via in ("heart", "doi:1", "expert")),
    }
    [(acted, about)] = results.pop("history")
    assert (acted.end_node["id"], about.end_node["name"]) == ("read", "heart")
    assert {row["c"]["id"]: bool(row["reads"]) for row in results.pop("communities")} == {
        "D1": True,
        "Q1": False,
    }
    assert {row["question"] for row in results.pop("search")} == {"read", "offered"}
    assert [row["question"] for row in results.pop("similar") if row["cosine"] > 0.5] == ["read"]
    assert [(row["release"], row["model"]) for row in results.pop("releases")] == [(1, "hybrid")]
    assert [(row["doctor"], row["open_requests"]) for row in results.pop("load")] == [("expert", 1)]
    assert {name: list(map(tuple, rows)) for name, rows in results.items()} == {
        "feed": [(1, "offered", "Heart failure diet", 0.5, "similar", "read")],
        "experts": [("expert", "Expert", None, 1, 1)],
        "unanswered": [("offered", "Heart failure diet", "2024-01-01", 1, 1)],
        "papers": [("doi:1", "A trial", 2, 0)],
        "reading": [("all", "read", "Heart failure dose", 1, 2)],
        "topics": [("heart", 2, 1, 50.0)],
        "knowledge": [],
    }


def test_no_saved_query_but_a_members_feed_shows_a_closed_question(filled):
    def showing(id):
        examples = {"doctor": READER, "question": "offered", "words": "heart", "community": "D1"}
        names = [query.name for query in kit_queries(filled.graph)]
        found = {name: repr(run_saved(filled, name, **examples)) for name in names}
        return [name for name, rows in found.items() if f"'{id}'" in rows or QUESTIONS[id][0] in rows]

    close = "MATCH (q:Question) SET q.audience = CASE q.id WHEN $id THEN 'Board' END"
    filled.graph.write(
        "MATCH ()-[r:RECOMMENDED]->() SET r.reason_id = null "
        "WITH * MATCH ()-[route:ROUTED_TO]->() SET route.by_knowledge = true"
    )
    assert showing("read") == ["why", "history", "search", "similar", "reading"]
    for id in ("read", "offered"):
        filled.graph.write(close, id=id)
        assert showing(id) == []
    filled.graph.write("MATCH (d:Doctor) SET d.groups = ['Board']")
    assert showing("offered") == ["feed"]


def test_a_closed_question_has_no_vector_and_shapes_none(site):
    def vectors():
        return dict(
            site.graph.read("MATCH (q:Question) WHERE q.embedding IS NOT NULL RETURN q.id, q.embedding")
        )

    titles = {id: title for id, (title, *_) in QUESTIONS.items()}
    insert(site, "questions", [{"id": id, "title": titles[id], "created_at": THEN} for id in titles])
    index_questions(site, catch_up(site).snapshot)
    before = vectors()
    insert(site, "questions", [{"id": "z", "title": "Skin rash diet", "audience": "A", "created_at": THEN}])
    index_questions(site, earlier := catch_up(site).snapshot)
    assert vectors() == before and "read" in before

    sql(site, "UPDATE mednet.questions SET audience = 'A' WHERE id = 'read'")
    sync_site(site)
    assert vectors().keys() == before.keys() - {"read"}
    index_questions(site, earlier)
    assert "read" not in vectors()


def run_saved(site, name, **parameters):
    """With parameters in place of its examples, so that Neo4j plans it once."""
    return site.graph.read(next(FOLDER.glob(f"queries/*-{name}.cypher")).read_text("utf-8"), **parameters)


def titled(site, titles):
    site.graph.write(
        "UNWIND keys($titles) AS id "
        "CREATE (:Question {id: id, title: $titles[id], open_title: $titles[id], status: 'published'})"
        "-[:ABOUT]->(:Topic {name: 'time to treatment ' + replace(id, '_', ' ')})",
        titles=titles,
    )
    site.graph.read("CALL db.awaitIndexes()")


def test_the_search_takes_any_text_as_words(site):
    titles = {
        "straight": "Crohn's disease and O'Neil",
        "curly": "Diet in Crohn’s, by O’Neil",
        "bare": "Crohn disease: how to dose",
        "drugs": "5-FU/LV at 2.5 mg in t(9;22)",
        "theatre": "5 hours in the OR",
        "hep a": "Vaccines for hepatitis A",
        "hep b": "A vaccine for hepatitis B",
    }
    titled(site, titles)
    crohn = {"straight", "curly", "bare"}
    spellings = [
        (["Crohn", "crohn's", "CROHN’S", "‘Crohn’s’,", "cro*"], crohn),
        (["O'Neil", "o’neil"], {"straight", "curly"}),
        (["5-FU/LV", "2.5 mg", "t(9;22)", '"5-FU"'], {"drugs"}),
        (["dose AND crohn", "NOT dose", "dose OR", "[dose TO crohn]", "dose " * 2000], {"bare"}),
        (["OR"], {"theatre"}),
        (["hepatitis A", "Hepatitis-A"], {"hep a"}),
        ([""], set()),
    ]
    wanted = {words: ids for texts, ids in spellings for words in texts}
    for sign in [*'+-!(){}[]^"~*?:\\/<>=', "&&", "||"]:
        wanted |= {sign: set(), f"{sign}crohn": crohn, f"crohn{sign}": crohn, f"dose {sign} crohn": {"bare"}}
    found = {words: {row["question"] for row in run_saved(site, "search", words=words)} for words in wanted}
    assert found == wanted


def test_the_example_of_the_search_is_a_telling_word_of_a_title(site):
    titled(site, {"first": "When to stop anticoagulation?", "second": "How to restart anticoagulation?"})
    [search] = [query for query in kit_queries(site.graph) if query.name == "search"]
    assert '"anticoagulation"' in search.text and len(site.graph.read(search.text)) == 2


def why(site, task="view", rank=1):
    """With what an analyst edits as parameters too."""
    text = (FOLDER / "queries/02-why.cypher").read_text("utf-8")
    edited = text.replace("'view' AS task, 1 AS rank", "$task AS task, $rank AS rank")
    return site.graph.read(edited, doctor=READER, task=task, rank=rank)


def spelled(path):
    steps = zip(path.relationships, path.nodes[1:], strict=True)
    return " ".join(f"{link.type} {node.get('id') or node['name']}" for link, node in steps)


def test_why_explains_any_entry_for_any_reason_and_keeps_secrets(filled):
    """One test, since filling the site takes longer than any of its steps."""
    filled.graph.write(
        """MATCH (d:Doctor {id: $reader}), (expert:Doctor {id: 'expert'}), (read:Question {id: 'read'}),
                 (q:Question {id: 'offered'})
        SET d.specialty = 'Cardiology', expert.specialty = 'Cardiology'
        CREATE (d)-[:AUTHORED]->(:Publication {id: 'read'})<-[:CITES]-(q), (d)-[:ANSWERED]->(read),
               (read)<-[:AUTHORED]-(:Doctor {id: 'asker'})-[:AUTHORED]->(q), (d)-[:VIEWED]->(q),
               (d)-[:FOLLOWS]->(:Topic {name: 'read'})<-[:ABOUT]-(q),
               (d)-[:RECOMMENDED {task: 'answer', rank: 1}]->(q)
        FOREACH (n IN range(1, 9) | CREATE (read)-[:ABOUT]->(:Topic {name: 'rare ' + n})<-[:ABOUT]-(q))""",
        reader=READER,
    )
    assert_each_reason_has_its_paths_or_a_note(filled)
    assert_no_anonymous_author_or_closed_question_is_on_a_path(filled)
    assert_an_entry_that_is_gone_gives_way_to_the_next(filled)


def explained(site, reason, id=None):
    change = "MATCH ()-[r:RECOMMENDED {task: 'answer'}]->() SET r.reason = $reason, r.reason_id = $id"
    site.graph.write(change, reason=reason, id=id)
    return why(site, "answer")


def assert_each_reason_has_its_paths_or_a_note(site):
    wanted = {
        ("similar", "read"): "VIEWED read",
        ("answered_similar", "read"): "ANSWERED read",
        ("topic", "heart"): "VIEWED read ABOUT heart ABOUT offered",
        ("followed", "read"): "FOLLOWS read ABOUT offered",
        ("cites_you", "read"): "AUTHORED read CITES offered",
        ("wrote", "read"): "AUTHORED read",
        ("same_paper", "doi:1"): "VIEWED read CITES doi:1 CITES offered",
        ("asker", None): "VIEWED read AUTHORED asker AUTHORED offered",
        ("specialty", None): "VIEWED offered",
        ("seen", None): "VIEWED offered",
        ("about", None): "It shares words with the interests on their profile, which are not in the graph",
        ("pinned", None): "An editor pinned it",
        ("trending", None): "It is drawing readers on the site",
        ("new", None): "It was asked recently",
        ("fallback", None): "A general suggestion, for want of history",
        ("predicted", None): "No single reason stands out, or its evidence is gone",
        ("a user's own", None): NO_PATH,
    }
    assert SENTENCES.keys() - {reason for reason, _ in wanted} == {"asked", "saved", "read"}  # of digests
    for (reason, id), said in wanted.items():
        rows = explained(site, reason, id)
        assert [row["note"] or spelled(row["path"]) for row in rows if row["is_reason"]] == [said], reason
        assert (rows[0]["reason"], rows[0]["is_reason"]) == (reason, True) and len(rows) > 5


def assert_no_anonymous_author_or_closed_question_is_on_a_path(site):
    """Even before a sync has removed the edges and withdrawn the reason."""
    hide = "MATCH (q:Question) SET q.is_anonymous = q.id = $anonymous, q.audience = $audiences[q.id]"
    for id in ("offered", "read"):
        site.graph.write(hide, anonymous=id, audiences={})
        first, *others = explained(site, "asker")
        assert first["note"] == NO_PATH and not [row for row in others if "asker" in spelled(row["path"])]
    site.graph.write(hide, anonymous="", audiences={"read": "Board"})
    for reason in (("similar", "read"), ("topic", "heart"), ("same_paper", "doi:1"), ("asker", None)):
        rows = explained(site, *reason)
        assert rows[0]["note"] == NO_PATH and QUESTIONS["read"][0] not in repr(rows)


def assert_an_entry_that_is_gone_gives_way_to_the_next(site):
    def ranks(start=1):
        return {(row["rank"], row["title"]) for row in why(site, rank=start)}

    site.graph.write(
        """MATCH (d:Doctor {id: $reader}), (q:Question) WHERE q.id IN keys($ranks)
        CREATE (d)-[:RECOMMENDED {task: 'view', rank: $ranks[q.id], reason: 'new'}]->(q)""",
        reader=READER,
        ranks={"other": 4, "another": 5},
    )
    # The first has been read, the second removed, and the third is not there.
    assert (ranks(), ranks(5), ranks(6)) == ({(4, "Skin rash")}, {(5, "Skin itch")}, set())
    site.graph.write("MATCH (q:Question {id: 'other'}) SET q.audience = 'Board'")
    assert ranks() == {(5, "Skin itch")}


def test_a_request_by_knowledge_comes_with_its_evidence(site):
    insert(
        site, "doctors", [{"id": id, "is_expert": id == "author"} for id in ("author", "wise", "new", "keen")]
    )
    insert(site, "questions", [{"id": id, "title": f"Question {id}", "created_at": THEN} for id in "12"])
    insert(site, "publications", [{"id": id, "title": f"Paper {id}"} for id in "13"])
    for doctor in ("author", "wise"):  # each has both, under one id, so only the reason tells them apart
        insert(site, "publication_authors", [{"publication_id": id, "doctor_id": doctor} for id in "13"])
        insert(site, "answers", [{"id": doctor, "question_id": "1", "doctor_id": doctor, "created_at": THEN}])
    sync_site(site)
    request = {"question_id": "2", "expires_at": datetime.now(UTC) + timedelta(days=1), "by_knowledge": True}
    routes = [
        {"doctor_id": "keen", "reason": "predicted", "by_knowledge": False},
        {"doctor_id": "new", "reason": "about"},
        {"doctor_id": "wise", "reason": "answered_similar", "reason_id": "1"},
        {"doctor_id": "author", "reason": "wrote", "reason_id": "1"},
    ]
    for route in routes:
        insert(site, "routes", [request | route])
    sync_site(site)

    rows = run_saved(site, "knowledge")

    assert [(*row[:5], row["path"] and row["path"].relationships[0].type) for row in rows] == [
        ("Question 2", "author", True, "wrote", "Paper 1", "AUTHORED"),
        ("Question 2", "wise", False, "answered_similar", "Question 1", "ANSWERED"),
        ("Question 2", "new", False, "about", None, None),
    ]
    assert rows[0]["request"].end_node == rows[0]["path"].start_node


def test_the_saved_files_run_on_an_empty_graph(site, mednet, tmp_path):
    mednet("browser", "--save", tmp_path)
    assert [site.graph.read(path.read_text()) for path in tmp_path.glob("*.cypher")] == [[]] * 14
    assert (tmp_path / "style.grass").is_file()


def test_an_analyst_logs_in_to_browser_and_runs_saved_queries(filled):
    filled.graph.write(  # the list has lost its first entry, and the next is on a followed topic
        """MATCH (d)-[r:RECOMMENDED]->() SET r.rank = r.rank + 1, r.reason = 'followed', r.reason_id = 'heart'
        WITH DISTINCT d MATCH (topic:Topic {name: 'heart'}) CREATE (d)-[:FOLLOWS]->(topic)"""
    )
    with opened() as address, chromium_page() as page:
        page.goto(address)
        page.get_by_test_id("password").fill(filled.neo4j_login.password)
        page.get_by_test_id("connect").click()
        expect(page.get_by_text("Who reads what, who is asked to answer, and why.")).to_be_visible()

        page.get_by_test_id("navigationFavorites").click()
        page.get_by_text("mednet", exact=True).first.click()
        for title in ("A doctor's feed", "Why this recommendation?"):
            script = page.get_by_test_id(f"scriptTitle-{title}")
            script.hover()
            script.locator("..").get_by_title("Run").click()
        expect(page.get_by_role("cell", name="Heart failure diet")).to_be_visible()
        expect(page.locator("svg .node circle[fill='#3B6FD4']")).to_have_count(2)  # doctors, in our style
        expect(page.locator("svg .relationship", has_text="FOLLOWS")).to_have_count(1)
        page.evaluate("fetch('https://reports.test/').catch(() => {})")  # Browser's own calls are at random
        assert page.outside == []

        for path, host, status in (("/db/neo4j/tx", "localhost", 404), ("/kit/", "other.test", 403)):
            connection = HTTPConnection(address.split("/")[2])
            connection.request("GET", path, headers={"Host": host})
            assert connection.getresponse().status == status
