import pytest

from mednet.etl.sync import offline
from mednet.store.sync import sync_site
from support.graphs import AWKWARD, assert_graph_equals_tables, event, fill
from support.rows import insert, sql


@pytest.mark.first
def test_the_offline_importer_loads_the_same_graph(site, monkeypatch, caplog):
    monkeypatch.setattr(offline, "FEWEST_ROWS", 0)
    fill(site)
    sql(site, "UPDATE mednet.questions SET body = repeat('long ', 1000000) WHERE id = 'quiet'")
    site.graph.write("CREATE INDEX users_own IF NOT EXISTS FOR (d:Doctor) ON (d.badge)")
    indexes = "SHOW INDEXES YIELD type, entityType, labelsOrTypes, properties, state"
    before = sorted(map(str, site.graph.read(indexes)))
    with caplog.at_level("INFO", "mednet"):
        sync_site(site)
    assert "Starting Neo4j" in caplog.text
    assert_graph_equals_tables(site)
    assert sorted(map(str, site.graph.read(indexes))) == before
    site.graph.write("DROP INDEX users_own")
    search = "CALL db.index.fulltext.queryNodes('question_titles', 'statins') YIELD node RETURN node.id"
    assert site.graph.read(search)[0][0] == "open"
    insert(site, "activity", [event("cy", AWKWARD)])
    assert sync_site(site).written == 1
