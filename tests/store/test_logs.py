import json
from urllib.parse import quote

from hypothesis import given
from hypothesis import strategies as st
from psycopg.conninfo import make_conninfo

from mednet.store.logs import redact
from support.homes import run_in_process


@given(st.text("xyzXYZ@:/&#='\\% ", min_size=1))
def test_no_part_of_a_password_survives_in_any_form_of_connection_string(password):
    forms = [
        f"postgresql://me:{quote(password, safe='')}@db/site",
        f"postgresql://me:x{password.replace(' ', '')}@db/site",
        f"postgresql://me@db/site?password={quote(password, safe='')}&sslmode=require",
        make_conninfo(host="db", password=password, user="me"),
    ]
    for form in forms:
        hidden = redact(form)
        assert "***" in hidden and "db" in hidden and not set(hidden) & set("xyzXYZ")


def test_an_address_without_a_password_is_left_alone():
    line = "Open http://127.0.0.1:7474/browser/ or postgresql://me@db:5432/site, or ask me@example.org"

    assert redact(line) == line


def test_json_logs_carry_errors_too(monkeypatch):
    monkeypatch.setenv("MEDNET_LOG_FORMAT", "JSON")

    entry = json.loads(run_in_process("migrate", code=1).stderr)

    assert entry["level"] == "error" and "mednet up" in entry["message"] and entry["time"].endswith("+00:00")
