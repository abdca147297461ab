from mednet.store.sync import check_site, sync_site
from support.graphs import assert_graph_equals_tables, fill
from support.rows import sql, with_triggers_off

ANN, OPEN = "(d:Doctor {id: 'ann'})", "(q:Question {id: 'open'})"

# What someone did to the graph, and the line that `check` should answer with.
DAMAGE = {
    "MATCH (d:Doctor {id: 'cy'}) DELETE d": ("Doctor", "missing from the graph", "'cy'"),
    "CREATE (:Topic {name: 'stray'})": ("Topic", "only in the graph", "'stray'"),
    "CREATE (:Question {id: 7})": ("Question", "without a text id", "has 7"),
    "CREATE (:Publication)": ("Publication", "without a text id", "has None"),
    f"MATCH {ANN} SET d.name = 'Anne'": (
        "Doctor",
        "with other properties",
        "'ann': name is 'Ann' in Postgres and 'Anne' in the graph",
    ),
    f"MATCH {OPEN} REMOVE q.keywords": ("Question", "with other properties", "null in the graph"),
    "MATCH (p:Publication {id: 'doi:1'}) SET p.published_at = 'then'": (
        "Publication",
        "with other properties",
        "2022-11-27T00:00:00+00:00 in Postgres and not a valid time",
    ),
    "MATCH ()-[r:SAVED]->() DELETE r": ("SAVED", "missing from the graph", "doctor 'bob' -> question 'open'"),
    f"MATCH {ANN}, {OPEN} CREATE (d)-[:DISMISSED]->(q)": ("DISMISSED", "only in the graph", "'ann'"),
    f"MATCH {OPEN}-[:ABOUT]->(t) CREATE (q)-[:ABOUT]->(t)": ("ABOUT", "repeated", "topic 'lipids'"),
    "MATCH ()-[r:ANSWERED]->() SET r.count = 2": ("ANSWERED", "with other properties", "count is 1"),
    f"MATCH {OPEN}-[r:CITES]->() SET r.first_at = r.first_at + duration('PT0.000001S')": (
        "CITES",
        "with other properties",
        "00:00:00.000001",
    ),
    "MATCH (d:Doctor {id: 'bob'}), (q:Question {id: 'secret'}) CREATE (q)-[:ROUTED_TO]->(d)": (
        "ROUTED_TO",
        "forbidden",
        "anonymous question 'secret' is joined to its author",
    ),
    f"MATCH (d:Doctor {{id: '007'}}), {OPEN} CREATE (d)-[:RECOMMENDED]->(q)": (
        "RECOMMENDED",
        "forbidden",
        "deactivated doctor '007'",
    ),
}


def test_each_kind_of_difference_is_named_and_then_repaired(site):
    fill(site)
    sql(site, "UPDATE mednet.doctors SET status = 'deactivated' WHERE id = '007'")
    sync_site(site)
    assert not check_site(site).counts
    for query in DAMAGE:
        site.graph.write(query)
    report = check_site(site)
    expected = {(name, kind): 1 for name, kind, _ in DAMAGE.values()}
    assert report.counts == expected | {("ROUTED_TO", "only in the graph"): 1}  # the forbidden one
    for name, kind, detail in DAMAGE.values():
        assert detail in report.examples[name, kind][0]
    assert sync_site(site, full=True).written == len(DAMAGE)
    assert not check_site(site).counts
    assert_graph_equals_tables(site)


def test_writes_that_bypass_the_triggers_are_found_and_only_a_few_are_listed(site):
    sync_site(site)
    with_triggers_off(site, "doctors", "INSERT INTO mednet.doctors SELECT generate_series(1, 9)")
    lines = list(check_site(site, sync_first=True).lines())
    assert (lines[0], len(lines), lines[-1]) == ("Doctor: 9 missing from the graph", 7, "  and 4 more")
