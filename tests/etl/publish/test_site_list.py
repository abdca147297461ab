from datetime import timedelta

import pytest

from mednet.etl.publish import publish_lists, publish_site_list
from mednet.schema.queries import query
from mednet.store.sync import sync_site
from support.graphs import AWKWARD, day, event, fill, lists, site_rows
from support.rows import insert, sql


@pytest.fixture(autouse=True)
def synced(site):
    fill(site)
    sync_site(site)


def feed(site, doctor, task="view"):
    rows = site.graph.read(query("fresh_feed"), doctor=doctor, task=task, k=20)
    return [(row["source"], row["id"]) for row in rows]


def test_the_own_list_is_given_unless_it_is_old_empty_or_missing(site):
    own, general = [("own", "quiet")], [("site", AWKWARD), ("site", "closed")]
    publish_lists(site.graph, lists(cy_view=["quiet"], cy_answer=["quiet"]), 1, 0, as_of=day(1))
    assert (feed(site, "cy"), feed(site, "stranger")) == (own, [])
    parameters = {"doctor": "cy", "task": "view", "k": 1}
    [plain], [fresh] = (site.graph.read(query(name), **parameters) for name in ("feed", "fresh_feed"))
    assert fresh.items() == [*plain.items(), ("source", "own")]

    rows = site_rows(view=[AWKWARD, "closed"])
    publish_site_list(site.graph, rows, 1, day(1) + timedelta(minutes=15))
    assert (feed(site, "cy"), feed(site, "bob"), feed(site, "stranger")) == (own, general, general)
    publish_site_list(site.graph, rows, 1, day(1) + timedelta(minutes=16))
    assert (feed(site, "cy"), feed(site, "cy", "answer")) == (general, own)

    publish_lists(site.graph, lists(cy_view=["quiet"], bob_view=["quiet"]), 1, 0, as_of=day(2))
    assert feed(site, "cy") == feed(site, "bob") == own
    site.graph.write("MATCH (d:Doctor {id: 'bob'}) REMOVE d.listed_at")
    insert(site, "activity", [event("cy", "quiet")])
    sync_site(site)
    assert feed(site, "cy") == feed(site, "bob") == general


def test_it_is_replaced_whole_when_it_differs_and_is_not_older(site):
    first, second = site_rows(view=["quiet", "secret"], answer=["open"]), site_rows(view=["open"])
    assert publish_site_list(site.graph, first, 1, day(1))
    assert not publish_site_list(site.graph, first, 1, day(3))
    assert not publish_site_list(site.graph, second, 1, day(2))
    assert feed(site, "cy") == [("site", "quiet")]
    assert publish_site_list(site.graph, second, 1, day(4))
    assert (feed(site, "cy"), feed(site, "cy", "answer")) == ([("site", "open")], [])


def test_it_shows_nothing_anonymous_deleted_or_personal(site):
    rows = site_rows(view=["secret", "open", "closed", "quiet", AWKWARD])
    rows = rows.assign(reason=["new", "new", "new", "specialty", "mine"], reason_id=[None] * 4 + ["secret"])
    publish_site_list(site.graph, rows, 1, day(1))
    sql(site, "UPDATE mednet.questions SET is_anonymous = true WHERE id = 'open'")
    sql(site, "DELETE FROM mednet.questions WHERE id = 'closed'")
    sync_site(site)

    found = site.graph.read(query("fresh_feed"), doctor="ann", task="view", k=20)

    assert [row.values("id", "reason", "reason_id") for row in found] == [
        ["quiet", "fallback", None],
        [AWKWARD, "fallback", None],
    ]
