"""A mapping's named subqueries, and their versions for databases that differ."""

import sqlite3
from contextlib import closing

MAPPING = """
database = "sqlite:///site.db"
subqueries.people = { staff = "SELECT * FROM staff", "main.users" = "SELECT * FROM users;" }
subqueries.early = "SELECT * FROM {people} WHERE id < 2 -- a comment"
subqueries.unused = { absent = "SELECT 1" }

[tables.doctors]
select = "SELECT id, '{braces}' AS name, joined_at FROM {early} AS early"
time_column = "joined_at"
"""
USERS = "CREATE TABLE users (id, joined_at); INSERT INTO users VALUES (1, '2024-06-01'), (2, '2024-01-01');"


def mapping_of(importer, tables):
    folder = importer.write({"site.toml": MAPPING})
    with closing(sqlite3.connect(folder / "site.db")) as source:
        source.executescript(tables)
    return folder / "site.toml"


def doctors(importer):
    return sorted(importer.sql("SELECT id, name FROM mednet.doctors"))


def test_editing_a_subquery_reads_its_sources_again(importer):
    importer.run(mapping := mapping_of(importer, USERS))
    assert doctors(importer) == [("1", "{braces}")]
    mapping.write_text(MAPPING.replace("id < 2", "id < 3"))
    importer.run(mapping)
    assert doctors(importer) == [("1", "{braces}"), ("2", "{braces}")]


def test_the_first_version_whose_table_exists_is_used(importer):
    importer.run(mapping_of(importer, f"{USERS} CREATE VIEW staff AS SELECT 0 AS id, NULL AS joined_at"))
    assert doctors(importer) == [("0", "{braces}")]


def test_a_database_with_none_of_the_tables_is_refused(importer):
    refusal = importer.refusal(mapping_of(importer, "CREATE TABLE other (id)"))
    assert "The subquery people needs one of the tables staff, main.users" in refusal
