import csv
import io
import json
import logging
import re
import subprocess
import sys
from contextlib import redirect_stdout

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mednet.jobs.cli.bars import Bars
from mednet.jobs.cli.output import Format, print_rows, say
from mednet.store.logs import configure_logging

CODES = "".join(map(chr, [*range(0x20), *range(0x7F, 0xA0)]))
RAW = re.compile(r"[^\t\n -~\xa0-\U0010ffff]")


class Terminal(io.StringIO):
    def isatty(self):
        return True


def printed(rows, format):
    with redirect_stdout(io.StringIO()) as out:
        print_rows(["question_id", "title"], iter(rows), format)
    return out.getvalue()


@given(st.lists(st.tuples(st.text(), st.none() | st.text()), max_size=4))
def test_json_gives_back_any_text(rows):
    assert [tuple(row.values()) for row in json.loads(printed(rows, Format.json))] == rows


def test_csv_keeps_ids_exact_and_titles_from_running_as_formulas():
    rows = [("-7", "=1+1"), ("007", 'Dose, "low"\r\nor high?')]

    read = list(csv.reader(io.StringIO(printed(rows, Format.csv))))

    assert read[1:] == [["-7", "'=1+1"], ["007", 'Dose, "low"\nor high?']]


def test_a_table_shows_markup_as_text_and_drops_terminal_codes():
    table = printed([("q1", "[/b] [red]INR :pill: \x1b[2J")], Format.table)

    assert "[/b] [red]INR :pill:" in table and "\x1b" not in table


@pytest.mark.parametrize("format", Format)
def test_no_format_passes_a_control_code_to_a_terminal(format, monkeypatch):
    monkeypatch.setenv("TERM", "dumb")  # so that Rich adds no styles of its own
    with redirect_stdout(Terminal()) as out:
        print_rows(["question_id", "title"], [(f"q{CODES}", f"{CODES}Dose")], format)
        say(CODES)

    assert "Dose" in out.getvalue() and not RAW.search(out.getvalue())


def test_csv_in_a_pipe_keeps_codes_only_in_ids_and_hides_no_formula_behind_them():
    assert printed([("q\x1b", "\x1b=1+1\x9b")], Format.csv) == "question_id,title\nq\x1b,'=1+1\n"


@pytest.mark.parametrize("as_json", [False, True])
def test_no_message_passes_a_control_code_to_a_terminal(as_json, capsys):
    configure_logging("info", as_json)
    logging.getLogger("mednet").error("Dose %s", CODES, exc_info=ValueError(CODES))

    said = capsys.readouterr().err
    assert "Dose" in said and not RAW.search(said)


def test_bars_pass_every_item_through_also_when_nested():
    bars = Bars()

    pairs = [(outer, inner) for outer in bars("ab", "[/outer]") for inner in bars(iter("xy"), "inner")]

    assert pairs == [("a", "x"), ("a", "y"), ("b", "x"), ("b", "y")]


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "mednet.jobs", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)

    loaded = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in loaded and "status" in result.stdout
    assert not loaded & {"torch", "numpy", "pandas", "sqlalchemy", "neo4j", "psycopg", "pydantic"}
