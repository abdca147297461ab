from datetime import UTC, datetime

import pandas as pd
import pytest

from mednet.schema.tables import SITE_TABLES
from support.homes import empty
from support.rows import insert, sql
from support.sites import load_generated

ODD, AT = "dr/100% =1+1\n'é'", datetime(2026, 3, 4, 5, 6, 7, 890123, UTC)


@pytest.fixture
def filled(site, tmp_path):
    load_generated(site, tmp_path / "generated")
    insert(site, "doctors", [{"id": ODD, "name": "Dr. Zoë O'Neil-Ray, MD", "specialty": "Space medicine"}])
    profile = "orcid = '0000-0002-1825-0097', about = 'I treat astronauts', is_expert = true"
    sql(site, f"UPDATE mednet.doctors SET {profile} WHERE id = :id", id=ODD)
    common = {"author_id": ODD, "created_at": AT, "body": "Yours, Zoë"}
    insert(
        site,
        "questions",
        [
            common | {"id": "signed", "title": "Is Zoë O'NEIL-Ray right, or Zoë?", "is_anonymous": False},
            common | {"id": "hidden", "title": "Embarrassing", "is_anonymous": True},
        ],
    )
    insert(site, "activity", [{"doctor_id": ODD, "question_id": "hidden", "kind": "view", "occurred_at": AT}])
    insert(site, "placements", [{"question_id": "signed", "action": "pin", "starts_at": AT}])
    shown = {"doctor_id": "d1", "question_id": "signed", "shown_at": AT, "request_id": "r-1", "score": 0.1}
    insert(site, "impressions", [shown])
    paper = {"id": "outside", "title": "By strangers", "published_at": AT, "is_retracted": True}
    insert(site, "publications", [paper | {"abstract": "We thank Zoë.", "keywords": "Weightlessness"}])
    insert(site, "citations", [{"question_id": "signed", "publication_id": "outside", "cited_at": AT}])
    closed = {"question_id": "board's"}
    insert(site, "questions", [common | {"id": "board's", "title": "Classified", "audience": "NA"}])
    insert(site, "doctor_groups", [{"doctor_id": "d1", "name": name} for name in ("NA", "NULL", "7.0")])
    insert(site, "publications", [{"id": "inside", "title": "Classified paper"}])
    insert(site, "doctor_topics", [{"doctor_id": "d1", "topic": "Classified topic"}])
    for table, row in {
        "question_topics": {"topic": "Classified topic"},
        "citations": {"publication_id": "inside"},
        "activity": {"doctor_id": "d1", "kind": "view", "occurred_at": AT},
        "answers": {"id": "verdict", "doctor_id": "d1", "created_at": AT},
        "placements": {"action": "pin"},
        "impressions": {"doctor_id": "d1", "shown_at": AT, "reason": "Classified reason"},
    }.items():
        insert(site, table, [closed | row])
    return site


def contents(site):
    return {table.name: set(sql(site, f"TABLE {table.fullname}")) for table in SITE_TABLES}


def test_the_tables_come_back_as_they_were(filled, mednet, tmp_path):
    before = contents(filled)
    orphan = "INSERT INTO mednet.placements VALUES ('lost to a TRUNCATE', 'pin')"
    sql(filled, f"SET LOCAL session_replication_role = replica; {orphan}")

    mednet("export", tmp_path / "copy", "--tables")
    empty(filled)
    mednet("import", tmp_path / "copy")

    assert contents(filled) == before
    assert "not empty" in mednet("export", tmp_path / "copy", "--tables", "--pseudonymise", code=1).stderr
    assert "needs --tables" in mednet("export", tmp_path / "other", "--pseudonymise", code=2).stderr
    for audience in (" ", "NA "):
        sql(filled, "UPDATE mednet.questions SET audience = :name WHERE id = 'signed'", name=audience)
        assert (
            "as another group, or as none" in mednet("export", tmp_path / "other", "--tables", code=1).stderr
        )


def test_the_analysts_copy_has_no_id_name_or_exact_time_and_is_a_site_of_its_own(filled, mednet, tmp_path):
    def values(query):
        return {value for (value,) in sql(filled, query)} - {None}

    ids = values("SELECT id FROM mednet.doctors UNION SELECT id FROM mednet.questions")
    ids |= values("SELECT id FROM mednet.publications UNION SELECT request_id FROM mednet.impressions")
    names = values("SELECT name FROM mednet.doctors")
    papers = values(
        "SELECT title FROM mednet.publications JOIN mednet.publication_authors ON id = publication_id"
    )
    papers -= values(
        "SELECT title FROM mednet.publications "
        "WHERE id NOT IN (SELECT publication_id FROM mednet.publication_authors)"
    )
    pairs = len(sql(filled, "SELECT DISTINCT doctor_id, question_id FROM mednet.activity"))

    sql(filled, "UPDATE mednet.placements SET ends_at = 'infinity'")

    assert "not anonymous" in mednet("export", tmp_path / "copy", "--tables", "--pseudonymise").stderr

    copy = {file.stem: pd.read_parquet(file) for file in (tmp_path / "copy").iterdir()}
    cells = {cell for table in copy.values() for cell in table.to_numpy(object).flat if not pd.isna(cell)}
    text = "\n".join(map(str, cells))
    assert not (ids | papers) & {*cells, *text.split()} and papers
    assert not [each for each in (*names, "Space medicine", "Yours") if each in text]
    assert not [each for each in ("1825-0097", "astronauts", "We thank", "Weightlessness") if each in text]
    assert "is_expert" not in copy["doctors"]
    assert "Classified" not in text and "doctor_groups" not in copy and "audience" not in copy["questions"]
    assert len(copy["questions"]) == len(values("SELECT id FROM mednet.questions")) - 1
    assert copy["publications"].query("is_retracted")["title"].tolist() == ["By strangers"]
    times = [cell for cell in cells if isinstance(cell, pd.Timestamp)]
    assert times and all(time == time.normalize() for time in times)
    assert {"Is [name] right, or Zoë?", "By strangers"} <= cells and "publication_authors" not in copy
    questions = copy["questions"].set_index("title")
    assert questions.loc[questions["is_anonymous"], "author_id"].isna().all()
    assert questions.loc["Embarrassing", "id"] not in set(copy["activity"]["question_id"])
    assert all(table.iloc[:, 0].str.len().nunique() <= 1 for table in copy.values())
    assert copy["activity"]["doctor_id"].is_monotonic_increasing

    empty(filled)
    mednet("import", tmp_path / "copy")
    assert len(sql(filled, "SELECT DISTINCT doctor_id, question_id FROM mednet.activity")) == pairs - 2
    mednet("export", tmp_path / "again", "--tables", "--pseudonymise")
    assert not set(pd.read_parquet(tmp_path / "again/doctors.parquet")["id"]) & cells
