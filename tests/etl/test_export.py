from mednet.etl import export
from mednet.etl.export import export_graph
from mednet.etl.publish import publish_lists
from mednet.gnn.data.relations import ASKED, CITES, DISMISSED, VIEWED, WROTE
from mednet.store.sync import sync_site
from support.graphs import AWKWARD, day, fill, lists
from support.snapshots import assert_same_snapshot


def by_ids(snapshot, relation):
    sources, targets = snapshot.nodes[relation.source].index, snapshot.nodes[relation.target].index
    rows = snapshot.edges[relation].itertuples(index=False)
    return {(sources[source], targets[target]): tuple(rest) for source, target, *rest in rows}


def at(number):
    return day(number).timestamp()


def test_a_snapshot_holds_the_graph(site):
    fill(site)
    sync_site(site)
    snapshot = export_graph(site.graph)
    assert snapshot.now == at(12)
    assert by_ids(snapshot, VIEWED) == {
        ("bob", "open"): (at(6), 2, at(8)),
        ("ann", "secret"): (at(10), 1, at(10)),
        ("ann", "closed"): (at(11), 1, at(11)),
        (AWKWARD, AWKWARD): (at(12), 1, at(12)),
    }
    assert by_ids(snapshot, DISMISSED) == {("007", "quiet"): (at(-5), 1, at(-5))}
    assert by_ids(snapshot, ASKED) == {("ann", "open"): (at(1),), ("007", "closed"): (at(3),)}
    assert by_ids(snapshot, CITES) == {("open", "doi:1"): (at(1),), ("secret", "1e5"): (at(9),)}
    assert by_ids(snapshot, WROTE)[AWKWARD, "1e5"] == (float("-inf"),)
    assert snapshot.doctors.loc["007"].tolist() == ["", "", "active", False, -1.749999, ""]
    assert snapshot.questions.loc[AWKWARD, "title"] == AWKWARD
    assert snapshot.questions.loc["open", "keywords"] == f"{AWKWARD}\nAge\nstatin"
    assert list(snapshot.nodes["publication"].index) == ["1e5", "NA", "doi:1"]


def test_lists_and_page_sizes_make_no_difference(site, monkeypatch):
    fill(site)
    sync_site(site)
    before = export_graph(site.graph)
    publish_lists(site.graph, lists(cy_view=["open"]), 1, 0)
    monkeypatch.setattr(export, "NODE_PAGE", 1)
    monkeypatch.setattr(export, "LINK_PAGE", 2)
    assert_same_snapshot(export_graph(site.graph), before)
