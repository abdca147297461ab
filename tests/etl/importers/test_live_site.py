"""A mapping that runs again and again, beside an app that writes rows of its own."""

import random
import sqlite3
from contextlib import closing

import pytest

SCHEMA = """
    CREATE TABLE users (id, discarded);
    CREATE TABLE posts (id, user_id, state, updated_at, deleted_at);
    CREATE TABLE answers (user_id, post_id, created_at, deleted_at);
    CREATE TABLE visits (user_id, post_id, created_at);
    INSERT INTO users VALUES (1, 0), (2, 0), (3, 0);
    INSERT INTO posts VALUES (10, 1, 'published', '2024-01-01', NULL),
                             (11, 2, 'published', '2024-06-01', NULL);
    INSERT INTO answers VALUES (2, 10, '2024-01-02', NULL), (3, 11, '2024-06-02', NULL);
    INSERT INTO visits VALUES (3, 10, '2024-01-03'), (1, 11, '2024-06-03');
"""
EVENTS = "SELECT user_id AS doctor_id, post_id AS question_id, created_at AS occurred_at"
MAPPING = f"""
database = "sqlite:///site.db"
bad_rows = "set-aside"
tables.doctors = {{ select = "SELECT * FROM users", deleted_column = "discarded" }}

[tables.questions]
select = "SELECT *, user_id AS author_id, state AS status, '2024-01-01' AS created_at FROM posts"
time_column = "updated_at"
deleted_column = "deleted_at"

[[tables.activity]]
select = "{EVENTS} FROM visits"
constants.kind = "view"
time_column = "occurred_at"

[[tables.activity]]
constants.kind = "answer"
"""
APPENDED = f'select = "{EVENTS} FROM answers"\ntime_column = "occurred_at"'
MARKED = APPENDED.replace(" FROM", ", deleted_at FROM") + '\ndeleted_column = "deleted_at"'
MIRRORED = f'select = "{EVENTS} FROM answers WHERE deleted_at IS NULL"\nmode = "mirror"'
REFUSING = MAPPING.replace('bad_rows = "set-aside"', "")
ALL = {"2 answer 10", "3 answer 11", "3 view 10", "1 view 11"}


class Forum:
    def __init__(self, importer):
        self.importer, self.path = importer, importer.write({}) / "forum.toml"
        self.edit(SCHEMA)

    def edit(self, statements):
        with closing(sqlite3.connect(self.path.parent / "site.db")) as source:
            source.executescript(statements)

    def mapping(self, answers=APPENDED, top=MAPPING):
        self.path.write_text(top + answers)
        return self.path

    def run(self, answers=APPENDED, top=MAPPING, **options):
        return self.importer.run(self.mapping(answers, top), **options)

    def write_as_the_app(self, doctor, kind, question):
        row = "INSERT INTO mednet.activity VALUES (:doctor, :question, :kind, '2024-05-01Z')"
        self.importer.sql(row, doctor=doctor, kind=kind, question=question)

    def events(self):
        return {
            f"{doctor} {kind} {post}" for doctor, post, kind, _ in self.importer.sql("TABLE mednet.activity")
        }

    def aside(self):
        return sorted(
            self.importer.sql("SELECT table_name, column_name, waits_for FROM mednet.set_aside_rows")
        )


@pytest.fixture
def forum(importer):
    return Forum(importer)


def test_a_bad_row_waits_while_the_rest_goes_on_and_is_taken_up_when_its_parent_comes(forum, importer):
    forum.edit("INSERT INTO visits VALUES (1, 99, '2024-02-01')")
    assert 'bad_rows = "set-aside"' in importer.refusal(forum.mapping(top=REFUSING))
    assert forum.run().set_aside == 1
    forum.edit("UPDATE posts SET state = 'removed', updated_at = '2024-07-01' WHERE id = 11")
    assert forum.run().set_aside == 0  # it is now older than the overlap
    assert importer.sql("SELECT id FROM mednet.questions WHERE status = 'removed'") == [("11",)]
    assert forum.aside() == [("activity", "question_id", "99")]

    forum.edit("INSERT INTO posts VALUES (99, 1, 'published', '2024-07-02', NULL)")
    assert forum.run().tables["activity"].taken_up == 1
    assert (forum.events(), forum.aside()) == (ALL | {"1 view 99"}, [])


def test_a_row_waits_for_both_of_its_parents_and_then_refuses_nothing(forum, importer):
    forum.edit("INSERT INTO visits VALUES (9, 99, '2024-02-01')")
    forum.run(top=REFUSING, bad_rows=importer.scratch / "bad.csv")
    forum.edit("INSERT INTO users VALUES (9, 0)")
    forum.run(top=REFUSING)
    assert forum.aside() == [("activity", "question_id", "99")]
    forum.edit("INSERT INTO posts VALUES (99, 1, 'published', '2024-07-02', NULL)")
    forum.run(top=REFUSING)
    assert (forum.events(), forum.aside()) == (ALL | {"9 view 99"}, [])


def test_a_row_leaves_the_list_when_it_is_mended_or_no_longer_read(forum):
    forum.edit("""UPDATE posts SET state = 'pin' || char(0) WHERE id = 11;
                  INSERT INTO visits VALUES (1, 98, '2024-02-01'), (1, 99, '2024-02-01')""")
    assert forum.run().set_aside == len(forum.aside()) == 5
    forum.edit("UPDATE posts SET state = 'closed' WHERE id = 11; DELETE FROM visits WHERE post_id = 98")
    forum.run()
    assert (forum.events(), len(forum.aside())) == (ALL, 2)
    forum.run(full=True)
    assert forum.aside() == [("activity", "question_id", "99")]
    forum.run(top=MAPPING.replace("FROM visits", "FROM visits WHERE post_id < 99"))
    assert forum.aside() == []
    forum.run()
    assert forum.aside() == [("activity", "question_id", "99")]


def test_a_question_goes_on_without_an_unknown_author_until_they_come(forum, importer):
    stored = "SELECT author_id, status FROM mednet.questions WHERE id = '10'"
    forum.edit("UPDATE posts SET user_id = 9, state = 'removed' WHERE id = 10")
    forum.run()
    assert (importer.sql(stored), forum.events()) == ([(None, "removed")], ALL)
    forum.edit("INSERT INTO users VALUES (9, 0)")
    forum.run()
    assert (importer.sql(stored), forum.aside()) == ([("9", "removed")], [])


@pytest.mark.parametrize("before", [APPENDED, None], ids=["after appending", "from the start"])
@pytest.mark.parametrize("answers", [MARKED, MIRRORED], ids=["marked", "mirrored"])
def test_a_soft_deleted_answer_goes_and_the_rows_of_the_app_stay(forum, before, answers):
    forum.run(before or answers)
    forum.write_as_the_app("1", "dismiss", "10")
    forum.write_as_the_app("1", "answer", "11")
    forum.edit("UPDATE answers SET deleted_at = '2024-07-01' WHERE post_id = 10; DELETE FROM visits")
    assert [forum.run(answers).tables["activity"].deleted for _ in range(2)] == [1, 0]
    assert forum.events() == ALL - {"2 answer 10"} | {"1 dismiss 10", "1 answer 11"}


def test_rows_that_name_a_marked_row_follow_it_and_are_not_bad(forum, importer):
    forum.run(MIRRORED, REFUSING)
    forum.edit("UPDATE users SET discarded = 1 WHERE id = 2; UPDATE posts SET deleted_at = 1 WHERE id = 10")
    for is_full in (False, True):
        forum.run(MIRRORED, REFUSING, full=is_full)
        assert importer.sql("SELECT id, author_id FROM mednet.questions") == [("11", None)]
        assert forum.events() == {"3 answer 11", "1 view 11"}


def test_the_guard_counts_a_sources_own_rows_and_its_marks(forum, importer):
    forum.edit("".join(f"INSERT INTO visits VALUES (1, 10, '2024-03-01 00:{n:02}');" for n in range(60)))
    forum.edit("INSERT INTO answers SELECT *, NULL FROM visits LIMIT 10")
    forum.run(MIRRORED)
    forum.edit("DELETE FROM answers")
    assert "lacks 12 of its 12 rows" in importer.refusal(forum.mapping(MIRRORED))
    forum.edit("INSERT INTO answers SELECT *, 1 FROM visits")
    forum.run(APPENDED)
    assert "marks 62 of the table's 126 rows" in importer.refusal(forum.mapping(MARKED))


def test_a_mirror_from_before_owners_were_recorded_adopts_the_rows_of_its_kind_once(forum, importer):
    forum.run()
    forum.write_as_the_app("1", "dismiss", "10")
    importer.sql("""DELETE FROM mednet.row_owners;
                    INSERT INTO mednet.unowned_rows SELECT DISTINCT 'activity', kind FROM mednet.activity""")
    forum.edit("DELETE FROM answers WHERE post_id = 10")
    forum.run(MIRRORED)
    forum.write_as_the_app("1", "answer", "11")
    forum.run(MIRRORED)
    assert forum.events() == ALL - {"2 answer 10"} | {"1 dismiss 10", "1 answer 11"}


def test_an_erasure_clears_what_imports_keep_of_a_doctor_but_not_of_a_question_with_their_id(
    forum, importer, mednet
):
    forum.edit("""INSERT INTO users VALUES (10, 0);
                  INSERT INTO visits VALUES (10, 11, '2024-06-04'), (10, 99, '2024-06-04'),
                                            (9, 11, '2024-06-04'), (1, 98, '2024-06-04')""")
    forum.run()
    for doctor in ("10", "9"):  # the second is known only from a row that waits for them
        mednet("erase", doctor, "--yes")
    for _ in range(2):
        assert forum.aside() == [("activity", "question_id", "98")]
        assert importer.sql("SELECT count(*) FROM mednet.row_owners WHERE anchor = '10'") == [(1,)]
        forum.run()


def test_after_any_changes_a_table_holds_what_its_sources_and_the_app_say(importer):
    folder, draw = importer.write({}), random.Random(0)
    sources = {"a": "mirror", "b": "mirror", "log": "append"}
    (folder / "site.toml").write_text(
        "".join(
            f'[[tables.doctors]]\nname = "{n}"\nfile = "{n}.csv"\nmode = "{m}"\n' for n, m in sources.items()
        )
    )
    kept = {"app"}
    importer.sql("INSERT INTO mednet.doctors (id) VALUES ('app')")
    for _ in range(8):
        given = {name: {f"m{n}" for n in draw.sample(range(9), 3)} for name in ("a", "b")}
        given["log"] = {f"log{draw.randrange(9)}"}
        for name, ids in given.items():
            (folder / f"{name}.csv").write_text("\n".join(["id", *ids]))
        importer.run(folder / "site.toml", allow_deletes=True)
        kept |= given["log"]
        assert {id for (id,) in importer.sql("SELECT id FROM mednet.doctors")} == kept | given["a"] | given[
            "b"
        ]
