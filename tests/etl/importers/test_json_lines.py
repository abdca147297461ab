import csv
import gzip
import io
import json

import pytest

from mednet.etl.limits import COLUMNS
from support.importing import CLEAN, CLEAN_TABLES, NO_PROFILE, utc


def as_lines(text):
    """As Spark writes it, without the keys that have no value."""
    flags = {"true": True, "false": False}
    rows = csv.DictReader(io.StringIO(text))
    return "".join(json.dumps({k: flags.get(v, v) for k, v in row.items() if v}) + "\n" for row in rows)


@pytest.mark.parametrize("ending", ["jsonl", "NDJSON", "json", "jsonl.gz"])
def test_json_lines_give_the_clean_tables(importer, ending):
    pack = gzip.compress if ending.endswith("gz") else bytes
    files = {name.replace("csv", ending): f"\ufeff{as_lines(text)}\r\n" for name, text in CLEAN.items()}
    assert importer.run({name: pack(text.encode()) for name, text in files.items()}).notes == []
    assert importer.tables() == CLEAN_TABLES


def test_typed_and_nested_values(importer):
    importer.run(
        {
            "doctors.jsonl": '{"id": 123456789012345678901234567, "name": "Ana \\ud83d", "specialty": NaN}',
            "questions.jsonl": '{"id": 10.0, "title": "NULL", "created_at": 1743429900.5, '
            '"author": {"id": 123456789012345678901234567}}',
        }
    )
    long = "123456789012345678901234567"
    assert importer.tables() == {
        "doctors": {(long, "Ana", None, None, "active", True, None, *NO_PROFILE)},
        "questions": {
            ("10", "NULL", None, long, False, "published", utc(2025, 3, 31, 14, 5, 0, 500_000), None)
        },
    }


def test_a_line_that_says_nothing_of_anonymity_or_status_changes_neither(importer):
    importer.run(CLEAN)
    importer.run({"questions.jsonl": '{"id": "q1", "is_anonymous": true, "status": "removed"}\n{"id": "q2"}'})
    found = importer.sql("SELECT is_anonymous, status FROM mednet.questions ORDER BY id")
    assert found == [(True, "removed"), (True, "closed")]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ('{"id": "b", "na', "is not one JSON object (Unterminated string"),
        ('["b"]', "is not one JSON object (it is a list"),
        ('{"id": "b", "id": "c"}', "it has 'id' twice"),
        ('{"id": 1.2345678901234568e+18}', "id is a float that may have lost digits"),
        ('{"id": ["b", "c"]}', "id is a list"),
        ('{"id": "b\\ud83d"}', "which Postgres cannot store"),
        ('{"id": null}', "is empty, but a value is required"),
        ("[" * 5000, "is not one JSON object"),
    ],
    ids=lambda value: value[:24],
)
def test_a_bad_line_is_named_or_set_aside(importer, line, expected):
    files = {"doctors.jsonl": f'{{"id": "a"}}\n\n{line}\n'}
    message = importer.refusal(files)
    assert message.startswith("doctors.jsonl, line 3") and expected in message
    assert importer.run(files, bad_rows=importer.scratch / "bad.csv").set_aside == 1
    assert importer.sql("SELECT id FROM mednet.doctors") == [("a",)]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"doctors.json": '[\n {\n  "id": 1\n }\n]'}, "doctors.json, line 1: '[' is not one JSON object"),
        ({"doctors.jsonl": json.dumps(dict.fromkeys(range(COLUMNS + 1)))}, "over 10,000 keys"),
        ({"doctors.jsonl": ""}, "doctors.jsonl is empty"),
        ({"doctors.jsonl": '{"name": "Ana"}'}, "has no column id"),
        (CLEAN | {"citations.jsonl.zst": ""}, "citations.jsonl.zst cannot be read as .zst"),
    ],
    ids=["array", "keys", "empty", "no id", "another packing"],
)
def test_a_file_that_cannot_be_read_is_refused(importer, files, expected):
    assert expected in importer.refusal(files)


def test_a_mapping_reads_a_folder_of_parts_that_differ_in_their_keys(importer):
    mapping = "tables.doctors = { file = 'users', columns.id = 'user.uid' }"
    (parts := importer.write({"site.toml": mapping}) / "users").mkdir()
    (parts / "part-0.json").write_text('{"user": {"uid": 1}}')
    (parts / "part-1.json").write_text("")
    (parts / "part-2.json").write_text('{"user": {"uid": 2}, "name": "Ben"}')
    importer.run(parts.with_name("site.toml"))
    assert importer.sql("SELECT id, name FROM mednet.doctors ORDER BY id") == [("1", None), ("2", "Ben")]
