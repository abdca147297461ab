from datetime import UTC, datetime, timedelta

import pytest

from mednet.etl.routes import close_routes, open_routes, write_routes
from mednet.schema.queries import query
from mednet.store.sync import sync_site
from support.graphs import experts, fill, joined
from support.rows import sql

NOW = datetime.now(UTC)
WEEK = timedelta(days=7)


@pytest.fixture(autouse=True)
def routed(site):
    fill(site)
    sync_site(site)
    write_routes(site.graph, experts(("open", "cy"), ("quiet", "bob")), 1, NOW, NOW + WEEK)


def test_the_shipped_queries_find_a_route_from_both_ends(site):
    [expert] = site.graph.read(query("experts"), question="open")
    [request] = site.graph.read(query("open_requests"), doctor="cy")
    assert (expert["id"], expert["score"], expert["reason_id"]) == ("cy", 0.25, None)
    assert (request["title"], request["expires_at"].to_native()) == ("Statins after eighty", NOW + WEEK)


def test_a_route_lasts_across_releases_until_it_expires(site):
    write_routes(site.graph, experts(("open", "cy"), ("open", "bob")), 2, NOW + WEEK / 2, NOW + 2 * WEEK)
    assert close_routes(site.graph, NOW + WEEK / 2) == 0
    assert close_routes(site.graph, NOW + WEEK) == 2
    assert open_routes(site.graph).to_numpy().tolist() == [["open", "bob", 1]]


def test_an_expired_route_is_hidden_at_once_and_deleted_by_the_next_sync(site):
    write_routes(site.graph, experts(("quiet", "ann")), 1, NOW - 2 * WEEK, NOW - WEEK)
    assert site.graph.read(query("open_requests"), doctor="ann") == []
    assert [row["id"] for row in site.graph.read(query("experts"), question="quiet")] == ["bob"]
    sync_site(site)
    assert len(open_routes(site.graph)) == 2


@pytest.mark.parametrize(
    "change",
    [
        "INSERT INTO mednet.activity VALUES ('007', 'open', 'answer', now())",
        "INSERT INTO mednet.activity VALUES ('cy', 'open', 'dismiss', now())",
        "UPDATE mednet.questions SET status = 'closed' WHERE id = 'open'",
        "UPDATE mednet.questions SET status = 'removed' WHERE id = 'open'",
        "UPDATE mednet.doctors SET routable = false WHERE id = 'cy'",
        "UPDATE mednet.doctors SET status = 'DEACTIVATED' WHERE id = 'cy'",
    ],
)
def test_a_route_ends_and_is_not_written_again(site, change):
    sql(site, change)
    sync_site(site)
    assert joined(site, "ROUTED_TO") == [("bob", "quiet")]
    write_routes(site.graph, experts(("open", "cy")), 2, NOW, NOW + WEEK)
    assert joined(site, "ROUTED_TO") == [("bob", "quiet")]
