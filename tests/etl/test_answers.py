"""An answer's row, from the import to the graph, and out again."""

from datetime import UTC, datetime, timedelta

import pandas as pd
import pytest
from sqlalchemy.exc import IntegrityError

from mednet.etl.erase import erase_from_tables
from mednet.etl.importers import import_path
from support.rows import insert, sql
from support.sites import load_tiny, newest_event

AT = datetime(2026, 3, 1, tzinfo=UTC)
MAPPING = """
version = 1
tables.doctors = { mode = "mirror", file = "d.csv" }
tables.questions = { mode = "mirror", file = "q.csv" }
"""
ANSWERED = "MATCH (d)-[r:ANSWERED]->(q) RETURN d.id, q.id, r.count"


@pytest.fixture
def answered(site):
    insert(site, "doctors", [{"id": "ann"}, {"id": "bob"}])
    insert(site, "questions", [{"id": "q", "title": "Gout", "created_at": AT}])
    answer = {"id": "a", "question_id": "q", "doctor_id": "ann", "body": "Colchicine", "created_at": AT}
    insert(site, "answers", [answer, answer | {"id": "ownerless", "doctor_id": None}])


def edges(site, mednet):
    mednet("sync")
    return [tuple(row) for row in site.graph.read(ANSWERED)]


def test_a_row_and_an_event_count_once_and_either_is_enough(site, mednet, answered):
    assert edges(site, mednet) == [("ann", "q", 1)]
    event = {
        "doctor_id": "ann",
        "question_id": "q",
        "kind": "answer",
        "occurred_at": AT + timedelta(seconds=1),
    }
    insert(site, "activity", [event])
    assert edges(site, mednet) == [("ann", "q", 1)]
    sql(site, "DELETE FROM mednet.activity; UPDATE mednet.answers SET doctor_id = 'bob' WHERE id = 'a'")
    assert edges(site, mednet) == [("bob", "q", 1)]

    sql(site, "TRUNCATE mednet.questions CASCADE")
    assert edges(site, mednet) == []
    insert(site, "questions", [{"id": "q", "created_at": AT}])
    assert edges(site, mednet) == [("bob", "q", 1)]

    sql(site, "UPDATE mednet.questions SET id = 'r'; UPDATE mednet.doctors SET id = 'cat' WHERE id = 'bob'")
    assert edges(site, mednet) == [("cat", "r", 1)]
    mednet("check")
    sql(site, "DELETE FROM mednet.questions")
    assert edges(site, mednet) == [] == sql(site, "TABLE mednet.answers")


def test_an_unknown_doctor_or_question_is_refused(site, answered):
    for change in "doctor_id = 'nobody'", "question_id = 'none'":
        with pytest.raises(IntegrityError):
            sql(site, f"UPDATE mednet.answers SET {change} WHERE id = 'ownerless'")


def test_an_erased_doctors_answers_stay_without_them_and_copies_hold_no_more(
    site, mednet, answered, tmp_path
):
    mednet("export", tmp_path / "whole", "--tables")
    mednet("export", tmp_path / "copy", "--tables", "--pseudonymise")
    copy = pd.read_parquet(tmp_path / "copy/answers.parquet")
    assert len(copy) == 2 and "body" not in copy and not {"ann", "a", "q"} & set(copy.to_numpy().ravel())

    mednet("erase", "ann", "--yes")
    import_path(site.engine, tmp_path / "whole")
    sql(site, "UPDATE mednet.answers SET doctor_id = 'ann'")

    assert sql(site, "SELECT doctor_id, body FROM mednet.answers") == [(None, "Colchicine")] * 2


def test_a_doctor_or_question_that_a_mapping_deletes_gets_their_answers_back(site, answered, tmp_path):
    def mirror(doctors, questions):
        (tmp_path / "d.csv").write_text("\n".join(["id", "bob", "cat", "dan", *doctors]))
        (tmp_path / "q.csv").write_text(
            "\n".join(["id,created_at", *(f"{id},2026-03-01" for id in ["r", "s", "t", *questions])])
        )
        import_path(site.engine, tmp_path / "site.toml")
        return sql(site, "SELECT doctor_id FROM mednet.answers WHERE id = 'a'")

    (tmp_path / "site.toml").write_text(MAPPING)
    assert mirror(["ann"], ["q"]) == [("ann",)]
    assert mirror([], ["q"]) == [(None,)]
    assert mirror(["ann"], ["q"]) == [("ann",)]
    assert mirror(["ann"], []) == []
    assert mirror(["ann"], ["q"]) == [("ann",)]
    assert mirror(["ann"], []) == [] == mirror([], [])
    erase_from_tables(site.engine, "ann")
    assert sql(site, "SELECT FROM mednet.held_rows AS held WHERE held::text LIKE '%ann%'") == []
    assert mirror([], ["q"]) == [(None,)]


def test_a_file_of_answers_may_have_signed_votes_and_no_author(site, answered, tmp_path):
    rows = "Id,Question ID,doctor_id,votes,is_accepted,created_at\n"
    rows += "b,q,,-3,yes,2026-03-02\nc,q,bob,,,2026-03-02\n"
    (tmp_path / "answers.csv").write_text(rows)
    (tmp_path / "synonyms.csv").write_text("term,means\nPE,pulmonary embolism\nPE,physical exam\n")

    import_path(site.engine, tmp_path)

    stored = sql(
        site, "SELECT doctor_id, votes, is_accepted FROM mednet.answers WHERE id IN ('b', 'c') ORDER BY id"
    )
    assert stored == [(None, -3, True), ("bob", 0, False)] and len(sql(site, "TABLE mednet.synonyms")) == 2


def test_an_answer_without_an_author_ends_its_questions_requests(site, mednet):
    load_tiny(site, kind="view")
    insert(site, "questions", [{"id": "new", "title": "Migraine", "created_at": newest_event(site)}])
    mednet("refresh", "--model", "popularity", "--force")
    outcomes = "SELECT DISTINCT outcome FROM mednet.routes WHERE question_id = 'new'"
    assert sql(site, outcomes) == [(None,)]

    insert(site, "answers", [{"id": "a", "question_id": "new", "created_at": AT}])
    mednet("update")

    assert sql(site, outcomes) == [("answered_by_other",)]
