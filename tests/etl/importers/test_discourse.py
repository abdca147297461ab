"""examples/discourse.toml on a forum with each kind of private row, read by the role that its page makes.

With MEDNET_TEST_DATA set, the same rows also go into the schema of a real forum of 2018.
"""

import gzip
import re
import shlex
import subprocess
from pathlib import Path

import psycopg
import pytest
from sqlalchemy import make_url

from mednet.jobs.schedule.timetable import timetable
from mednet.store.servers.programs import postgres_bin
from mednet.store.settings import Settings
from support.importing import OWN_RECORDS, real_data
from support.manual import blocks
from support.papers import article, pubmed

ROOT, SQL = Path(__file__).parents[3], Path(__file__).with_name("discourse")
MAPPING, PAGE = ROOT / "examples/discourse.toml", ROOT / "docs/discourse.md"
UPGRADES = {2018: [], 2025: ["2025.sql"], 2026: ["2025.sql", "2026.sql"]}
# Our rows name only the columns that matter, so the other required ones of a real schema get defaults.
FILL_REQUIRED = r"""
    RESET search_path;
    CREATE SEQUENCE filler;
    SELECT format('ALTER TABLE %I ALTER %I SET DEFAULT %s', table_name, column_name,
        CASE WHEN data_type ~ '^timestamp' THEN 'now()' ELSE 'nextval(''filler'')' END)
    FROM information_schema.columns
    WHERE table_schema = 'public' AND is_nullable = 'NO' AND column_default IS NULL
        AND data_type ~ '^(timestamp|integer|text|character)' \gexec
"""
SHOWN = {
    "doctors": "id, name, specialty, status, routable",
    "questions": "id, title, body, author_id, is_anonymous, status, audience",
    "doctor_groups": "doctor_id, name",
    "answers": "id, question_id, doctor_id, body, votes, is_accepted",
    "question_topics": "question_id, topic",
    "doctor_topics": "doctor_id, topic, stance",
    "publications": "id",
    "citations": "question_id, publication_id, to_char(cited_at, 'MM-DD')",
    "activity": "doctor_id, question_id, kind, to_char(occurred_at, 'MM-DD')",
}
CITATIONS = {
    ("10", "pmid:111", "02-01"),
    ("10", "pmc:222", "02-02"),
    ("10", "doi:10.1000/s01(20)3-x", "02-02"),
    ("11", "pmc:333", "02-01"),
    ("11", "doi:10.1000/b", "02-01"),
    ("11", "doi:10.1000/c", "02-02"),
}
PUBLIC = {
    "doctors": {
        ("1", "Ana Ruiz", "Cardiology", "active", True),
        ("2", "ben", None, "active", True),
        ("3", "cho", None, "active", True),
        ("4", "suspended", None, "deactivated", True),
        ("5", "inactive", None, "deactivated", True),
        ("6", "silenced", None, "active", False),
        ("7", "applicant", None, "deactivated", True),
        ("50", "newcomer", None, "active", True),
    },
    "questions": {
        ("10", "Apixaban in dialysis", "On Apixaban in dialysis", "1", False, "published", None),
        ("11", "Gout flare", "On Gout flare", "2", False, "closed", None),
        ("12", "Missed diagnosis", "On Missed diagnosis", "3", True, "published", None),
        ("13", "Sent by e-mail", "On Sent by e-mail", None, False, "published", None),
        ("14", "By a deleted user", "On By a deleted user", None, False, "closed", None),
        ("15", "For the board", "On For the board", "1", False, "published", "category-3"),
        ("16", "Third level", "On Third level", "1", False, "published", "category-3"),
        ("17", "Reviewed", "On Reviewed", "2", False, "published", "category-6"),
        ("18", "For chairs", "On For chairs", "1", False, "published", "category-7"),
    },
    "doctor_groups": {
        (doctor, f"category-{category}")
        for category, readers in {3: "123", 6: "236", 7: "13"}.items()
        for doctor in readers
    },
    "answers": {
        ("1002", "10", "2", "Halve the dose", 3, True),
        ("1003", "10", "3", "Prefer warfarin", 0, False),
        ("1006", "10", None, "I once erred", 0, False),
        ("1102", "11", None, "Colchicine", 0, False),
        ("1103", "11", "2", "Steroids worked", 0, True),
        ("1402", "14", None, "Refer", 0, False),
        ("1502", "15", "2", "Resect", 0, False),
    },
    "question_topics": {("10", "kidney"), ("11", "kidney"), ("11", "gout"), ("15", "kidney")},
    "doctor_topics": {
        ("1", "kidney", "follow"),
        ("1", "gout", "mute"),
        ("2", "kidney", "follow"),
        ("2", "gout", "follow"),
    },
    "publications": {(paper,) for _, paper, _ in CITATIONS},
    "citations": CITATIONS,
    "activity": {
        ("6", "10", "comment", "02-02"),
        ("1", "10", "comment", "02-02"),
        ("3", "10", "save", "02-03"),
        ("1", "11", "save", "02-03"),
        ("2", "10", "view", "02-04"),
        ("2", "10", "view", "02-05"),
        ("3", "11", "view", "02-04"),
        ("1", "12", "view", "02-04"),
        ("1", "12", "view", "02-20"),
        ("2", "15", "view", "02-04"),
    },
}
WAYS_TO_HIDE = {
    "made a message": (
        "UPDATE topics SET archetype = 'private_message', category_id = NULL",
        "UPDATE topics SET archetype = 'regular', category_id = 2",
    ),
    "deleted": ("UPDATE topics SET deleted_at = now()", "UPDATE topics SET deleted_at = NULL"),
}


class Forum:
    """Discourse's database, on the tests' own server."""

    def __init__(self, site, database):
        self.url = make_url(site.postgres_url).set(database=database)
        self.reader_url = self.url.set(username="mednet_reader", password="change-me").render_as_string(False)

    def run(self, script):
        psql = [postgres_bin() / "psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1"]
        done = subprocess.run(
            [*psql, self.url.render_as_string(False)], input=script, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr

    def upgrade(self, year):
        grants = blocks(PAGE, "sql")[0].partition("\n")[2]
        self.run("".join((SQL / name).read_text() for name in UPGRADES[year]) + grants)


def administer(site, *statements):
    with psycopg.connect(site.postgres_url, autocommit=True) as connection:
        for statement in statements:
            connection.execute(statement)


@pytest.fixture(scope="module", params=["our schema", "real schema"])
def template(request, module_site):
    if request.param == "real schema":
        dump = gzip.decompress(real_data("discourse/schema.sql.gz").read_bytes()).decode()
        schema = re.sub(r"(?m)^(.* OWNER TO|GRANT|REVOKE) .*", "", dump) + FILL_REQUIRED
    else:
        schema = (SQL / "schema.sql").read_text()
    drops = [f"DROP DATABASE IF EXISTS {name} WITH (FORCE)" for name in ("discourse", "discourse_template")]
    drops.append("DROP ROLE IF EXISTS mednet_reader")
    administer(module_site, *drops, "CREATE DATABASE discourse_template")
    script = schema + (SQL / "rows.sql").read_text() + blocks(PAGE, "sql")[0]
    Forum(module_site, "discourse_template").run(script)
    yield "discourse_template"
    administer(module_site, *drops)


@pytest.fixture
def forum(template, module_site, monkeypatch):
    copy = f"CREATE DATABASE discourse TEMPLATE {template}"
    administer(module_site, "DROP DATABASE IF EXISTS discourse WITH (FORCE)", copy)
    forum = Forum(module_site, "discourse")
    monkeypatch.setenv("DISCOURSE_URL", forum.reader_url)
    return forum


def imported(importer):
    assert importer.run(MAPPING).set_aside == 0
    return {name: set(importer.sql(f"SELECT {shown} FROM mednet.{name}")) for name, shown in SHOWN.items()}


def everything_stored(importer):
    return str([importer.tables(), *(importer.sql(f"TABLE mednet.{name}") for name in OWN_RECORDS)])


def differences(rows):
    """What is gone from the first import's rows, and what is new."""
    gone = set().union(*(PUBLIC[name] - rows[name] for name in PUBLIC))
    return gone, set().union(*(rows[name] - PUBLIC[name] for name in PUBLIC))


@pytest.mark.parametrize("year", UPGRADES)
def test_what_is_private_stays_out_and_restricted_categories_are_closed(forum, importer, year):
    forum.upgrade(year)
    assert imported(importer) == PUBLIC
    assert "secret" not in everything_stored(importer)


def test_a_second_import_writes_nothing_and_reads_only_recent_visits(forum, importer):
    importer.run(MAPPING)
    versions = importer.row_versions()
    assert importer.run(MAPPING).tables["activity"].read == 5  # two comments, two saves and the last visit
    assert importer.row_versions() == versions


@pytest.mark.parametrize("way", WAYS_TO_HIDE)
def test_a_topic_that_is_hidden_later_leaves_with_all_that_it_had_and_can_return(forum, importer, way):
    hide, show = WAYS_TO_HIDE[way]
    importer.run(MAPPING)
    forum.run(f"{hide} WHERE id = 10")
    its_rows = {row for rows in PUBLIC.values() for row in rows if "10" in row}
    assert differences(imported(importer)) == (its_rows, set())
    stored = everything_stored(importer)
    assert "Apixaban" not in stored and "Halve" not in stored

    forum.run(f"{show} WHERE id = 10")
    assert imported(importer) == PUBLIC


def test_moves_restrictions_and_leaving_hold_after_the_next_import(forum, importer):
    def after(change):
        forum.run(change)
        rows = imported(importer)
        assert rows["activity"] == PUBLIC["activity"]
        return rows, {id: audience for id, *_, audience in rows["questions"]}

    importer.run(MAPPING)
    _, audiences = after(
        "UPDATE topics SET category_id = CASE id WHEN 10 THEN 4 ELSE 2 END WHERE id IN (10, 17)"
    )
    assert (audiences["10"], audiences["17"]) == ("category-3", None)

    rows, audiences = after("""
        UPDATE categories SET read_restricted = true WHERE id = 1;
        DELETE FROM group_users WHERE group_id <> 41;
        INSERT INTO site_settings (name, value) VALUES ('suppress_secured_categories_from_admin', 't');""")
    assert all(audiences.values()) and audiences["11"] == audiences["17"] == "category-1"
    assert rows["doctor_groups"] == {("1", f"category-{category}") for category in (1, 3, 7)}
    assert not rows["question_topics"] and not rows["doctor_topics"]


def test_no_guard_keeps_topics_that_are_all_hidden_later(forum, importer):
    importer.run(MAPPING)
    forum.run("UPDATE topics SET visible = false")
    kept = [name for name, rows in imported(importer).items() if rows]
    assert kept == ["doctors", "doctor_groups", "publications"]


def test_a_database_that_has_lost_its_users_is_refused(forum, importer):
    importer.run(MAPPING)
    forum.run("DELETE FROM users")
    assert "The source of doctors lacks" in importer.refusal(MAPPING)


def test_what_is_taken_back_later_goes(forum, importer):
    forum.upgrade(2026)
    importer.run(MAPPING)
    forum.run("""
        UPDATE posts SET post_type = 4 WHERE id IN (1003, 1004);
        DELETE FROM posts WHERE id = 1402;
        UPDATE posts SET raw = 'Redacted', like_count = 1 WHERE id = 1006;
        DELETE FROM discourse_solved_topic_answers WHERE answer_post_id = 1002;
        DELETE FROM bookmarks WHERE user_id = 1;
        UPDATE tag_users SET notification_level = 1 WHERE (user_id, tag_id) = (1, 1);
        INSERT INTO tag_group_memberships (tag_group_id, tag_id) VALUES (2, 2);""")
    gone, new = differences(imported(importer))
    assert gone == {
        ("1003", "10", "3", "Prefer warfarin", 0, False),
        ("6", "10", "comment", "02-02"),
        ("10", "doi:10.1000/s01(20)3-x", "02-02"),
        ("1402", "14", None, "Refer", 0, False),
        ("1006", "10", None, "I once erred", 0, False),
        ("1002", "10", "2", "Halve the dose", 3, True),
        ("1", "11", "save", "02-03"),
        ("1", "kidney", "follow"),
        *(("11", "gout"), ("1", "gout", "mute"), ("2", "gout", "follow")),
    }
    assert new == {
        ("1006", "10", None, "Redacted", 1, False),
        ("1002", "10", "2", "Halve the dose", 3, False),
    }


def test_a_forum_without_the_solved_plugin_has_no_accepted_answers(forum, importer):
    forum.run("DELETE FROM topic_custom_fields")
    answers = {id: is_accepted for id, *_, is_accepted in imported(importer)["answers"]}
    assert answers == dict.fromkeys(["1002", "1003", "1006", "1102", "1402", "1502"], False)


def test_a_linked_paper_joins_its_record_and_outlasts_its_link(forum, importer):
    importer.run({"pubmed.xml": pubmed(article(999, "Urate.", doi="10.1000/b"))})
    assert differences(imported(importer)) == (
        {("doi:10.1000/b",), ("11", "doi:10.1000/b", "02-01")},
        {("pmid:999",), ("11", "pmid:999", "02-01")},
    )
    forum.run("DELETE FROM topic_links")
    rows = imported(importer)
    assert not rows["citations"] and ("pmid:999",) in rows["publications"]


def test_the_role_reads_no_addresses_and_a_table_that_it_lacks_is_not_passed_over(forum, importer):
    with psycopg.connect(forum.reader_url, autocommit=True) as reader:
        for statement in (
            "SELECT ip_address FROM users",
            "SELECT value FROM site_settings",
            "DELETE FROM posts",
        ):
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                reader.execute(statement)
    forum.run((SQL / "2025.sql").read_text())
    assert "permission denied for table anonymous_users" in importer.refusal(MAPPING)


def test_the_pages_commands_lead_to_feeds_and_search_that_a_hidden_topic_leaves(
    forum, site, mednet, monkeypatch
):
    monkeypatch.chdir(MAPPING.parent)
    monkeypatch.setenv("MEDNET_MODEL", "popularity")
    script = "".join(blocks(PAGE, "sh"))
    *steps, schedule = (shlex.split(line, comments=True) for line in script.splitlines())
    for program, *words in steps:
        if program == "export":
            for name, value in (word.split("=") for word in words):
                monkeypatch.setenv(name, forum.reader_url if name == "DISCOURSE_URL" else value)
        else:  # the gate would refuse any model of so few questions
            mednet(*words, *(["--force"] if words == ["refresh"] else []))

    def shown():
        return ["Apixaban" in mednet(*words).stdout for words in (("recommend", 50), ("search", "dose"))]

    assert shown() == [True, True]
    forum.run("UPDATE topics SET category_id = 3 WHERE id = 10")
    assert schedule == ["mednet", "schedule"]  # it runs until it is stopped, so one round is run here
    [commands] = [entry.commands for entry in timetable(Settings()) if entry.name == "sync"]
    for words in commands:
        mednet(*words)
    assert shown() == [False, False]
