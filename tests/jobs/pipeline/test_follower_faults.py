"""The fault benchmark's checks see each kind of damage."""

from follower_faults import Audit
from stages.traffic import Traffic, unreflected, unrouted

from support.sites import load_generated
from support.waiting import wait_for

ENTRY = "MATCH (d)-[r:RECOMMENDED {task: 'view', rank: 20}]->(q) WITH * ORDER BY d.id SKIP $skip LIMIT 1"
DAMAGE = (
    "SET r.release = 99",
    "CREATE (d)-[copy:RECOMMENDED]->(q) SET copy = properties(r)",
    "SET d.listed_at = d.listed_at - duration('PT1S') DELETE r",
)


def test_the_checks_notice_what_is_lost_broken_or_older(site, mednet, tmp_path):
    load_generated(site, tmp_path)
    mednet("refresh", "--model", "popularity")
    audit, traffic, events = Audit(site), Traffic(site, 0, lambda doctor: []), []
    assert (audit.broken_lists(), audit.stamps_back()) == (set(), 0)
    for skip, damage in zip((0, 1, 3), DAMAGE, strict=True):
        site.graph.write(f"{ENTRY} {damage}", skip=skip)
    assert (len(audit.broken_lists()), audit.stamps_back()) == (3, 1)

    site.graph.write("MATCH (d:Doctor) REMOVE d.listed_at")
    with traffic.flowing():
        wait_for(lambda: events.extend(traffic.new_events()) or events)
    asked = [traffic.ask()]
    mednet("sync")
    assert (unreflected(site.graph, events), unrouted(site.graph, asked)) == (events, set(asked))
    mednet("update")
    assert (unreflected(site.graph, events), unrouted(site.graph, asked)) == ([], set())
