import pytest

from mednet.etl.publish import publish_lists
from mednet.store.sync import check_site, sync_site
from support.graphs import assert_graph_equals_tables, event, fill, joined, lists
from support.rows import insert, sql

CHANGES = [
    "UPDATE mednet.doctors SET name = NULL, routable = false WHERE id = 'ann'",
    "UPDATE mednet.questions SET created_at = created_at + interval '1 hour'",
    "UPDATE mednet.publications SET published_at = '2001-02-03'",
    "UPDATE mednet.questions SET is_anonymous = NOT is_anonymous",
    "UPDATE mednet.questions SET author_id = 'bob' WHERE id = 'open'",
    "UPDATE mednet.questions SET author_id = 'ann' WHERE id = 'open'",
    "UPDATE mednet.doctors SET id = 'robert' WHERE id = 'bob'",
    "UPDATE mednet.questions SET id = 'renamed' WHERE id = 'open'",
    "UPDATE mednet.publications SET id = 'doi:2' WHERE id = 'doi:1'",
    "UPDATE mednet.question_topics SET topic = 'fats' WHERE topic = 'lipids'",
    "DELETE FROM mednet.question_keywords WHERE keyword = 'Age'",
    "DELETE FROM mednet.activity WHERE kind = 'view'",
    "DELETE FROM mednet.doctors WHERE id = 'ann'",
    "DELETE FROM mednet.questions WHERE id = 'closed'",
    "DELETE FROM mednet.publications WHERE id = '1e5'",
    "TRUNCATE mednet.activity, mednet.question_keywords",
    "TRUNCATE mednet.publications CASCADE",
    "TRUNCATE mednet.doctors CASCADE",
]


@pytest.fixture(autouse=True)
def synced(site):
    fill(site)
    sync_site(site)


def test_every_kind_of_change_reaches_the_graph(site):
    assert_graph_equals_tables(site)
    for statement in CHANGES:
        sql(site, statement)
        result = sync_site(site)
        assert result.written and not result.was_full, statement
        assert_graph_equals_tables(site)


def test_only_what_the_log_names_is_looked_at(site):
    site.graph.write("MATCH (d:Doctor {id: 'cy'}) SET d.name = 'tampered'")
    with site.connect() as connection, connection.cursor().copy("COPY mednet.activity FROM STDIN") as copy:
        copy.write_row(["ann", "quiet", "view", "2024-02-01"])
    assert sync_site(site).written == 1
    assert ("ann", "quiet") in joined(site, "VIEWED")
    assert sync_site(site, full=True).written == 1


def test_a_transaction_that_commits_late_is_not_lost(site):
    with site.connect() as slow:
        slow.execute("INSERT INTO mednet.doctors (id) VALUES ('slow')")
        insert(site, "doctors", [{"id": "quick"}])
        assert sync_site(site).written == 1
    assert sync_site(site).written == 1
    assert_graph_equals_tables(site)


def test_times_without_a_date_do_not_stall_the_sync(site):
    sql(site, "UPDATE mednet.doctors SET joined_at = 'infinity' WHERE id = 'ann'")
    sql(site, "INSERT INTO mednet.activity VALUES ('cy', 'open', 'view', '-infinity')")
    sync_site(site)
    assert ("cy", "open") in joined(site, "VIEWED")
    assert not check_site(site).counts


def test_nothing_joins_a_question_to_its_author_once_it_is_anonymous(site):
    publish_lists(site.graph, lists(cy_view=["open", "quiet"]), 1, 0)
    site.graph.write(
        "MATCH (d:Doctor {id: 'cy'}), (q:Question {id: 'open'}) "
        "CREATE (q)-[:ROUTED_TO {expires_at: datetime('2999')}]->(d), (d)-[:PINNED]->(q)"
    )
    insert(site, "activity", [event("cy", "open", "comment")])
    sync_site(site)
    sql(site, "UPDATE mednet.questions SET author_id = 'cy', is_anonymous = true WHERE id = 'open'")
    sync_site(site)
    assert [tuple(row) for row in site.graph.read("MATCH (:Doctor {id: 'cy'})--(q) RETURN q.id")] == [
        ("quiet",)
    ]


def test_a_deactivated_doctor_loses_lists_and_keeps_history(site):
    publish_lists(site.graph, lists(bob_view=["quiet"], cy_view=["quiet"]), 1, 0)
    sql(site, "UPDATE mednet.doctors SET status = 'DeActivated' WHERE id = 'bob'")
    sync_site(site)
    assert joined(site, "RECOMMENDED") == [("cy", "quiet")]
    assert_graph_equals_tables(site)


def test_a_full_sync_leaves_lists_and_users_own_things_alone(site):
    publish_lists(site.graph, lists(cy_view=["quiet"]), 1, 0)
    site.graph.write("""
        MATCH (d:Doctor {id: 'ann'})-[r:ANSWERED]->(q)
        SET d:Editor, d.badge = 'gold', d.name = 'wrong', r.grade = 5, r.count = 9
        CREATE (d)-[:LIKES]->(q), (d)-[:VIEWED]->(:Video {id: 'v'})""")
    assert sync_site(site, full=True).written == 2
    [found] = site.graph.read("""
        MATCH (:Video)<-[:VIEWED]-(d:Editor)-[r:ANSWERED]->(q)<-[:LIKES]-(d)
        RETURN d.badge, d.name, r.grade, r.count""")
    assert tuple(found) == ("gold", "Ann", 5, 1)
    assert joined(site, "RECOMMENDED") == [("cy", "quiet")]


@pytest.mark.parametrize(
    "accident",
    ["MATCH (n) DETACH DELETE n", "MATCH (s:MednetState), (t:Topic) SET s.position = 0 DETACH DELETE t"],
    ids=["lost", "restored from a backup"],
)
def test_a_plain_sync_rebuilds_a_graph_that_has_not_followed(site, accident):
    site.graph.write(accident)
    assert sync_site(site).was_full
    assert_graph_equals_tables(site)
    assert not sync_site(site).was_full
