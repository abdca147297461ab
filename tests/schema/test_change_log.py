from support.graphs import fill
from support.rows import sql

LOG = "SELECT subject, key, other FROM mednet.changes"


def logged_by(site, statement):
    sql(site, "DELETE FROM mednet.changes")
    sql(site, statement)
    return set(sql(site, LOG))


def test_an_update_logs_only_the_rows_that_it_changes(site):
    fill(site)
    statement = "UPDATE mednet.doctors SET name = CASE id WHEN 'ann' THEN 'Anne' ELSE name END"
    assert logged_by(site, statement) == {("doctor", "ann", None)}


def test_writes_in_the_replica_role_are_logged(site):
    for statement, key in {
        "INSERT INTO mednet.doctors (id) VALUES ('ann')": ("doctor", "ann"),
        "UPDATE mednet.doctors SET name = 'Ann'": ("doctor", "ann"),
        "DELETE FROM mednet.doctors": ("doctor", "ann"),
        "TRUNCATE mednet.citations": ("question", None),
    }.items():
        assert logged_by(site, f"SET LOCAL session_replication_role = replica; {statement}") == {(*key, None)}


def test_a_bulk_statement_logs_one_row(site):
    sql(site, "INSERT INTO mednet.publications (id) SELECT generate_series(0, 100000)")
    assert sql(site, LOG) == [("publication", None, None)]


def test_the_sites_role_needs_no_right_on_the_log(site):
    with site.connect() as connection, connection.transaction(force_rollback=True):
        connection.execute("CREATE ROLE website; GRANT USAGE ON SCHEMA mednet TO website")
        connection.execute("GRANT INSERT ON mednet.doctors TO website")
        connection.execute("ALTER TABLE mednet.doctors ENABLE TRIGGER drop_erased")
        connection.execute("SET ROLE website; INSERT INTO mednet.doctors (id) VALUES ('ann'); RESET ROLE")
        assert connection.execute(LOG).fetchall() == [("doctor", "ann", None)]
