import pytest

from mednet.etl import erase
from mednet.etl.erase import erase_doctor
from mednet.etl.errors import EtlError
from mednet.etl.publish import publish_lists
from mednet.schema.tables import metadata
from mednet.store.snapshots import catch_up
from mednet.store.sync import sync_site
from support.graphs import assert_graph_equals_tables, day, event, fill, joined, lists
from support.rows import insert, sql


@pytest.fixture(autouse=True)
def synced(site):
    fill(site)
    catch_up(site)


def tables_naming(site, doctor):
    query = "SELECT FROM {} AS row WHERE row::text LIKE :pattern"
    return [name for name in metadata.tables if sql(site, query.format(name), pattern=f"%{doctor}%")]


def test_no_trace_of_the_id_is_left(site):
    publish_lists(site.graph, lists(bob_view=["quiet"]), 1, 0)
    site.graph.write("""
        MATCH (d:Doctor) WHERE d.id IN ['ann', 'bob']
        MERGE (shared:Community {id: 'shared'}) MERGE (own:Community {id: d.name})
        CREATE (shared)<-[:IN_COMMUNITY]-(d)-[:IN_COMMUNITY]->(own)""")
    assert "mednet.update_queue" in tables_naming(site, "bob")
    erase_doctor(site.engine, site.graph, "bob")
    assert tables_naming(site, "bob") == []
    assert sorted(row[0] for row in site.graph.read("MATCH (c:Community) RETURN c.id")) == ["Ann", "shared"]
    assert joined(site, "RECOMMENDED") == []
    assert "bob" not in catch_up(site).snapshot.doctors.index
    site.graph.write("MATCH (c:Community) DETACH DELETE c")
    assert_graph_equals_tables(site)


def test_later_rows_are_dropped_without_an_error(site):
    for doctor in ("bob", "007", "bob"):
        erase_doctor(site.engine, site.graph, doctor)
    insert(site, "doctors", [{"id": "bob"}, {"id": "007"}, {"id": "dee"}])
    insert(site, "questions", [{"id": "later", "author_id": "bob", "created_at": day(20)}])
    insert(site, "publication_authors", [{"publication_id": "NA", "doctor_id": "bob"}])
    sql(
        site,
        "UPDATE mednet.questions SET author_id = 'bob'; UPDATE mednet.doctors SET id = 'bob' WHERE id = 'cy'",
    )
    with site.connect() as connection, connection.cursor().copy("COPY mednet.activity FROM STDIN") as copy:
        for doctor in ("bob", "dee"):
            copy.write_row(list(event(doctor, "later").values()))
    sync_site(site)
    assert tables_naming(site, "bob") == []
    assert sql(site, "SELECT id FROM mednet.doctors WHERE id IN ('007', 'cy')") == [("cy",)]
    assert ("dee", "later") in joined(site, "VIEWED")


def test_an_unknown_id_is_refused_and_stays_usable(site):
    with pytest.raises(EtlError, match="no doctor 'dee'"):
        erase_doctor(site.engine, site.graph, "dee")
    assert sql(site, "SELECT mednet.is_erased('dee')") == [(False,)]


def test_it_gives_way_to_the_sites_own_transaction(site, monkeypatch):
    monkeypatch.setattr(erase, "ATTEMPTS", 1)
    with site.connect() as writer:
        writer.execute("INSERT INTO mednet.activity VALUES ('bob', 'quiet', 'view', now())")
        with pytest.raises(EtlError, match="nothing was erased"):
            erase_doctor(site.engine, site.graph, "bob")
    assert sql(site, "SELECT mednet.is_erased('bob')") == [(False,)]
