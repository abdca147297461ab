"""Followers and their publisher, a round at a time."""

from datetime import timedelta

import pandas as pd
import pytest

from mednet.etl.publish import read_lists
from mednet.gnn.data.patch import patched
from mednet.serving import publisher as rounds
from mednet.serving.follower import Follower, Outdated
from mednet.serving.publisher import Publisher
from mednet.store.monitoring.look import look
from mednet.store.site import Site
from mednet.store.snapshots import catch_up, prune, read_from_tables
from mednet.store.sync import sync_site
from mednet.text.default_encoder import FILES
from support.graphs import fill, joined
from support.rows import insert, sql
from support.sites import load_tiny, newest_event
from support.snapshots import assert_same_snapshot
from support.tiny import right_answers

ANN, BOB = "Oncology-d0", "Neurology-d1"


@pytest.fixture
def site(site, mednet, monkeypatch):
    """With a release, and no budget: a list is written only if it is owed."""
    load_tiny(site)
    monkeypatch.setenv("MEDNET_MODEL", "support.sites:Moody")
    monkeypatch.setattr(rounds, "SPACING", dict.fromkeys(rounds.SPACING, 0))
    monkeypatch.setattr(rounds, "ROUND_SECONDS", 0)  # one step of the backlog in each
    monkeypatch.setattr(Follower, "is_resting", False)
    site.settings.follow_budget, site.settings.view_list_size, site.settings.answer_list_size = 0, 2, 2
    monkeypatch.setenv("MEDNET_VIEW_LIST_SIZE", "2")
    monkeypatch.setenv("MEDNET_ANSWER_LIST_SIZE", "2")
    mednet("refresh")
    return site


def view(site, doctor, question):
    at = newest_event(site) + timedelta(minutes=1)
    insert(
        site, "activity", [{"doctor_id": doctor, "question_id": question, "kind": "view", "occurred_at": at}]
    )


def ask(site, id):
    insert(site, "questions", [{"id": id, "title": "Migraines with auras", "created_at": newest_event(site)}])


def follower_of(site):
    return Follower(site, *read_from_tables(site))


def publisher_of(site):
    return Publisher(site, catch_up(site))


def take_in(follower):
    polled = follower.poll()
    follower.take(polled)
    return polled.keys


def ranked(follower):
    recommender = follower.recommender
    rows = pd.concat(lists.rows for lists in recommender.lists(recommender.doctor_ids()))
    return {(row.doctor_id, row.task, row.rank): row.score for row in rows.itertuples()}


def listed_since(site, moment):
    later = "MATCH (d:Doctor) WHERE d.listed_at > $moment RETURN d.id"
    return {id for (id,) in site.graph.read(later, moment=moment)}


def lag(site):
    return look(site.settings).lists.lag_seconds


def drain(publisher):
    while publisher.round():
        pass


def test_followers_read_the_log_each_at_its_own_pace_and_through_an_erasure(site, mednet):
    eager, slow = follower_of(site), follower_of(site)
    before = ranked(slow)
    view(site, ANN, right_answers()[ANN])
    ask(site, "new")
    mednet("update")

    keys = take_in(eager)
    assert (keys.of("activity"), keys.of("question")) == ([(ANN, right_answers()[ANN])], ["new"])
    assert not take_in(eager).size

    mednet("erase", BOB, "--yes")
    for follower in (eager, slow):
        take_in(follower)
        assert BOB not in follower.recommender.doctor_ids()
    assert ranked(eager) == pytest.approx(ranked(slow)) != before
    # The traffic to expect is worked out at each load, and moves all probabilities a little.
    assert ranked(eager) == pytest.approx(ranked(follower_of(site)), rel=0.002)


def test_a_publisher_knows_of_no_node_that_the_graph_lacks(site):
    server, publisher = follower_of(site), publisher_of(site).follower
    ask(site, "new")

    assert take_in(server).of("question") == ["new"] and not take_in(publisher).size
    sync_site(site)
    assert take_in(publisher).of("question") == ["new"] and not take_in(server).size


def test_one_statement_gives_what_an_export_would(site):
    snapshot, mark = read_from_tables(site)
    follower = Follower(site, snapshot, mark)
    fill(site)
    sql(site, "DELETE FROM mednet.doctors WHERE id = :id", id=BOB)
    insert(site, "doctor_topics", [{"doctor_id": ANN, "topic": "gout", "stance": "mute"}])

    assert_same_snapshot(patched(snapshot, follower.poll().change), catch_up(site, full=True).snapshot)


def test_a_follower_learns_who_asked_anonymously_and_rescores_nobody_for_it(site):
    publisher = publisher_of(site)
    asked = {"id": "whispered", "author_id": ANN, "is_anonymous": True, "created_at": newest_event(site)}
    insert(site, "questions", [asked])
    drain(publisher)
    assert publisher.follower.anonymous_author("whispered") == ANN
    assert (ANN, "whispered") not in joined(site, "RECOMMENDED")

    start = publisher.follower.mark.at
    view(site, ANN, "whispered")
    drain(publisher)
    assert listed_since(site, start) == set()

    sql(site, "UPDATE mednet.questions SET is_anonymous = false")
    drain(publisher)
    assert publisher.follower.anonymous_author("whispered") is None


def test_a_removal_reaches_the_lists_in_the_next_round_however_long_the_backlog(site, monkeypatch):
    monkeypatch.setattr(rounds, "BATCH", 1)
    publisher = publisher_of(site)
    ask(site, "new")
    while not publisher.backlog.doctors:
        publisher.round()
    _, blocked = joined(site, "RECOMMENDED")[0]
    insert(site, "placements", [{"question_id": blocked, "action": "block"}])

    assert publisher.round()

    assert blocked not in {question for _, question in joined(site, "RECOMMENDED")}


def test_an_erasure_reaches_the_model_in_the_next_round_however_long_the_backlog(site, mednet, monkeypatch):
    monkeypatch.setattr(rounds, "BATCH", 1)
    publisher = publisher_of(site)
    ask(site, "new")
    while not publisher.backlog.doctors:
        publisher.round()
    erased = list(publisher.backlog.doctors)[-1]
    mednet("erase", erased, "--yes")

    assert publisher.round()

    assert erased not in publisher.follower.recommender.known_doctor_ids()
    drain(publisher)
    assert erased not in dict(joined(site, "RECOMMENDED")) and lag(site) == 0


def test_a_follower_says_when_it_cannot_go_on(site, mednet, tmp_path):
    def outrun():
        view(site, ANN, "Neurology-q1")
        catch_up(site).done()
        sql(site, "UPDATE mednet.update_queue SET queued_at = now() - interval '2 hours'")
        prune(site)

    for accident, reason in (
        (outrun, "no longer leads"),
        (lambda: sync_site(site, full=True), "no longer leads"),
        (lambda: sql(site, "TRUNCATE mednet.citations"), "in bulk"),
        (lambda: mednet("refresh"), "release 2 is live"),
        (lambda: mednet("rollback"), "release 3 is live"),
    ):
        follower = follower_of(site)
        accident()
        sync_site(site)
        with pytest.raises(Outdated, match=reason):
            follower.poll()

    site.settings.text_encoder, site.settings.encoder_folder = None, tmp_path
    follower = follower_of(site)
    follower.poll()
    for name in FILES:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    with pytest.raises(Outdated, match="encoder has been fetched"):
        follower.poll()


def test_the_log_keeps_what_is_young_or_owed_or_that_a_refresh_may_need(site):
    def queued():
        return {key for (key,) in sql(site, "SELECT key FROM mednet.update_queue")}

    insert(site, "doctors", [{"id": "listed"}])
    catch_up(site).done()
    assert "listed" in queued()
    insert(site, "doctors", [{"id": "owed"}])
    sync_site(site)
    sql(site, "UPDATE mednet.update_queue SET queued_at = now() - interval '2 hours'")
    with Site(site.settings) as other, other.locks.holding("training"):
        prune(site)
    assert "listed" in queued()
    prune(site)
    assert queued() == {"owed"}


def test_one_who_acts_goes_first_and_a_successor_finishes_a_new_question(site, monkeypatch):
    monkeypatch.setattr(rounds, "BATCH", 4)
    first = publisher_of(site)
    start = first.follower.mark.at
    ask(site, "new")
    while not first.backlog.doctors or first.backlog.chores:
        assert first.round()
    first.round()
    view(site, waiting := list(first.backlog.doctors)[-1], right_answers()[waiting])

    first.round()

    assert right_answers()[waiting] not in set(
        read_lists(site.graph, [waiting]).query("task == 'view'").question_id
    )
    assert len(listed_since(site, start)) == 5 and lag(site) > 0
    sql(site, "DELETE FROM mednet.routes")
    monkeypatch.setattr(rounds, "BATCH", 100)
    drain(publisher_of(site))
    assert listed_since(site, start) == set(right_answers())
    assert [question for _, question in joined(site, "ROUTED_TO")] == ["new"] * 3
    assert lag(site) == 0


def test_others_are_reached_by_the_site_list_and_as_the_budget_allows(site):
    publisher = publisher_of(site)
    start = publisher.follower.mark.at
    view(site, ANN, "Neurology-q1")
    drain(publisher)
    assert listed_since(site, start) == {ANN} and lag(site) == 0
    assert site.graph.read("MATCH (s:SiteList) WHERE s.listed_at > $start RETURN s", start=start)

    site.settings.follow_budget = 10**9
    drain(publisher)
    assert listed_since(site, start) == set(right_answers())


def test_a_new_release_gets_a_site_list_with_no_change_at_all_and_a_restart_leaves_it_alone(site):
    stamps = "MATCH (s:SiteList)-[:SUGGESTS]->() RETURN DISTINCT s.listed_at"
    drain(publisher_of(site))
    first = site.graph.read(stamps)
    drain(publisher_of(site))
    assert len(first) == 1 and site.graph.read(stamps) == first


def test_what_an_update_beside_it_had_not_seen_is_still_written(site, monkeypatch):
    monkeypatch.setattr(rounds, "BATCH", 4)
    view(site, ANN, "Neurology-q1")
    update = catch_up(site)
    ask(site, "new")
    publisher = publisher_of(site)
    publisher.round()
    update.done()

    monkeypatch.setattr(rounds, "BATCH", 100)
    drain(publisher)

    assert listed_since(site, update.as_of) == set(right_answers())


def test_a_round_closes_the_routes_that_its_changes_end(site):
    publisher = publisher_of(site)
    ask(site, "new")
    drain(publisher)
    (gone, _), (expert, _), _ = joined(site, "ROUTED_TO")

    sql(site, "UPDATE mednet.doctors SET routable = false WHERE id = :id", id=gone)
    sync_site(site, sweep=False)
    assert len(joined(site, "ROUTED_TO")) == 2
    sql(site, "INSERT INTO mednet.activity VALUES (:id, 'new', 'answer', now())", id=expert)
    sync_site(site, sweep=False)
    assert joined(site, "ROUTED_TO") == []


def test_a_successor_mends_what_was_written_after_a_sync_had_forbidden_it(site):
    sql(site, "UPDATE mednet.doctors SET status = 'deactivated' WHERE id = :id", id=ANN)
    sync_site(site)
    late = "MATCH (d:Doctor {id: $id}), (q:Question {id: 'Neurology-q1'}) CREATE (d)-[:RECOMMENDED]->(q)"
    site.graph.write(late, id=ANN)

    drain(publisher_of(site))

    assert ANN not in dict(joined(site, "RECOMMENDED"))
