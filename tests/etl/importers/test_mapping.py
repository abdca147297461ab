import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import make_url

from support.importing import NO_PROFILE, utc
from support.manual import DOCS, blocks, run_blocks

FORUM = Path(__file__).with_name("forum")
FORUM_ROWS = """
    INSERT INTO members SELECT n, 'Member ' || n, 'Cardiology', n = 3, '2024-01-01'
        FROM generate_series(1, 30) n;
    INSERT INTO threads VALUES (1, 1, 'Statins: 50% off?', false, 'open', '2024-02-01Z'),
                               (2, 2, 'Gout', true, 'locked', '2024-02-02Z');
    INSERT INTO replies VALUES (1, 2, '2024-02-03Z', NULL), (1, 5, '2024-02-03Z', '2024-02-04Z');
    INSERT INTO page_views VALUES (4, 1, '2024-02-10Z'), (NULL, 1, '2024-02-10Z');
"""


@pytest.fixture
def forum(importer, monkeypatch):
    """A forum, in a schema of its own. Gives the mapping and a way to edit it."""

    def edit(statements):
        with importer.site.connect() as connection:
            connection.execute(f"SET search_path = forum; {statements}")

    schema, text = ((FORUM / name).read_text() for name in ("schema.sql", "forum.toml"))
    edit(f"DROP SCHEMA IF EXISTS forum CASCADE; CREATE SCHEMA forum; {schema}; {FORUM_ROWS}")
    url = make_url(importer.site.postgres_url).update_query_dict({"options": "-csearch_path=forum"})
    monkeypatch.setenv("FORUM_URL", url.render_as_string(hide_password=False))
    folder = importer.write({"forum.toml": text, "tags.csv": "Thread;Label\n1;lipids\n2;Misc\n"})
    yield folder / "forum.toml", edit
    edit("DROP SCHEMA forum CASCADE")


def mapping(importer, text, files=None):
    return importer.write({"site.toml": text, **(files or {})}) / "site.toml"


def test_the_manuals_mapping(importer, forum):
    path, _ = forum
    path.write_text(*blocks(DOCS / "importing.md", "toml"))

    assert importer.run(path).set_aside == 1  # the view by nobody

    tables = importer.tables()
    assert {id for id, _, _, _, status, *_ in tables["doctors"] if status == "deactivated"} == {"3"}
    assert ("2", "Gout", None, None, True, "closed", utc(2024, 2, 2), None) in tables["questions"]
    assert tables["question_topics"] == {("1", "lipids"), ("2", "Misc")}
    assert tables["activity"] == {("4", "1", "view", utc(2024, 2, 10))}


def test_the_manuals_generated_site_is_imported_and_gets_keywords(importer, tmp_path, monkeypatch):
    monkeypatch.setenv("MEDNET_HOME", str(importer.site.home))

    imported, _ = run_blocks(blocks(DOCS / "importing.md", "sh"), tmp_path)

    assert "doctors: 127 rows read, 127 added" in imported
    keywords = "SELECT count(*) FROM mednet.question_keywords GROUP BY question_id ORDER BY 1 DESC LIMIT 1"
    assert importer.sql(keywords) == [(5,)]


def test_a_mapping_renames_translates_and_skips_and_a_repeat_changes_nothing(importer, forum):
    path, _ = forum
    importer.run(path)
    tables = importer.tables()
    banned = ("3", "Member 3", "Cardiology", None, "deactivated", True, utc(2024, 1, 1), *NO_PROFILE)
    assert banned in tables["doctors"]
    assert tables["questions"] == {
        ("1", "Statins: 50% off?", None, "1", False, "published", utc(2024, 2, 1), None),
        ("2", "Gout", None, "2", True, "closed", utc(2024, 2, 2), None),
    }
    assert tables["question_topics"] == {("1", "lipids")}
    assert tables["activity"] == {("2", "1", "answer", utc(2024, 2, 3)), ("4", "1", "view", utc(2024, 2, 10))}
    before = importer.row_versions()
    importer.run(path)
    assert importer.row_versions() == before


def test_a_mirror_follows_edits_and_deletions(importer, forum):
    path, edit = forum
    importer.run(path)
    edit("DELETE FROM members WHERE id = 4; UPDATE members SET full_name = 'Ana' WHERE id = 1")
    assert (
        importer.run(path).lines()[0]
        == "doctors: 29 rows read, 0 added, 1 changed, 1 deleted, 1 of other tables held"
    )
    assert {kind for _, _, kind, _ in importer.tables()["activity"]} == {"answer"}


def test_a_mirror_does_not_delete_in_bulk_unless_told_to(importer, forum):
    path, edit = forum
    importer.run(path)
    edit("DELETE FROM members WHERE id > 10")
    assert re.search("doctors lacks 20 of its 30 rows.*--allow-deletes", importer.refusal(path))
    assert importer.run(path, allow_deletes=True).tables["doctors"].deleted == 20


def test_a_mirror_keeps_a_row_that_was_set_aside(importer, forum):
    path, edit = forum
    importer.run(path)
    before = importer.tables()
    edit("UPDATE threads SET state = 'pinned' WHERE id = 1")
    report = importer.run(path)
    assert re.search(r"SELECT for questions, row \d, column state: 'pinned'", report.lines()[-1])
    assert report.set_aside == 1
    assert importer.tables() == before


def test_an_appended_table_is_read_from_its_mark_less_the_overlap(importer, forum):
    path, edit = forum
    edit("INSERT INTO page_views VALUES (9, 1, '2099-01-01Z')")
    importer.run(path)
    edit("""DELETE FROM page_views WHERE member_id = 4;
            INSERT INTO page_views
            VALUES (5, 1, '2024-02-11Z'), (6, 1, '2024-02-09 23:00Z'), (7, 1, '2024-02-01Z')""")
    viewers = "SELECT string_agg(doctor_id, '' ORDER BY doctor_id) FROM mednet.activity WHERE kind = 'view'"
    importer.run(path)
    assert importer.sql(viewers) == [("4569",)]
    importer.run(path, full=True)
    assert importer.sql(viewers) == [("45679",)]
    importer.sql("DELETE FROM mednet.activity")
    importer.run(path)
    assert importer.sql(viewers) == [("5679",)]


def test_a_refused_import_moves_no_mark(importer, forum):
    path, edit = forum
    importer.run(path)
    edit("INSERT INTO page_views VALUES (5, 1, '2024-03-01Z'), (6, 1, '2024-04-01Z')")
    edit("UPDATE threads SET state = '?'")
    path.write_text(path.read_text().replace('"set-aside"', '"refuse"'))
    importer.refusal(path)
    edit("UPDATE threads SET state = 'open'")
    assert importer.run(path).tables["activity"].added == 2


def test_the_source_is_only_read(importer, forum):
    forum[1]("CREATE SEQUENCE counter")
    text = "database_env = 'FORUM_URL'\ntables.doctors.select = \"SELECT nextval('counter') AS id\""
    assert "read-only" in importer.refusal(mapping(importer, text))


def test_a_select_is_passed_on_as_it_is_written(importer, forum):
    select = "SELECT id::text, ':word 100%' AS name FROM members WHERE id = 1 -- the first"
    importer.run(mapping(importer, f'database_env = "FORUM_URL"\ntables.doctors.select = "{select}"'))
    assert importer.sql("SELECT id, name FROM mednet.doctors") == [("1", ":word 100%")]


@pytest.mark.parametrize(
    "times",
    [
        ("2024-01-01T00:00:00", "2024-03-01T10:00:00", "2024-03-01 11:00:00"),
        (1704067200, 1709287200, 1709290800),
        (1704067200000, 1709287200000, 1709290800000),
    ],
)
def test_sqlite_times_are_compared_in_their_own_form(importer, times):
    text = """database = "sqlite:///site.db"
        tables.doctors = { select = "SELECT * FROM users;", time_column = "seen", overlap_hours = 0 }"""
    path = mapping(importer, text)
    with closing(sqlite3.connect(path.parent / "site.db", isolation_level=None)) as source:
        source.execute("CREATE TABLE users (id, seen)")
        source.execute("INSERT INTO users VALUES (1, ?), (2, ?)", times[:2])
        importer.run(path)
        source.execute("INSERT INTO users VALUES (3, ?)", times[2:])
    assert importer.run(path).lines() == ["doctors: 2 rows read, 1 added"]


def test_values_that_python_lacks_fail_no_select(importer):
    rows = """('a', timestamptz '-infinity', date 'infinity', numeric 'Infinity'),
              ('b', '2024-01-01Z', NULL, 1e40),
              ('c', 'infinity', '0044-03-15 BC', 'NaN'), ('d', '12345-01-01Z', NULL, 1.5)"""
    text = f'''database = "{importer.site.postgres_url}"
        bad_rows = "set-aside"
        tables.doctors.select = """SELECT * FROM (VALUES {rows}) AS m (id, joined_at, born, score)"""
        tables.doctors.time_column = "joined_at"'''
    assert [importer.run(mapping(importer, text)).set_aside for _ in range(2)] == [1, 1]
    found = importer.sql("SELECT id, joined_at FROM mednet.doctors ORDER BY id")
    assert found == [("a", None), ("b", utc(2024, 1, 1)), ("c", None)]


def test_a_file_with_its_own_columns_values_and_dates(importer):
    text = """[tables.doctors]
        file = "Staff list.txt"
        encoding = "cp1252"
        dates = "day-first"
        timezone = "Europe/Paris"
        columns = { id = "Nº", specialty = "name", joined_at = "Entrée", routable = "Absent" }
        values.routable = { oui = false, "" = true }
        null = "?"
        quoting = "none"
        constants.subspecialty = 7
        ignore = ["status"]"""
    staff = 'Nº;name;Entrée;Absent;Status\n01;Cardio;01/02/2024;OUI;x\n02;?;;;"x\n'.encode("cp1252")
    assert importer.run(mapping(importer, text, {"Staff list.txt": staff})).notes == []
    assert importer.tables()["doctors"] == {
        ("01", None, "Cardio", "7", "active", False, utc(2024, 1, 31, 23), *NO_PROFILE),
        ("02", None, None, "7", "active", True, None, *NO_PROFILE),
    }


def selecting_from(url):
    return f"database = '{url}'\ntables.doctors.select = 'SELECT 1 AS id'"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("tables = ", "site.toml is not TOML"),
        (f"x = {'[' * 600}{']' * 600}", "site.toml has brackets that are nested too deeply"),
        (f"x = {'{x = ' * 600}1{'}' * 600}", "site.toml has brackets that are nested too deeply"),
        (f"version = {'9' * 5000}", "site.toml is not TOML"),
        ("tables.doctors.file = '~nobody-at-all/a.csv'", "does not exist"),
        ("version = 2\ntables.doctors.file = 'a.csv'", "site.toml, version"),
        ("tables.users.file = 'a.csv'", "unknown table users (valid: doctors, "),
        ("tables.doctors.fil = 'a.csv'", "tables.doctors: unknown key fil (valid: file, "),
        ("tables.doctors.mode = 'mirror'", "give either file or select"),
        ("tables.doctors.file = 'gone.csv'", "gone.csv does not exist"),
        ("tables.doctors = { file = 'a.csv', columns.age = 'x' }", "doctors has no column age"),
        ("tables.doctors = { file = 'a.csv', columns.name = 'Full name' }", "a.csv has no column Full name"),
        (
            "tables.doctors = { file = 'a.csv', ignore = ['name'], skip.name = [''] }",
            "a.csv has no column name",
        ),
        ("tables.doctors = [{ file = 'a.csv' }, { file = 'a.csv', mode = 'mirror' }]", "differ in mode"),
        ("tables.doctors.select = 'SELECT 1'", "needs either database or database_env"),
        ("database_env = 'UNSET_URL'\ntables.doctors.select = 'SELECT 1'", "is not set"),
        (selecting_from("sqlite:///gone.db"), "gone.db does not exist"),
        (selecting_from("nosuchdb://me:s3cret@127.0.0.1/x"), "No driver for nosuchdb"),
        (selecting_from("postgresql://me:x@s3cret@127.0.0.1/x"), "is not a URL"),
        (selecting_from("me:s3cret"), "is not a URL"),
    ],
    ids=lambda value: value[:40],
)
def test_a_bad_mapping_is_refused(importer, text, expected):
    message = importer.refusal(mapping(importer, text, {"a.csv": "id\n1\n"}))
    assert expected in message
    assert "s3cret" not in message


def test_a_wrong_password_or_query_is_one_line(importer):
    wrong = make_url(importer.site.postgres_url).set(password="s3cret").render_as_string(hide_password=False)
    message = importer.refusal(mapping(importer, selecting_from(wrong)))
    assert "password authentication failed" in message
    assert "s3cret" not in message
    text = selecting_from(importer.site.postgres_url).replace("AS id", "FROM nowhere")
    assert 'SELECT for doctors failed (relation "nowhere"' in importer.refusal(mapping(importer, text))
