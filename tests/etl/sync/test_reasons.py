"""A stored reason lasts only as long as the graph bears it out."""

import pandas as pd
import pytest

from mednet.etl.publish import publish_lists
from mednet.gnn.data.lists import EXPERT_COLUMNS, LIST_COLUMNS, Lists
from mednet.store.snapshots import catch_up
from mednet.store.sync import sync_site
from support.graphs import day, event, route
from support.rows import insert, sql

# Ann asked `first` and answered it herself, and Bob read it. Each reason has a question of its own name.
LISTED = {
    "ann": {
        "similar": "first",
        "answered_similar": "first",
        "topic": "lipids",
        "same_paper": "paper",
        "cites_you": "paper",
        "own_code": "first",
        "specialty": None,
        "trending": None,
    },
    "bob": {"asker": None, "similar": "first", "seen": None},
}
ROUTED = {"answered_similar": "first", "topic": "lipids"}
ANONYMISE = "UPDATE mednet.questions SET is_anonymous = true WHERE id = 'first'"
CLOSE = "UPDATE mednet.questions SET audience = 'board' WHERE id = 'first'"
NAMING_IT = {"ann similar", "bob similar", "ann answered_similar", "ann own_code"}
BY_ANSWER = {"ann answered_similar", "route answered_similar", "route topic"}
REVEALING = {*BY_ANSWER, "ann similar", "ann topic", "ann same_paper", "ann own_code", "bob asker"}


@pytest.fixture(autouse=True)
def synced(site):
    ids = ["first", *{*LISTED["ann"], *LISTED["bob"]}]
    authors = {"first": "ann", "asker": "ann"}
    insert(site, "doctors", [{"id": "ann", "specialty": "Cardiology"}, {"id": "bob"}])
    insert(site, "questions", [{"id": id, "author_id": authors.get(id), "created_at": day(1)} for id in ids])
    insert(site, "question_topics", [{"question_id": id, "topic": "lipids"} for id in ("first", "topic")])
    insert(site, "publications", [{"id": "paper"}])
    insert(site, "publication_authors", [{"publication_id": "paper", "doctor_id": "ann"}])
    citing = ("first", "same_paper", "cites_you")
    insert(site, "citations", [{"question_id": id, "publication_id": "paper"} for id in citing])
    acts = [("ann", "first", "answer"), ("ann", "first"), ("bob", "first"), ("bob", "seen")]
    insert(site, "activity", [event(*act) for act in acts])
    sync_site(site)


def lists(explained=True):
    rows = [
        (doctor, "answer", rank, reason, 0.5, *((reason, id) if explained else ("new", None)))
        for doctor, reasons in LISTED.items()
        for rank, (reason, id) in enumerate(reasons.items(), start=1)
    ]
    return [Lists(list(LISTED), pd.DataFrame(rows, columns=LIST_COLUMNS))]


def publish(site):
    publish_lists(site.graph, lists(), 1, 0)
    routes = pd.DataFrame([(r, 1, "ann", 0.5, r, id) for r, id in ROUTED.items()], columns=EXPERT_COLUMNS)
    route(site, routes)


def withdrawn(site):
    rows = site.graph.read("""
        MATCH (d:Doctor)-[r:RECOMMENDED|ROUTED_TO]-(q)
        WHERE r.reason = 'predicted' AND r.reason_id IS NULL
        RETURN CASE type(r) WHEN 'ROUTED_TO' THEN 'route' ELSE d.id END + ' ' + q.id""")
    return {name for (name,) in rows}


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ("UPDATE mednet.questions SET title = 'Edited'; UPDATE mednet.doctors SET name = 'Edited'", set()),
        (ANONYMISE, REVEALING),
        ("UPDATE mednet.questions SET is_anonymous = true WHERE id = 'asker'", {"bob asker"}),
        ("DELETE FROM mednet.questions WHERE id = 'first'", REVEALING - {"ann own_code"} | {"bob similar"}),
        (
            "UPDATE mednet.questions SET status = 'removed' WHERE id = 'first'",
            {*NAMING_IT, "route answered_similar"},
        ),
        (CLOSE, {*NAMING_IT, "route answered_similar", "route topic"}),
        ("DELETE FROM mednet.activity WHERE kind = 'answer'", BY_ANSWER),
        ("DELETE FROM mednet.activity WHERE doctor_id = 'bob'", {"bob asker", "bob similar", "bob seen"}),
        ("DELETE FROM mednet.question_topics WHERE question_id = 'first'", {"ann topic", "route topic"}),
        ("DELETE FROM mednet.citations WHERE question_id = 'same_paper'", {"ann same_paper"}),
        ("TRUNCATE mednet.citations", {"ann same_paper", "ann cites_you"}),
        ("DELETE FROM mednet.publication_authors", {"ann cites_you"}),
        ("UPDATE mednet.doctors SET specialty = NULL", {"ann specialty"}),
    ],
)
def test_a_sync_withdraws_the_reasons_that_a_change_has_made_untrue(site, change, expected):
    publish(site)
    sql(site, change)
    sync_site(site)
    assert withdrawn(site) == expected


def test_reasons_that_were_ranked_before_the_change_and_published_after_it(site):
    catch_up(site).done()
    caught = catch_up(site)
    sql(site, ANONYMISE)
    sync_site(site)
    publish(site)
    caught.done()
    assert withdrawn(site) == REVEALING


def test_the_tolerance_keeps_an_older_reason_only_while_it_is_true(site):
    def reasons_after_a_refresh(doctor):
        publish_lists(site.graph, lists(explained=False), 2, 0.1)
        return set(
            site.graph.read("MATCH ({id: $d})-[r:RECOMMENDED]->() RETURN collect(r.reason)", d=doctor)[0][0]
        )

    publish(site)
    assert reasons_after_a_refresh("bob") == set(LISTED["bob"])
    assert reasons_after_a_refresh("ann") == {"new"}  # nothing can vouch for a user's own code
    sql(site, ANONYMISE)
    sync_site(site)
    publish(site)
    assert reasons_after_a_refresh("bob") == {"new"}


def test_no_reason_rests_on_an_erased_doctor(site, mednet):
    publish(site)
    mednet("erase", "ann", "--yes")
    assert withdrawn(site) == {"bob asker"}


def test_a_rewording_spares_the_readers_lists_unless_a_killed_sync_may_have_hidden_more(site):
    publish(site)
    site.graph.write("MATCH (q:Question {id: 'first'})-[r:ABOUT]->() DELETE r")
    sql(site, "UPDATE mednet.questions SET title = 'Edited' WHERE id = 'first'")
    sql(site, "DELETE FROM mednet.question_topics WHERE question_id = 'first'")
    sync_site(site)
    assert "ann topic" in withdrawn(site)

    site.graph.write("MATCH (:Doctor {id: 'bob'})-[r:VIEWED]->({id: 'seen'}) DELETE r")
    sql(site, "UPDATE mednet.questions SET title = 'Edited again' WHERE id = 'first'")
    sync_site(site)
    assert "bob seen" not in withdrawn(site)


def test_a_publisher_that_has_not_heard_writes_no_reason_that_names_a_closed_question(site):
    sql(site, CLOSE)
    sync_site(site)
    publish_lists(site.graph, lists(), 1, 0)
    assert withdrawn(site) == NAMING_IT
