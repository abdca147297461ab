"""Whoever reads stored or exported lists, for however long, is left with many suspects."""

import csv
import io
from datetime import timedelta

import pytest

from mednet.serving.knowledge.doctors import askable
from support.graphs import joined
from support.rows import insert, sql
from support.sites import load_tiny, newest_event

AUTHOR = "Oncology-d0"
WHISPERED = [f"whispered {number}" for number in range(3)]


@pytest.fixture
def site(site, mednet, monkeypatch):
    """With lists of the newest questions, which reach everyone who may have them."""
    load_tiny(site)
    insert(site, "doctors", [{"id": f"lurker {number}"} for number in range(24)])
    sql(site, "INSERT INTO mednet.sync_state (secret) VALUES ('00000000-0000-0000-0000-000000000000')")
    monkeypatch.setenv("MEDNET_VIEW_LIST_SIZE", "4")
    monkeypatch.setenv("MEDNET_ANSWER_LIST_SIZE", "1")
    mednet("refresh", "--model", "newest")
    return site


def ask(site, *ids, **columns):
    at = newest_event(site) + timedelta(minutes=1)
    insert(site, "questions", [{"id": id, "created_at": at, **columns} for id in ids])


def everyone(site):
    return {id for (id,) in sql(site, "SELECT id FROM mednet.doctors")}


def lacking(site, question):
    given = [*joined(site, "RECOMMENDED"), *joined(site, "ROUTED_TO")]
    return everyone(site) - {doctor for doctor, each in given if each == question}


def test_the_same_crowd_lacks_each_of_an_authors_questions_everywhere_and_after_they_are_erased(
    site, mednet, monkeypatch
):
    monkeypatch.setenv("MEDNET_EXPERTS_PER_QUESTION", "40")
    ask(site, *WHISPERED, author_id=AUTHOR, is_anonymous=True)

    mednet("update")

    suspects = lacking(site, WHISPERED[0])
    assert AUTHOR in suspects and 20 <= len(suspects) <= 40
    assert all(lacking(site, question) == suspects for question in WHISPERED)
    for command in ("digest", "--k", 4, "--unanswered"), ("experts", WHISPERED[0], "--k", 999):
        rows = csv.DictReader(io.StringIO(mednet(*command, "--format", "csv").stdout))
        reached = {row["doctor_id"] for row in rows if row["question_id"] == WHISPERED[0]}
        assert everyone(site) - reached == suspects, command

    mednet("erase", AUTHOR, "--yes")
    mednet("update")
    assert lacking(site, WHISPERED[0]) == suspects - {AUTHOR}


def test_no_list_is_touched_alone_for_what_its_doctor_did_anonymously(site, mednet, monkeypatch):
    stamps = "MATCH (d:Doctor) RETURN d.id, d.listed_at"
    ask(site, "unsigned")
    mednet("update")
    before = site.graph.read(stamps)
    monkeypatch.setenv("MEDNET_UPDATE_BUDGET", "0")

    ask(site, "whispered", author_id=AUTHOR, is_anonymous=True)
    sql(
        site,
        "UPDATE mednet.questions SET author_id = :id, is_anonymous = true WHERE id = 'unsigned'",
        id=AUTHOR,
    )
    mednet("update")

    assert site.graph.read(stamps) == before
    assert len(lacking(site, "unsigned")) > 100


def test_a_question_that_turns_anonymous_leaves_the_crowds_lists_however_little_they_change(
    site, mednet, monkeypatch
):
    ask(site, "signed", author_id=AUTHOR)
    mednet("update")
    assert lacking(site, "signed") == {AUTHOR}
    monkeypatch.setenv("MEDNET_PUBLISH_TOLERANCE", "1000")

    sql(site, "UPDATE mednet.questions SET is_anonymous = true WHERE id = 'signed'")
    sql(site, "DELETE FROM mednet.routes")
    mednet("refresh", "--model", "newest")

    assert len(lacking(site, "signed")) >= 20


def test_a_site_too_small_for_a_crowd_stores_it_in_no_list(site, mednet):
    sql(site, "UPDATE mednet.doctors SET status = 'banned' WHERE id NOT LIKE 'Oncology%'")
    ask(site, "whispered", author_id=AUTHOR, is_anonymous=True)
    ask(site, "signed", author_id=AUTHOR)

    mednet("update")

    assert lacking(site, "whispered") == everyone(site)
    assert len(everyone(site) - lacking(site, "signed")) == 15


@pytest.mark.parametrize(("size", "suspects"), [(12, range(12, 13)), (40, range(12, 29))])
def test_a_closed_group_is_split_by_its_own_size_and_not_by_the_sites(site, mednet, size, suspects):
    members = {AUTHOR, *sorted(everyone(site) - {AUTHOR})[: size - 1]}
    former = [f"former {number}" for number in range(10)]
    insert(site, "doctors", [{"id": id, "status": "deactivated"} for id in former])
    insert(site, "doctor_groups", [{"doctor_id": id, "name": "board"} for id in (*members, *former)])
    ask(site, "case", author_id=AUTHOR, is_anonymous=True, audience="board")

    mednet("update")

    without = lacking(site, "case")
    assert without >= everyone(site) - members | {AUTHOR} and len(without & members) in suspects
    assert set(askable(site, everyone(site), "case")) == everyone(site) - without


def test_a_merge_changes_nothing_that_tells_which_questions_were_the_old_accounts(site, mednet, monkeypatch):
    monkeypatch.setenv("MEDNET_EXPERTS_PER_QUESTION", "40")
    lurkers = "SELECT min(id) FROM mednet.doctors WHERE id LIKE 'lurker%' AND {}"
    same = "mednet.cohort(id) = mednet.cohort(:author)"
    [(neighbour,)] = sql(site, lurkers.format(same), author=AUTHOR)
    [(kept,)] = sql(site, lurkers.format(f"NOT {same}"), author=AUTHOR)
    ask(site, WHISPERED[0], author_id=AUTHOR, is_anonymous=True)
    ask(site, WHISPERED[1], author_id=neighbour, is_anonymous=True)
    mednet("update")
    suspects = lacking(site, WHISPERED[0])

    mednet("doctors", "merge", AUTHOR, "--into", kept, "--yes")

    for question in WHISPERED[:2]:
        rows = csv.DictReader(io.StringIO(mednet("experts", question, "--k", 999, "--format", "csv").stdout))
        assert everyone(site) - {row["doctor_id"] for row in rows} == suspects - {AUTHOR} | {kept}
