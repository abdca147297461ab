import json

import pytest

from mednet.schema.queries import query
from mednet.store.sync import check_site, sync_site
from support.graphs import experts, fill, joined, route
from support.rows import sql


@pytest.fixture(autouse=True)
def routed(site):
    fill(site)
    assert route(site, experts(("open", "cy"), ("quiet", "bob"))) == 2


def outcomes(site):
    return sql(site, "SELECT doctor_id, outcome FROM mednet.routes WHERE ended_at IS NOT NULL")


def test_the_shipped_queries_find_a_route_from_both_ends_also_in_a_graph_that_was_lost(site):
    site.graph.write("MATCH (n) DETACH DELETE n")
    sync_site(site)

    [expert] = site.graph.read(query("experts"), question="open")
    [request] = site.graph.read(query("open_requests"), doctor="cy")
    [(expires_at,)] = sql(site, "SELECT DISTINCT expires_at FROM mednet.routes")
    assert (expert["id"], expert["score"], expert["reason_id"]) == ("cy", 0.25, None)
    assert (request["title"], request["expires_at"].to_native()) == ("Statins after eighty", expires_at)


def test_the_command_lists_an_expired_route_as_such_before_a_sync_and_writes_nothing(site, mednet):
    sql(site, "UPDATE mednet.routes SET expires_at = now() WHERE doctor_id = 'cy'")

    def listed(*words):
        rows = json.loads(mednet("routes", "list", "--format", "json", *words).stdout)
        return {row["doctor_id"]: row["outcome"] for row in rows}

    assert listed() == {"cy": "expired", "bob": None}
    assert listed("--open") == listed("--doctor", "bob") == {"bob": None}
    assert outcomes(site) == []


def test_an_open_route_is_not_written_again(site):
    assert route(site, experts(("open", "cy"), ("open", "bob")), release=2) == 1
    assert sorted(map(tuple, site.graph.read("MATCH ()-[r:ROUTED_TO]->(d) RETURN d.id, r.release"))) == [
        ("bob", 1),
        ("bob", 2),
        ("cy", 1),
    ]


@pytest.mark.parametrize(
    ("change", "outcome"),
    [
        ("INSERT INTO mednet.activity VALUES ('cy', 'open', 'answer', now())", "answered"),
        ("INSERT INTO mednet.activity VALUES ('007', 'open', 'answer', now())", "answered_by_other"),
        ("INSERT INTO mednet.activity VALUES ('cy', 'open', 'dismiss', now())", "dismissed"),
        ("UPDATE mednet.routes SET expires_at = now() WHERE doctor_id = 'cy'", "expired"),
        ("UPDATE mednet.questions SET status = 'closed' WHERE id = 'open'", "closed"),
        ("UPDATE mednet.questions SET author_id = 'cy', is_anonymous = true WHERE id = 'open'", "closed"),
        ("UPDATE mednet.doctors SET routable = false WHERE id = 'cy'", "closed"),
        ("UPDATE mednet.doctors SET status = 'DEACTIVATED' WHERE id = 'cy'", "closed"),
        ("INSERT INTO mednet.doctor_topics VALUES ('cy', 'lipids', 'mute')", "closed"),
        ("INSERT INTO mednet.placements VALUES ('open', 'block')", "closed"),
    ],
)
def test_a_route_ends_with_its_outcome_and_is_not_written_again(site, change, outcome):
    sql(site, change)
    sync_site(site, sweep=False)

    assert outcomes(site) == [("cy", outcome)]
    assert route(site, experts(("open", "cy"))) == 0
    assert joined(site, "ROUTED_TO") == [("bob", "quiet")] and not check_site(site).counts
