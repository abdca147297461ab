"""Files as people save them give the same tables as clean ones."""

import csv
import gzip
import io

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mednet.etl.importers import DateOrder
from support.importing import CLEAN, CLEAN_TABLES, utc


def as_csv(rows, **dialect):
    csv.writer(text := io.StringIO(), **{"lineterminator": "\n"} | dialect).writerows(rows)
    return text.getvalue()


def texts(change):
    return {name: change(text) for name, text in CLEAN.items()}


def tables(change=lambda rows: rows, **dialect):
    return texts(lambda text: as_csv(change(list(csv.reader(io.StringIO(text)))), **dialect))


def headers(change):
    return tables(lambda rows: [list(map(change, rows[0])), *rows[1:]])


def cells(replacements):
    return tables(lambda rows: [[replacements.get(cell, cell) for cell in row] for row in rows])


def renamed(files, change):
    return {change(name): content for name, content in files.items()}


def times(pattern):
    def spell(cell):
        return pd.Timestamp(cell).strftime(pattern) if cell.startswith("2024") else cell

    return tables(lambda rows: [list(map(spell, row)) for row in rows])


VARIATIONS = {
    "clean": CLEAN,
    "byte-order mark": texts(lambda text: "\ufeff" + text),
    "CRLF": texts(lambda text: text.replace("\n", "\r\n")),
    "CR": texts(lambda text: text.replace("\n", "\r")),
    "no final newline": texts(str.rstrip),
    "semicolons": tables(delimiter=";"),
    "tabs in .csv": tables(delimiter="\t"),
    "bars": tables(delimiter="|"),
    ".tsv": renamed(tables(delimiter="\t"), lambda name: name.replace(".csv", ".tsv")),
    ".csv.gz": renamed(texts(lambda text: gzip.compress(text.encode())), lambda name: name + ".gz"),
    "all quoted": tables(quoting=csv.QUOTE_ALL),
    "file names in capitals": renamed(CLEAN, str.upper),
    "file names with spaces": renamed(CLEAN, lambda name: name.replace("_", " ").capitalize()),
    "headers in capitals": headers(str.upper),
    "headers with spaces": headers(lambda name: f" {name.replace('_', ' ').title()} "),
    "headers in camel case": headers(lambda name: name.title().replace("_", "")),
    "listed values": cells({"view": " View", "answer": "ANSWER ", "closed": "Closed", "active": "Active"}),
    "spaces around cells": tables(lambda rows: [[f" {cell}\xa0" for cell in row] for row in rows]),
    "odd spaces in labels": cells({"Heart failure": "Heart\xa0failure", "on leave": "on  leave"}),
    "another column order": tables(lambda rows: [row[::-1] for row in rows]),
    "extra columns": tables(lambda rows: [["note", *row, "other", ""] for row in rows]),
    "trailing delimiters": tables(lambda rows: [rows[0], *([*row, "", ""] for row in rows[1:])]),
    "empty rows": tables(lambda rows: [each for row in rows for each in ([], row, [""] * len(row), [" "])]),
    "a title": texts(lambda text: 'Export of 3 May; "final", id order\n,,\n\n' + text),
    "Excel's sep line": {name: "sep=;\n" + text for name, text in tables(delimiter=";").items()},
    "files joined together": texts(lambda text: text + text),
    "Yes and No": cells({"true": "Yes", "false": "No"}),
    "TRUE and FALSE": cells({"true": "TRUE", "false": "FALSE"}),
    "1 and 0": cells({"true": "1", "false": "0"}),
    "\\N for NULL": cells({"": r"\N"}),
    "MySQL's BIT(1)": cells({"true": "\x01", "false": "\0"}),
    "MySQL's bit literals": cells({"true": "b'1'", "false": "0x00"}),
    "a zero date": CLEAN
    | {"doctors.csv": CLEAN["doctors.csv"].replace("true,\n", "true,0000-00-00 00:00:00\n")},
    "an infinite date": CLEAN | {"doctors.csv": CLEAN["doctors.csv"].replace("true,\n", "true,-infinity\n")},
    "unseen characters in labels": cells({"Heart failure": "\ufeffHeart fail\xadure\u200b"}),
    "psql's footer": texts(lambda text: text + "(2 rows)\n"),
    "times with no zone": times("%Y-%m-%d %H:%M:%S"),
    "American times": times("%m/%d/%Y %I:%M %p"),
    "European times": times("%d.%m.%Y %H:%M"),
    "times in words": times("%B %d, %Y %H:%M UTC"),
}


@pytest.mark.parametrize("variation", VARIATIONS)
def test_a_variation_gives_the_clean_tables(importer, variation):
    importer.run(VARIATIONS[variation])
    assert importer.tables() == CLEAN_TABLES


def test_postgres_own_csv_gives_the_clean_tables(importer):
    importer.run(CLEAN)
    with importer.site.connect() as connection:
        connection.execute("SET TIME ZONE 'Asia/Kolkata'")
        dumped = {}
        for name in CLEAN_TABLES:
            with connection.cursor().copy(f"COPY mednet.{name} TO STDOUT (FORMAT csv, HEADER)") as copy:
                dumped[f"{name}.csv"] = b"".join(map(bytes, copy))
    assert b",t,2024-03-05 20:00:00+05:30" in dumped["doctors.csv"]
    importer.clear()
    importer.run(dumped)
    assert importer.tables() == CLEAN_TABLES


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_text_that_is_not_utf8_needs_its_option(importer, encoding):
    files = texts(lambda text: text.encode(encoding))
    assert "--encoding" in importer.refusal(files)
    importer.run(files, encoding=encoding)
    assert importer.tables() == CLEAN_TABLES


@pytest.mark.parametrize(
    ("order", "expected"), [(DateOrder.DAY_FIRST, utc(2024, 2, 1)), (DateOrder.MONTH_FIRST, utc(2024, 1, 2))]
)
def test_a_date_with_two_readings_needs_its_option(importer, order, expected):
    files = {"doctors.csv": "id,joined_at\na,03/03/2024\nb,01/02/2024\n"}
    message = importer.refusal(files, bad_rows=importer.scratch / "bad.csv")
    assert message.startswith("doctors.csv, line 3, column joined_at: '01/02/2024'")
    assert "--dates day-first" in message
    importer.run(files, dates=order)
    assert importer.sql("SELECT joined_at FROM mednet.doctors WHERE id = 'b'") == [(expected,)]


def test_a_date_far_down_the_file_settles_the_order_of_all(importer):
    rows = "".join(f"{number},01/02/2024\n" for number in range(6000))
    importer.run({"doctors.csv": f"id,joined_at\n{rows}last,31/01/2024\n"})
    assert importer.sql("SELECT joined_at FROM mednet.doctors WHERE id = '0'") == [(utc(2024, 2, 1),)]


def test_dates_in_both_orders_settle_nothing(importer):
    files = {"doctors.csv": "id,joined_at\na,31/01/2024\nb,01/31/2024\nc,01/02/2024\n"}
    assert "--dates" in importer.refusal(files)
    assert "line 3, column joined_at: '01/31/2024' is not a day-first" in importer.refusal(
        files, dates=DateOrder.DAY_FIRST
    )


def test_a_time_without_a_zone_takes_the_option(importer):
    files = {"doctors.csv": "id,joined_at\na,2024-07-01 12:00\nb,2024-07-01 12:00Z\n"}
    importer.run(files, timezone="America/Chicago")
    found = importer.sql("SELECT joined_at FROM mednet.doctors ORDER BY id")
    assert found == [(utc(2024, 7, 1, 17),), (utc(2024, 7, 1, 12),)]


def test_a_publication_may_have_only_a_year_or_a_month(importer):
    importer.run({"publications.csv": "id,published_at\na,2019\nb,2019-03\nc,NULL\nd,2019-03-00\n"})
    found = importer.sql("SELECT published_at FROM mednet.publications ORDER BY id")
    assert found == [(utc(2019, 1, 1),), (utc(2019, 3, 1),), (None,), (utc(2019, 3, 1),)]


PIECES = [
    '"',
    "'",
    ",",
    ";",
    "\t",
    "\n",
    "\\",
    "\n\\.\n",
    "%s",
    "{}",
    ":id",
    "=",
    "[red]",
    "é",
    "🩺",
    "a",
    " ",
]


@settings(max_examples=12, suppress_health_check=list(HealthCheck))
@given(
    titles=st.lists(st.lists(st.sampled_from(PIECES), max_size=8).map("".join), min_size=5, max_size=20),
    delimiter=st.sampled_from(",;\t"),
)
def test_text_stays_text(importer, titles, delimiter):
    importer.clear()
    rows = [[f"<{number}{title}>", f"«{title}»"] for number, title in enumerate(titles)]
    importer.run({"publications.csv": as_csv([["id", "title"], *rows], delimiter=delimiter)})
    assert set(importer.sql("SELECT id, title FROM mednet.publications")) == set(map(tuple, rows))
