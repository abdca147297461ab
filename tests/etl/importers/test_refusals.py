import csv
import gzip
import json
import random

import pytest

from mednet.etl.limits import FIELD_CHARACTERS
from support.importing import CLEAN, CLEAN_TABLES


def with_rows(name, rows):
    return CLEAN | {name: CLEAN[name] + rows}


@pytest.mark.parametrize(
    ("name", "row", "expected"),
    [
        ("activity.csv", "7,q1,view,2024-05-01", "line 4, column doctor_id: '7' is not an id in doctors"),
        (
            "activity.csv",
            "NA,q9,view,2024-05-01",
            "line 4, column question_id: 'q9' is not an id in questions",
        ),
        ("activity.csv", "NA,q1,like,2024-05-01", "line 4, column kind: 'like' is not one of view, answer"),
        ("activity.csv", "NA,q1,view,soon", "line 4, column occurred_at: 'soon' is not a date or time"),
        ("activity.csv", "NA,q1,view,", "line 4, column occurred_at: the field is empty"),
        ("activity.csv", "NA,q1", "line 4: 'NA,q1' has 2 of the header's 4 fields"),
        ("doctors.csv", "x,Park, Jin,,active,true,2024-01-01", "line 5: 'x,Park,Jin,"),
        ("doctors.csv", "x,,,,maybe,", "line 5, column routable: 'maybe' is neither true nor false"),
        ("doctors.csv", "a\0b,,,,,", r"line 5, column id: 'a\x00b' holds a NUL"),
        ("doctors.csv", "007,Another,,,,", "line 5, column id: '007' is also on line 2, with other values"),
        ("doctors.csv", "x" * 2001 + ",,,,,", f"line 5, column id: '{'x' * 60}'… is over the limit of 2,000"),
        ("questions.csv", "q3,,,nobody,,,2024-05-01", "line 5, column author_id: 'nobody' is not an id"),
        (
            "questions.csv",
            "q3,,,NULL,,,2024-05-01",
            "line 5, column author_id: 'NULL' is not an id in doctors (if",
        ),
        (
            "questions.csv",
            "q3,,,7.0,,,2024-05-01",
            "line 5, column author_id: '7.0' is not an id in doctors (pandas",
        ),
        ("activity.csv", "NA,q1,view,0000-00-00", "line 4, column occurred_at: '0000-00-00' is empty"),
        ("questions.csv", "q3,,,,,open,2024-05-01", "line 5, column status: 'open' is not one of published"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_row_is_named_or_set_aside(importer, name, row, expected):
    files = with_rows(name, row + "\n")
    message = importer.refusal(files)
    assert message.startswith(f"{name}, {expected}")
    assert "--bad-rows" in message
    assert importer.run(files, bad_rows=importer.scratch / "bad.csv").set_aside == 1
    assert importer.tables() == CLEAN_TABLES


def test_the_earliest_bad_row_is_named_and_the_others_counted(importer):
    message = importer.refusal(
        with_rows("activity.csv", "\nx,q9,view,2024-05-01\nNA,q1,like,soon\n,,view,\n")
    )
    assert message.startswith("activity.csv, line 5, column doctor_id: 'x'")
    assert "and 2 more bad rows" in message


def test_rows_set_aside_are_written_whole_with_those_that_depend_on_them(importer):
    files = with_rows("doctors.csv", "new,Ana,,,=cmd(),\n")
    files["activity.csv"] += "new,q1,view,2024-05-01\n"
    report = importer.run(files, bad_rows=(target := importer.scratch / "bad.csv"))
    doctor, event = csv.DictReader(target.open(encoding="utf-8", newline=""))
    assert [doctor[key] for key in ("source", "line", "column")] == ["doctors.csv", "5", "routable"]
    assert doctor["value"] == "'=cmd()"
    assert json.loads(doctor["row"])["routable"] == "=cmd()"
    assert json.loads(event["row"])["doctor_id"] == "new"
    assert f"Set 2 bad rows aside in {target}" in report.lines()[-1]
    importer.run(CLEAN, bad_rows=target)
    assert len(target.read_text().splitlines()) == 1


def test_bad_rows_never_replace_another_file(importer):
    folder = importer.write(CLEAN)
    assert "not a list of bad rows" in importer.refusal(folder, bad_rows=folder / "doctors.csv")
    assert (folder / "doctors.csv").read_text(encoding="utf-8") == CLEAN["doctors.csv"]


def test_nothing_is_imported_if_bad_rows_cannot_be_kept(importer):
    assert "Cannot write" in importer.refusal(CLEAN, bad_rows=importer.scratch / "missing" / "bad.csv")


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, "holds no table"),
        ({"users.csv": "id\n1\n"}, "holds no table"),
        ({"doctors.csv": "\n"}, "doctors.csv is empty"),
        ({"doctors.csv": "1,Ana\n2,Ben\n"}, "doctors.csv has no column id"),
        ({"activity.csv": "doctor_id,question_id,kind\n"}, "activity.csv has no column occurred_at"),
        ({"questions.csv": "id,title\nq,Why?\n"}, "line 2, column id: 'q' is new, and so needs the missing"),
        ({"doctors.csv": "id,name,Name\n"}, "two columns named name"),
        ({"doctors.csv": "id\n", "Doctors.tsv": "id\n"}, "both hold doctors"),
        ({"doctors.csv": 'id,name\n1,Ana\n2,"Ben\n3,Cy\n'}, "doctors.csv, line 3: a quote is not closed"),
        ({"doctors.csv.gz": gzip.compress(b"id\n1\n2\n")[:-6]}, "doctors.csv.gz is damaged"),
        ({"doctors.csv.gz": "id\n1\n"}, "doctors.csv.gz is damaged or not gzip"),
        ({"doctors.parquet": "id\n1\n"}, "doctors.parquet cannot be read as Parquet"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused(importer, files, expected):
    assert expected in importer.refusal(files)


@pytest.mark.parametrize("length", [FIELD_CHARACTERS + 1, 3 * FIELD_CHARACTERS])
def test_a_field_over_the_limit_is_refused(importer, length):
    message = importer.refusal({"doctors.csv": f"id,name\n1,{'x' * length}\n"})
    assert message.startswith("doctors.csv, line 2: a field is over the limit of 10,000,000")


def test_ids_may_be_as_long_as_the_tables_allow(importer):
    text = random.Random(0).randbytes(1000).hex()  # which Postgres cannot compress into its index
    files = {
        "doctors.csv": f"id\n{text}\n",
        "questions.csv": f"id,created_at\n{text[:600]},2024-01-01\n{text[:601]},2024-01-01\n",
        "activity.csv": f"doctor_id,question_id,kind,occurred_at\n{text},{text[:600]},comment,2024-01-01\n",
    }
    assert importer.run(files).tables["activity"].added == 1
    files["activity.csv"] += f"{text},{text[:601]},view,2024-01-01\n"
    assert "the row's ids over the limit of 2,600 bytes" in importer.refusal(files)


def test_a_file_that_unpacks_beyond_the_limit_is_refused(importer):
    blank_lines = gzip.compress((b" " * 999_999 + b"\n") * 10)
    assert "unpacks to over 200 times" in importer.refusal(
        {"doctors.csv.gz": gzip.compress(b"id\n") + blank_lines * 1000}
    )


@pytest.mark.parametrize(
    ("option", "value"), [("encoding", "hex"), ("timezone", "Mars/Olympus"), ("time_format", "%Q")]
)
def test_an_unknown_option_value_is_refused(importer, option, value):
    assert value in importer.refusal(CLEAN, **{option: value})
