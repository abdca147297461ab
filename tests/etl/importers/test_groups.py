"""No way of saving, omitting or misreading a column opens a closed question."""

import json

import pandas as pd
import pytest

AT = "2025-01-01"
SITE = {
    "doctors.csv": "id\nann\nbob\n",
    "questions.csv": f"id,created_at,audience\nopen,{AT},\nshut,{AT},Board\n",
    "doctor_groups.csv": "doctor_id,name\nann,Board\n",
}
EMPTY = {"audience": None}


@pytest.fixture
def site(importer):
    assert not importer.run(SITE).notes
    return importer


def audiences(site):
    return dict(site.sql("SELECT id, audience FROM mednet.questions"))


def members(site):
    return set(site.sql("TABLE mednet.doctor_groups"))


def lines(*records):
    return "".join(f"{json.dumps(record)}\n" for record in records)


@pytest.mark.parametrize("ending", ["csv", "jsonl", "parquet", "xlsx"])
def test_a_name_is_one_group_however_it_is_typed_and_saved(importer, ending):
    names = {
        " Comite\u0301\xa0 A\u200b": "Comité A",
        "NA": "NA",
        "None": "None",
        "NULL": "NULL",
        "007": "007",
    }
    asked = pd.DataFrame({"id": list("abcdef"), "created_at": AT, "audience": [*names, None]})
    joined = pd.DataFrame({"doctor_id": "ann", "name": list(names)})
    folder = importer.write({"doctors.csv": "id\nann\n"})
    options = {"jsonl": {"orient": "records", "lines": True}}.get(ending, {"index": False})
    writer = {"jsonl": "json", "xlsx": "excel"}.get(ending, ending)
    for table, rows in (("questions", asked), ("doctor_groups", joined)):
        getattr(rows, f"to_{writer}")(folder / f"{table}.{ending}", **options)

    importer.run(folder)

    assert audiences(importer) == dict(zip("abcdef", [*names.values(), None], strict=True))
    assert members(importer) == {("ann", name) for name in names.values()}


def test_only_an_empty_audience_opens_a_question_and_the_report_says_so(site):
    site.run({"questions.csv": "id,title\nshut,Edited\n"})
    site.run({"questions.jsonl": lines({"id": "shut"}, {"id": "open", "audience": "board"})})
    assert audiences(site) == {"open": "board", "shut": "Board"}

    assert site.run({"questions.jsonl": lines({"id": "shut", "audience": None}, {"id": "open"})}).notes == [
        "Opened 1 closed question to everyone, as the audience is now empty. The first: 'shut'.",
        "Nobody can see 1 question whose audience has no members in doctor_groups: 'board'.",
    ]
    site.run({"questions.csv": "id,audience\nopen,\n"})
    assert audiences(site) == {"open": None, "shut": None}


def test_a_word_is_no_value_only_if_the_user_says_so_and_no_group_has_that_name(site):
    files = {"questions.csv": "id,audience\nshut,NULL\n"}
    assert "line 2, column audience: 'NULL' could be a group" in site.refusal(files)
    joined = {"doctor_groups.csv": "doctor_id,name\nbob,NULL\n"}
    assert "both your word for no value and a group" in site.refusal(files | joined, null=["NULL"])
    site.run(files, null=[""])
    assert audiences(site)["shut"] == "NULL"
    site.run(files, null=["NULL"])
    assert audiences(site)["shut"] is None


def test_a_partition_named_null_opens_nothing(site):
    (part := site.write({}) / "questions" / "audience=NULL").mkdir(parents=True)
    pd.DataFrame({"id": ["shut"]}).to_parquet(part / "0.parquet")
    site.run(part.parent)
    assert audiences(site)["shut"] == "NULL"


def test_numbers_that_pandas_wrote_as_floats_meet_their_group(site):
    files = {"questions.csv": "id,audience\nopen,\nshut,7.0\n"}
    site.run(files | {"doctor_groups.csv": "doctor_id,name\nann,7\n"})
    assert audiences(site)["shut"] == "7"
    site.run(files | {"doctor_groups.csv": "doctor_id,name\nbob,7.0\n"})
    assert audiences(site)["shut"] == "7.0"


def test_a_column_under_another_name_is_not_passed_over(importer):
    def asked(header):
        return {"questions.csv": f"id,created_at,status,{header}\nnew,{AT},published,Board\n"}

    for header in ("audiance", "Audience name"):
        assert f"give {header} as audience" in importer.refusal(asked(header))
    nested = lines({"id": "a", "audience": None}, {"id": "b", "audience": {"name": "Board"}})
    assert "has audience.name," in importer.refusal({"questions.jsonl": nested})
    importer.run(asked("group_id"))  # there are no groups yet
    importer.run(SITE)
    for header in ("group_id", "visible_to"):
        assert f"--ignore '{header}'" in importer.refusal(asked(header))
    importer.run(asked("age_group"))
    assert "column has_left" in importer.refusal(
        {"doctor_groups.csv": "doctor_id,name,left_at\nann,Board,1\n"}
    )


@pytest.mark.parametrize(
    ("rows", "audience"),
    [
        ("7,never,Board", "Board"),
        (f"7,{AT},\n7,{AT},Board", "Board"),
        (f"7.0,{AT},Board", "Board"),
        (f"7,{AT},A\n7,{AT},B", "(unreadable)"),
        (f"7,{AT},Bo\x01ard", "(unreadable)"),
        (f"7,{AT},\u200b", "(unreadable)"),
        (f"7,{AT},,Board", "(unreadable)"),
        ("7,never,", None),
    ],
)
def test_a_row_that_is_set_aside_still_closes_its_question(importer, rows, audience):
    header = "id,created_at,audience\n"
    importer.run({"questions.csv": f"{header}7,{AT},\n"})
    report = importer.run({"questions.csv": f"{header}{rows}\n"}, bad_rows=importer.scratch / "bad.csv")
    assert (report.set_aside, audiences(importer)) == (1, {"7": audience})


def test_a_file_ends_a_membership_only_by_saying_so(site):
    site.run({"doctor_groups.csv": "doctor_id,name\nbob,Board\n"})
    assert members(site) == {("ann", "Board"), ("bob", "Board")}
    rows = f"ann,Board,\nann,Board,{AT}\nbob,Board,no\nbob,Bored,yes\n"
    report = site.run({"doctor_groups.csv": f"doctor_id,name,Has left\n{rows}"})
    assert members(site) == {("bob", "Board")}
    assert report.notes == [
        "Found no membership to end for 1 row with has_left (first in doctor_groups.csv, line 5)."
    ]


def test_a_mapping_ends_every_membership_that_its_source_drops(site):
    folder = site.write({"site.toml": "tables.doctor_groups.file = 'list.csv'"})
    (folder / "list.csv").write_text("doctor_id,name\n" + "".join(f"bob,{n}\n" for n in range(30)))
    site.run(folder / "site.toml")
    (folder / "list.csv").write_text("doctor_id,name\nbob,1\n")
    site.run(folder / "site.toml")
    assert members(site) == {("ann", "Board"), ("bob", "1")}
    (folder / "site.toml").write_text("tables.doctor_groups = { file = 'list.csv', mode = 'append' }")
    assert "always a mirror" in site.refusal(folder / "site.toml")


def test_a_mapping_sees_an_old_question_close(site):
    select = f"""SELECT 'open' AS id, timestamptz '{AT}' AS created_at,
            (SELECT name FROM mednet.doctor_groups WHERE doctor_id = 'bob') AS audience
        UNION SELECT 'newer', '2025-06-01', NULL"""
    part = f"[tables.questions]\ntime_column = 'created_at'\nselect = '''{select}'''"
    mapping = site.write({"a.toml": f"database = '{site.site.postgres_url}'\n{part}"}) / "a.toml"
    site.run(mapping)
    site.run({"doctor_groups.csv": "doctor_id,name\nbob,Board\n"})
    site.run(mapping)
    assert audiences(site)["open"] == "Board"


@pytest.mark.parametrize(
    ("other", "own", "audience"), [({}, {}, "Board"), (EMPTY, {}, "Board"), ({}, EMPTY, None)]
)
def test_a_deleted_question_returns_closed_and_a_deleted_doctor_without_groups(site, other, own, audience):
    parts = (
        f"tables.{name} = {{ file = '{name}.jsonl', mode = 'mirror' }}\n" for name in ("doctors", "questions")
    )
    folder = site.write({"site.toml": "".join(parts)})

    def run(doctors, *questions):
        (folder / "doctors.jsonl").write_text(lines(*({"id": id} for id in doctors)))
        (folder / "questions.jsonl").write_text(lines(*({"created_at": AT} | each for each in questions)))
        site.run(folder / "site.toml")

    run(["ann", "bob"], {"id": "open"}, {"id": "shut"})
    run(["bob"], {"id": "open"})
    assert audiences(site) == {"open": None}
    run(["ann", "bob"], {"id": "open"} | other, {"id": "shut"} | own)
    assert (audiences(site), members(site)) == ({"open": None, "shut": audience}, set())
    assert not site.sql("TABLE mednet.held_rows")
