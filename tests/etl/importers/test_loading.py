import gzip
from concurrent.futures import ThreadPoolExecutor

import pytest

from mednet.etl.erase import erase_from_tables
from mednet.etl.importers import first_load, import_path
from support.homes import empty
from support.importing import CLEAN, CLEAN_TABLES, real_data, utc
from support.rows import sql

CONSTRAINTS = """
    SELECT conname::text, pg_get_constraintdef(oid), oid FROM pg_constraint
    WHERE connamespace = 'mednet'::regnamespace
    UNION ALL SELECT indexname, indexdef, 0 FROM pg_indexes WHERE schemaname = 'mednet' ORDER BY 1, 2, 3
"""


def test_importing_twice_touches_no_row(importer):
    files = CLEAN | {
        "publications.csv": "id,title\np,A trial\n",
        "citations.csv": "question_id,publication_id,cited_at\nq1,p,2024-06-01\nq1,p,2024-05-01\nq1,p,\n",
    }
    importer.run(files)
    assert importer.tables()["citations"] == {("q1", "p", utc(2024, 5, 1))}
    before = importer.row_versions(), importer.sql("TABLE mednet.changes")
    report = importer.run(files)
    assert (importer.row_versions(), importer.sql("TABLE mednet.changes")) == before
    assert "doctors: 3 rows read, 0 added" in report.lines()


def test_a_file_with_some_columns_changes_only_those(importer):
    importer.run(CLEAN)
    report = importer.run({"questions.csv": "id,status\nq1,removed\nq2,closed\n"})
    expected = {
        (*row[:5], "removed", *row[6:]) if row[0] == "q1" else row for row in CLEAN_TABLES["questions"]
    }
    assert importer.tables() == CLEAN_TABLES | {"questions": expected}
    assert report.lines() == ["questions: 2 rows read, 0 added, 1 changed"]


def test_an_empty_field_is_null_or_the_default(importer):
    importer.run(CLEAN)
    importer.run({"doctors.csv": "id,name,status,routable\n1e5,,,\n"})
    found = importer.sql("SELECT name, status, routable FROM mednet.doctors WHERE id = '1e5'")
    assert found == [(None, "active", True)]


def test_other_files_and_columns_are_named(importer):
    lines = importer.run({"doctors.csv": "id,speciality\n1,x\n", "users.xml": "", ".DS_Store": ""}).lines()
    assert [line.partition(":")[0] for line in lines] == [
        "doctors",
        "Ignored in doctors.csv",
        "Skipped users.xml",
    ]
    assert "speciality" in lines[1]
    tagged = importer.run({"questions.csv": "id,created_at,Tags\nq,2024-01-01,x\n"})
    assert "question_topics" in tagged.lines()[-1]


def test_an_erased_doctor_does_not_come_back(importer):
    try:
        importer.run(files := CLEAN | {"activity.csv": CLEAN["activity.csv"] + "007,q2,view,2024-05-01\n"})
        erase_from_tables(importer.site.engine, "007")
        before = importer.row_versions()
        report = importer.run(files)
        importer.run({"activity.csv": files["activity.csv"]})
        assert importer.row_versions() == before
        assert "007" not in str(importer.tables())
        assert (report.tables["doctors"].erased, report.tables["activity"].erased) == (1, 1)
    finally:
        empty(importer.site)


def test_a_large_first_load_leaves_every_constraint_in_place(importer, monkeypatch):
    monkeypatch.setattr(first_load, "LARGE_ROWS", 1)
    before = importer.sql(CONSTRAINTS)
    importer.run(CLEAN)
    after = importer.sql(CONSTRAINTS)
    assert importer.tables() == CLEAN_TABLES
    assert [row[:2] for row in after] == [row[:2] for row in before]
    assert after != before, "the foreign keys were made anew"
    importer.run(CLEAN)
    assert importer.sql(CONSTRAINTS) == after, "a site that has rows is never locked"
    importer.sql("INSERT INTO mednet.doctor_topics SELECT id, 'gout' FROM mednet.doctors")
    importer.sql("TRUNCATE mednet.doctors, mednet.publications CASCADE")
    importer.run(CLEAN)
    assert importer.sql(CONSTRAINTS) != after, "the stances that are left do not slow a reload"


def test_a_large_first_load_does_not_wait_for_a_reader(importer, monkeypatch):
    monkeypatch.setattr(first_load, "LARGE_ROWS", 1)
    with importer.site.connect() as reader:
        reader.execute("TABLE mednet.doctors")
        importer.run(CLEAN)
    assert importer.tables() == CLEAN_TABLES


def test_imports_at_the_same_time_add_each_row_once(importer):
    with ThreadPoolExecutor() as pool:
        reports = list(pool.map(importer.run, [importer.write(CLEAN)] * 3))
    assert sorted(report.tables["doctors"].added for report in reports) == [0, 0, 3]


@pytest.mark.parametrize("name", ["health", "deskdrop"])
def test_real_folders_import_as_they_are(importer, name):
    report = importer.run(folder := real_data(name))
    events = set(gzip.decompress((folder / "activity.csv.gz").read_bytes()).splitlines()[1:])
    assert importer.sql("SELECT count(*) FROM mednet.activity") == [(len(events),)]
    others = sorted(path.name for path in folder.iterdir() if path.suffix != ".gz")
    assert [note.partition(":")[0] for note in report.notes] == [f"Skipped {name}" for name in others]
    empty(importer.site)


def test_stances_placements_and_impressions_are_read_like_the_others(site, tmp_path):
    files = {
        "doctor_topics.csv": "doctor_id,topic,stance\n007,gout,\n007,lupus,MUTE\n",
        "placements.csv": "question_id,action,specialty\nq1,pin,\nq1,pin,Oncology\nq2,Block,\n",
        "impressions.csv": "doctor_id,question_id,shown_at,position\n"
        "007,q2,2024-05-01,3.0\nNA,q2,2024-05-01,\n",
    }
    for name, text in (CLEAN | files).items():
        (tmp_path / name).write_text(text, encoding="utf-8")

    for _ in range(2):
        import_path(site.engine, tmp_path)

    assert sql(site, "SELECT topic, stance FROM mednet.doctor_topics ORDER BY 1") == [
        ("gout", "follow"),
        ("lupus", "mute"),
    ]
    assert sql(site, "SELECT question_id, action, specialty FROM mednet.placements ORDER BY 1, 3") == [
        ("q1", "pin", "Oncology"),
        ("q1", "pin", None),
        ("q2", "block", None),
    ]
    assert sql(site, "SELECT surface, position FROM mednet.impressions ORDER BY 2") == [
        ("feed", 3),
        ("feed", None),
    ]
