from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta, timezone

import pandas as pd
import pytest

from mednet.etl.publish import Published, publish_lists, read_lists, record_release
from mednet.etl.publish import lists as publishing
from mednet.gnn.data.lists import LIST_COLUMNS, Lists
from mednet.schema.queries import query
from mednet.store.sync import check_site, sync_site
from support.graphs import AWKWARD, day, event, fill, joined, lists
from support.rows import insert, sql

MANY = [f"q{number}" for number in range(19)]


@pytest.fixture(autouse=True)
def synced(site):
    fill(site)
    insert(site, "questions", [{"id": id, "created_at": day(1)} for id in MANY])
    sync_site(site)


def feed(site, doctor, task="view"):
    return [
        (row["id"], row["release"]) for row in site.graph.read(query("feed"), doctor=doctor, task=task, k=20)
    ]


def test_what_is_published_is_read_back(site):
    rows = [
        (AWKWARD, "answer", 1, "open", 0.125, "topic", AWKWARD),
        (AWKWARD, "view", 1, "quiet", 0.5, "fallback", None),
        ("cy", "view", 1, AWKWARD, 0.25, "trending", None),
    ]
    batch = Lists(["cy", AWKWARD, "ann"], pd.DataFrame(rows, columns=LIST_COLUMNS))
    assert publish_lists(site.graph, [batch], 1, 0) == Published(written=3, unchanged=0)
    assert list(read_lists(site.graph, batch.doctor_ids).itertuples(index=False)) == rows
    assert publish_lists(site.graph, [batch], 2, 0) == Published(written=0, unchanged=3)
    assert read_lists(site.graph, []).empty


def test_only_lists_that_changed_get_the_new_release(site, monkeypatch):
    monkeypatch.setattr(publishing, "DOCTORS", 2)
    first = lists(ann_view=MANY[:3], ann_answer=["q1"], bob_view=["q1"], cy_view=["q1"], cy_answer=["q2"])
    publish_lists(site.graph, first, 1, 0.1)
    second = lists(ann_view=["q2", "q5"], ann_answer=["q1"], bob_view=[], cy_view=["q3"])
    assert publish_lists(site.graph, second, 2, 0.1) == Published(written=4, unchanged=1)
    assert feed(site, "ann") == [("q2", 2), ("q5", 2)]
    assert feed(site, "ann", "answer") == [("q1", 1)]
    assert feed(site, "cy") == [("q3", 2)]
    assert len(joined(site, "RECOMMENDED")) == 4


# What happens to the last question of both of cy's lists, and the lists that must then be rewritten.
CHANGES = {
    "SELECT :id": set(),
    "INSERT INTO mednet.activity VALUES ('cy', :id, 'view', now())": {"view"},
    "INSERT INTO mednet.activity VALUES ('cy', :id, 'answer', now())": {"view", "answer"},
    "INSERT INTO mednet.activity VALUES ('cy', :id, 'dismiss', now())": {"view", "answer"},
    "UPDATE mednet.questions SET status = 'closed' WHERE id = :id": {"answer"},
    "UPDATE mednet.questions SET status = 'removed' WHERE id = :id": {"view", "answer"},
    "UPDATE mednet.questions SET author_id = 'cy' WHERE id = :id": {"view", "answer"},
    "UPDATE mednet.questions SET author_id = 'cy', is_anonymous = true WHERE id = :id": {"view", "answer"},
}


def test_a_small_change_is_written_only_if_a_question_has_become_ineligible(site):
    fresh = [*MANY[:9], "q10"]
    for (change, rewritten), last in zip(CHANGES.items(), MANY[11:], strict=True):
        publish_lists(site.graph, lists(cy_view=[*MANY[:9], last], cy_answer=[*MANY[:9], last]), 1, 0)
        sql(site, change, id=last)
        sync_site(site)

        publish_lists(site.graph, lists(cy_view=fresh, cy_answer=fresh), 2, 0.1)

        found = {task for task in ("view", "answer") if feed(site, "cy", task)[-1] == ("q10", 2)}
        assert found == rewritten, change


def test_a_failure_leaves_both_of_a_doctors_lists_as_they_were(site):
    publish_lists(site.graph, lists(cy_view=["q1"], cy_answer=["q1"]), 1, 0)
    [broken] = lists(cy_view=["q2"], cy_answer=["q2"])
    broken.rows["reason"] = ["trending", {"not": "storable"}]
    with pytest.raises(Exception, match="Property values"):
        publish_lists(site.graph, [broken], 2, 0.1)
    assert feed(site, "cy") == feed(site, "cy", "answer") == [("q1", 1)]


def test_a_doctor_deactivated_since_the_ranking_gets_nothing(site):
    sql(site, "UPDATE mednet.doctors SET status = 'Deactivated' WHERE id = 'cy'")
    sync_site(site)
    publish_lists(site.graph, lists(cy_view=["q1"], ann_view=["q1"]), 1, 0)
    assert joined(site, "RECOMMENDED") == [("ann", "q1")]


def test_the_feed_drops_what_was_viewed_since(site):
    publish_lists(site.graph, lists(cy_view=["q1", "q2"]), 1, 0)
    insert(site, "activity", [event("cy", "q1", "save")])
    sync_site(site)
    assert feed(site, "cy") == [("q2", 1)]


def test_a_release_is_recorded_once(site):
    for _ in range(2):
        record_release(site.graph, 3, "hybrid", 7.0)
    [found] = site.graph.read(
        "MATCH (r:Release) RETURN r.id, r.model, r.horizon_days, r.published_at <= datetime()"
    )
    assert tuple(found) == (3, "hybrid", 7.0, True)


def test_a_question_that_is_stored_twice_ends_up_once(site):
    publish_lists(site.graph, lists(cy_view=["q1", "q1", "q2"]), 1, 0)
    publish_lists(site.graph, lists(cy_view=["q2", "q1", "q3"]), 2, 0.1)
    assert feed(site, "cy") == [("q2", 2), ("q1", 2), ("q3", 2)]


def test_in_exact_order_only_a_drift_of_the_scores_is_spared(site):
    [stored] = lists(ann_view=MANY[:10])
    swapped = stored.rows.assign(question_id=[*MANY[:8], MANY[9], MANY[8]])
    for rows, written in (
        (stored.rows.assign(score=stored.rows["score"] * 0.9), 0),
        (stored.rows.assign(score=stored.rows["score"] * 0.5), 1),
        (stored.rows.assign(reason="new"), 1),
        (swapped, 1),
    ):
        publish_lists(site.graph, [stored], 1, 0)
        assert publish_lists(site.graph, [Lists(["ann"], rows)], 1, 0.1, exact_order=True).written == written


def stamps(site):
    found = site.graph.read("MATCH (d:Doctor) WHERE d.listed_at IS NOT NULL RETURN d.id, d.listed_at")
    return {id: stamp.to_native() for id, stamp in found}


def test_older_lists_never_replace_newer_ones(site):
    publish_lists(site.graph, lists(cy_view=["q1"]), 1, 0, as_of=day(2))
    late = publish_lists(site.graph, lists(cy_view=["q2"], ann_view=["q2"]), 2, 0, as_of=day(1))
    assert late == Published(written=1, unchanged=0)
    assert (feed(site, "cy"), feed(site, "ann")) == ([("q1", 1)], [("q2", 2)])
    assert stamps(site) == {"cy": day(2), "ann": day(1)}

    same_moment = day(2).astimezone(timezone(timedelta(hours=-5)))
    assert publish_lists(site.graph, lists(cy_view=["q3"]), 3, 0, as_of=same_moment).written == 1


def test_a_list_that_is_confirmed_is_stamped_and_sync_leaves_the_stamp(site):
    for moment in (day(1), day(2)):
        publish_lists(site.graph, lists(cy_view=["q1"]), 1, 0.1, as_of=moment)
    assert not check_site(site).counts
    sql(site, "UPDATE mednet.doctors SET name = 'Cy' WHERE id = 'cy'")
    sync_site(site, full=True)
    assert stamps(site) == {"cy": day(2)}


def test_of_writers_that_race_the_latest_wins_whole(site):
    """The latest list is often the one that is stored, so that its writer has only to confirm it."""

    def publish(number):
        questions = MANY[number % 2 :][:10]
        doctors = ["ann", "bob", "cy"][:: 1 if number % 3 else -1]
        batch = lists(**{f"{doctor}_view": questions for doctor in doctors})
        publish_lists(site.graph, batch, 1, 0, as_of=day(number))

    with ThreadPoolExecutor(4) as pool:
        for last in range(3, 32, 4):
            list(pool.map(publish, range(last, last - 4, -1)))
            assert stamps(site) == dict.fromkeys(["ann", "bob", "cy"], day(last))
            assert read_lists(site.graph, ["ann", "bob", "cy"])["question_id"].tolist() == MANY[1:11] * 3


def test_a_question_that_is_deleted_during_the_write_is_left_out(site):
    waiting = "SHOW TRANSACTIONS YIELD status WHERE status STARTS WITH 'Blocked' RETURN status"
    with site.graph.driver.session() as session, ThreadPoolExecutor(1) as pool:
        deleting = session.begin_transaction()
        deleting.run("MATCH (q:Question {id: 'q2'}) DETACH DELETE q").consume()
        published = pool.submit(publish_lists, site.graph, lists(cy_view=["q1", "q2"]), 1, 0)
        while not (published.done() or site.graph.read(waiting)):
            pass
        deleting.commit()
        assert published.result().written == 1
    assert feed(site, "cy") == [("q1", 1)]


def test_only_a_member_gets_a_closed_question_and_loses_it_in_a_reload_beside_an_edit(site):
    sql(site, "UPDATE mednet.questions SET audience = 'a board' WHERE id = 'q1'")
    insert(site, "doctor_groups", [{"doctor_id": "cy", "name": "a board"}])
    sync_site(site)

    publish_lists(site.graph, lists(cy_view=["q1", "q2"], ann_view=["q1"]), 1, 0)
    assert set(joined(site, "RECOMMENDED")) == {("cy", "q1"), ("cy", "q2")}

    sql(site, "TRUNCATE mednet.doctor_groups; UPDATE mednet.questions SET title = 'Edited' WHERE id = 'q1'")
    sync_site(site)
    assert set(joined(site, "RECOMMENDED")) == {("cy", "q2")}
