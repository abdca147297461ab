"""schema/graph.py is the graph's one declaration."""

import pytest

from mednet.etl import export
from mednet.etl.sync import run
from mednet.gnn import load_snapshot
from mednet.gnn.data.relations import NODE_COLUMNS, RELATIONS
from mednet.schema import graph
from mednet.schema.cypher import declared_values
from mednet.store.snapshots import catch_up
from support.graphs import fill
from support.rows import sql


def test_models_read_only_what_is_declared():
    relations = {
        (link.source.subject, kind.lower(), link.target.subject)
        for link in graph.LINKS
        for kind in link.types
    }
    properties = {node.subject: node.properties.keys() for node in graph.NODES}

    assert set(RELATIONS) <= relations
    assert all(columns.keys() <= properties[kind] for kind, columns in NODE_COLUMNS.items())


def test_a_node_type_that_is_only_declared_reaches_the_graph_and_pytorch_geometric(site, monkeypatch):
    named = "FROM mednet.doctors WHERE specialty IS NOT NULL"
    specialty = graph.Node("Specialty", {}, f"SELECT DISTINCT specialty AS name {named}", key="name")
    rows = f"SELECT id AS source, specialty AS target, 'PRACTISES' AS type {named}"
    practises = graph.Link(graph.DOCTOR, ("PRACTISES",), specialty, {}, anchor="source", sql=rows)
    fill(site)
    catch_up(site).done()  # the site had a working snapshot before the type was added
    nodes, links = (*graph.NODES, specialty), (*graph.LINKS, practises)
    for module, name, parts in (
        (graph, "NODES", nodes),
        (run, "PARTS", (*nodes, *links)),
        (export, "NODES", nodes),
        (export, "LINKS", links),
    ):
        monkeypatch.setattr(module, name, parts)
    sql(site, "UPDATE mednet.doctors SET name = 'touched'")
    sql(site, f"INSERT INTO mednet.changes (subject, key) SELECT 'specialty', specialty {named}")
    site.graph.migrate()

    data = load_snapshot(catch_up(site).folder)

    assert data["specialty"].id == ["Cardiology", "Oncology"]
    assert data["doctor", "practises", "specialty"].num_edges == 2


def test_a_property_that_is_not_declared_cannot_be_written():
    with pytest.raises(ValueError, match="colour"):
        declared_values(graph.RECOMMENDED, colour="'red'")
