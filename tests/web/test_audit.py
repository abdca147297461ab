"""The audit log: who changed what, by each way in. None of it needs a server's process."""

import json
import os
import pwd
from datetime import UTC, datetime

import psycopg
import pytest
from starlette.testclient import TestClient

from mednet.jobs.schedule.commands import Commands
from mednet.serving.online.service import Service
from mednet.store import keys
from mednet.store.actors import current_actor
from mednet.store.edits import Edit, carry_out, record
from mednet.web.app import create_app
from support.rows import insert, sql
from support.sites import load_tiny, quick_settings
from support.waiting import wait_for

AT = datetime(2026, 3, 1, tzinfo=UTC)
USER = pwd.getpwuid(os.getuid()).pw_name
COMMAND, HTTP, CONSOLE, SQL = (USER, "command"), ("forum", "http"), ("Ed", "console"), ("clinic", "sql")
NEW_ROWS = """
    SELECT id, editor, source, action, question_id, doctor_id, details FROM mednet.edits
    WHERE id > :seen ORDER BY id"""
GRANT = """
    CREATE ROLE clinic LOGIN PASSWORD 'clinic'; GRANT USAGE ON SCHEMA mednet TO clinic;
    GRANT ALL ON mednet.doctors, mednet.questions, mednet.placements, mednet.doctor_groups TO clinic"""


@pytest.fixture(autouse=True)
def plain_user(monkeypatch):
    monkeypatch.delenv("SUDO_USER", raising=False)
    monkeypatch.setattr(keys, "TRUSTED_SECONDS", 0)


@pytest.fixture
def logged(site):
    """Gives the rows that have come since it was last called."""
    seen = [0]

    def new_rows():
        rows = sql(site, NEW_ROWS, seen=seen[-1])
        seen.extend(id for id, *_ in rows)
        return [row[1:] for row in rows]

    return new_rows


@pytest.fixture
def app(site, logged):
    insert(site, "doctors", [{"id": id} for id in ("ann", "bob", "cy")])
    insert(site, "questions", [{"id": "q", "author_id": "cy", "created_at": AT}])
    app = create_app(Service(site), run_command=None)
    app.state.keys = {
        role: keys.add_key(site, name, role)
        for role, name in {"app": "forum", "editor": "Ed", "admin": "officer"}.items()
    }
    logged()
    yield app
    app.state.console.site.close()


def client(app, role):
    return TestClient(
        app, "http://localhost/v1/", headers={"Authorization": f"Bearer {app.state.keys[role]}"}
    )


@pytest.fixture
def api(app):
    return client(app, "app")


@pytest.fixture
def editor(app, site, monkeypatch):
    monkeypatch.setattr(app.state.console, "_sync_after", lambda _: None)  # which would outlast the test
    browser = TestClient(app, "http://localhost", follow_redirects=False)
    browser.post("/sign-in", data={"key": app.state.keys["editor"]})
    token = browser.get("/edits").text.partition('name="token" value="')[2][:64]

    def press(path, query, **form):
        assert browser.post(path, params=query, data={"token": token, **form}).status_code == 303
        wait_for(lambda: not sql(site, "SELECT FROM mednet.edits WHERE finished_at IS NULL"))

    browser.press = press
    return browser


@pytest.fixture
def clinic(site, app):
    """The site's own role, which has no right on the log."""
    sql(site, GRANT)
    with psycopg.connect(site.postgres_url, user="clinic", password="clinic", autocommit=True) as connection:
        yield connection
    sql(site, "DROP OWNED BY clinic; DROP ROLE clinic")


def audit(mednet, *options):
    return json.loads(mednet("audit", "--format", "json", *options).stdout)


def test_keys_are_logged_with_the_user_behind_sudo_and_their_use_is_not(site, mednet, logged, monkeypatch):
    key = mednet("keys", "add", "forum", "--role", "app").stdout.strip()
    mednet("keys", "add", "forum", "--role", "app", code=1)
    sql(site, "UPDATE mednet.api_keys SET last_used_at = now()")
    sql(site, "UPDATE mednet.api_keys SET role = 'admin', expires_at = '2099-01-02Z'")
    monkeypatch.setenv("SUDO_USER", "maria")
    mednet("keys", "revoke", "forum")

    changed = '"forum", role admin, until 2099-01-02 00:00 UTC'
    assert logged() == [
        (*COMMAND, "add key", None, None, '"forum", role app'),
        (*COMMAND, "change key", None, None, changed),
        (f"maria as {USER}", "command", "revoke key", None, None, changed),
    ]
    assert key not in str(sql(site, "TABLE mednet.edits"))


def test_a_uid_without_a_name_is_its_number(monkeypatch):
    monkeypatch.setattr(os, "getuid", lambda: 1_987_654)

    assert current_actor()[:2] == ("uid 1987654", "command")


def test_a_status_and_an_audience_by_http_import_and_sql(app, api, clinic, mednet, logged, tmp_path):
    (tmp_path / "questions.csv").write_text("id,status,created_at\nq,closed,2026-03-01\n")

    api.put("questions/q", json={"audience": "board"}).raise_for_status()
    client(app, "admin").put("questions/q", json={"status": "removed"}).raise_for_status()
    mednet("import", tmp_path)
    clinic.execute("UPDATE mednet.questions SET audience = ''")
    clinic.execute("DELETE FROM mednet.questions")

    assert logged() == [
        (*HTTP, "change audience", "q", None, 'from everyone to "board"'),
        ("officer", "http", "change status", "q", None, "from published to removed"),
        (*COMMAND, "change status", "q", None, "from removed to closed"),
        (*SQL, "change audience", "q", None, 'from "board" to everyone'),
        (*SQL, "delete question", "q", None, "with the status closed"),
    ]


def test_ordinary_writes_and_those_that_change_nothing_stay_out(api, clinic, site, logged):
    api.put("doctors/ann", json={"groups": ["board"]}).raise_for_status()
    clinic.execute("INSERT INTO mednet.placements VALUES ('q', 'pin')")
    logged()

    api.put("questions/new", json={"status": "draft", "audience": "board"}).raise_for_status()
    api.put("questions/q", json={"title": "Gout?", "status": "published"}).raise_for_status()
    api.put("doctors/ann", json={"name": "Ann", "groups": ["board"]}).raise_for_status()
    api.delete("questions/q/routes/bob").raise_for_status()
    sql(
        site,
        "INSERT INTO mednet.routes (question_id, doctor_id, expires_at) VALUES ('q', 'bob', '2099-01-01')",
    )
    api.post("events", json=[{"doctor_id": "bob", "question_id": "q", "kind": "dismiss"}]).raise_for_status()
    clinic.execute("UPDATE mednet.questions SET audience = coalesce(audience, '')")
    clinic.execute("UPDATE mednet.placements SET action = 'pin'; UPDATE mednet.doctor_groups SET name = name")
    clinic.execute("UPDATE mednet.doctors SET id = id || '2'; UPDATE mednet.questions SET id = id || '2'")
    with clinic.transaction(force_rollback=True):
        clinic.execute("UPDATE mednet.questions SET status = 'removed'")

    assert sql(site, "SELECT outcome FROM mednet.routes") == [("dismissed",)]
    assert logged() == []


def test_placements_by_console_import_and_sql(editor, clinic, site, mednet, logged, tmp_path):
    (tmp_path / "placements.csv").write_text("question_id,action,specialty\nq,block,Urology\n")

    editor.press("/question/place", {"id": "q"}, action="pin")
    [(digest,)] = sql(site, "SELECT md5(p::text) FROM mednet.placements AS p")
    editor.press("/question/lift", {"id": "q", "digest": digest})
    mednet("import", tmp_path)
    mednet("import", tmp_path)
    clinic.execute("UPDATE mednet.placements SET ends_at = '2099-01-02 03:04Z'")
    clinic.execute("TRUNCATE mednet.placements; TRUNCATE mednet.placements")

    assert logged() == [
        (*CONSOLE, "pin", "q", None, "for everyone"),
        (*CONSOLE, "lift pin", "q", None, "for everyone"),
        (*COMMAND, "block", "q", None, "for Urology"),
        (*SQL, "lift block", "q", None, "for Urology"),
        (*SQL, "block", "q", None, "for Urology, until 2099-01-02 03:04 UTC"),
        (*SQL, "empty table", None, None, "placements"),
    ]
    page = editor.get("/edits").text
    assert all(way in page for way in ("in the console", "by a command", "in SQL"))
    [(newest,)] = sql(site, "SELECT max(id) FROM mednet.edits")
    assert "By clinic, in SQL, " in editor.get("/edit", params={"id": newest}).text


def test_routes_by_console_command_and_http(editor, api, mednet, logged):
    editor.press("/question/ask", {"id": "q", "doctor": "ann"})
    mednet("routes", "add", "q", "ann")
    api.post("questions/q/routes", json={"doctor_id": "bob", "referred_by": "ann"}).raise_for_status()
    api.delete("questions/q/routes/bob").raise_for_status()
    api.post("questions/q/routes", json={"doctor_id": "bob"}).raise_for_status()
    editor.press("/question/withdraw", {"id": "q", "doctor": "bob"})

    assert logged() == [
        (*CONSOLE, "ask", "q", "ann", None),
        (*COMMAND, "ask", "q", "ann", "again"),
        (*HTTP, "refer", "q", "ann", "passed it to a colleague"),
        (*HTTP, "ask", "q", "bob", "on a colleague's referral"),
        (*HTTP, "withdraw", "q", "bob", None),
        (*HTTP, "ask", "q", "bob", None),
        (*CONSOLE, "withdraw", "q", "bob", None),
    ]


def test_memberships_are_logged_and_a_bulk_statement_is_one_row(api, clinic, logged):
    api.put("doctors/ann", json={"groups": ["board"]}).raise_for_status()
    api.put("doctors/ann", json={"groups": []}).raise_for_status()
    clinic.execute("""
        INSERT INTO mednet.doctor_groups SELECT 'bob', n FROM generate_series(1, 1001) AS n;
        INSERT INTO mednet.questions (id, created_at) SELECT n, now() FROM generate_series(1, 1500) AS n;
        UPDATE mednet.questions SET status = 'closed'""")

    assert logged() == [
        (*HTTP, "join group", None, "ann", '"board"'),
        (*HTTP, "leave group", None, "ann", '"board"'),
        (*SQL, "join group", None, None, "1,001 at once"),
        (*SQL, "change status", None, None, "from published to closed, 1,501 at once"),
    ]


def test_releases_experiments_and_exports(site, mednet, logged, monkeypatch, tmp_path):
    def refresh(mood, *options, code=0):
        quick_settings(monkeypatch, tmp_path, "support.sites:Moody", f"mood = '{mood}'")
        mednet("refresh", *options, code=code)

    load_tiny(site)
    refresh("nan", code=1)
    refresh("sound", "--force")
    refresh("nan")
    mednet("experiment", "start", "--model", "newest", "--interleave", "--share", 0.1)
    mednet("experiment", "promote")
    mednet("rollback", 1)
    mednet("experiment", "start", "--model", "newest", "--interleave")
    carry_out(site, Edit("Ed", "refresh"), lambda _: mednet("refresh", "--model", "newest"), lambda id: None)
    mednet("export", tmp_path / "for ann")
    mednet("export", tmp_path / "tables", "--tables", "--pseudonymise")

    *jobs, snapshot, tables = logged()
    assert [(who, action, details) for who, _, action, _, _, details in jobs] == [
        (USER, "refuse model", "at the gate, and nothing was published"),
        (USER, "force release", "1, of support.sites:Moody"),
        (USER, "refuse model", "at the gate, so release 2 keeps support.sites:Moody"),
        (USER, "experiment start", "number 1, newest, interleaved, 10% of doctors, 24 hours each"),
        (USER, "promote release", "3, of newest"),
        (USER, "experiment promote", "number 1"),
        (USER, "rollback", "as release 4, back to the model of release 1"),
        (USER, "experiment start", "number 2, newest, interleaved, 50% of doctors, 24 hours each"),
        ("Ed", "refresh", "publish release 5, of newest; experiment stop number 2"),
    ]
    assert snapshot[:3] == (*COMMAND, "export snapshot") and "doctors" in snapshot[-1]
    assert tables[:3] == (*COMMAND, "export tables") and tables[-1].startswith("pseudonymised")
    assert "for ann" not in snapshot[-1]


def test_a_child_process_works_for_whoever_started_it(site, logged):
    def add_key(name):
        assert Commands().run(["keys", "add", name, "--role", "app"]) is None

    add_key("nightly")
    carry_out(site, Edit("Ed", "job"), lambda _: add_key("by hand"), lambda id: None)

    assert logged() == [
        ("mednet", "scheduler", "add key", None, None, '"nightly", role app'),
        (*CONSOLE, "job", None, None, 'add key "by hand", role app'),
    ]


def test_a_refused_request_does_not_name_an_anonymous_author(editor, api, site, mednet):
    editor.press("/question/ask", {"id": "q", "doctor": "cy"})
    assert [row["doctor_id"] for row in audit(mednet, "--doctor", "cy")] == ["cy"]
    sql(site, "UPDATE mednet.questions SET is_anonymous = true")

    editor.press("/question/withdraw", {"id": "q", "doctor": "cy"})
    mednet("routes", "add", "q", "cy", code=1)
    assert api.post("questions/q/routes", json={"doctor_id": "cy"}).status_code == 422

    shown = audit(mednet, "--question", "q")
    assert [(row["state"], row["doctor_id"]) for row in shown] == [("failed", None)] * 2
    assert "'cy'" not in str(shown) and "id=cy" not in editor.get("/edits").text
    assert audit(mednet, "--doctor", "cy") == []
    assert sql(site, "SELECT doctor_id FROM mednet.edits WHERE action = 'withdraw'") == [(None,)]


def test_an_erased_doctor_is_named_nowhere_even_by_an_earlier_id(api, site, mednet):
    api.put("doctors/ann", json={"groups": ["ann's own"]}).raise_for_status()
    api.post("questions/q/routes", json={"doctor_id": "ann"}).raise_for_status()
    api.post("questions/q/routes", json={"doctor_id": "bob", "referred_by": "ann"}).raise_for_status()
    sql(site, "UPDATE mednet.doctors SET id = 'anna' WHERE id = 'ann'")

    mednet("erase", "anna", "--yes")
    with site.engine.begin() as connection:
        record(connection, "export doctor", doctor_id="anna")

    rows = audit(mednet)
    actions = [row["action"] for row in reversed(rows) if row["action"] != "add key"]
    assert actions == ["join group", "ask", "refer", "ask", "erase", "export doctor"]
    assert "ann" not in str(rows) and "bob" in str(rows)


def test_a_doctors_copy_and_a_merge_are_one_row_each_and_the_old_id_goes(app, api, mednet, logged):
    admin = client(app, "admin")
    api.put("doctors/ann", json={"groups": ["board", "ward"]}).raise_for_status()
    api.put("doctors/bob", json={"groups": ["board"]}).raise_for_status()
    logged()

    admin.get("doctors/ann/export").raise_for_status()
    admin.post("doctors/ann/merge", json={"into": "bob"}).raise_for_status()

    assert logged() == [
        ("officer", "http", action, None, "bob", None) for action in ("export doctor", "merge")
    ]
    assert audit(mednet, "--doctor", "ann") == []


def test_even_the_owner_cannot_delete_a_row_or_change_who_made_it(app, site):
    for statement in (
        "DELETE FROM mednet.edits",
        "TRUNCATE mednet.edits",
        "UPDATE mednet.edits SET editor = ''",
    ):
        with site.connect() as owner, pytest.raises(psycopg.Error, match="is the audit log"):
            owner.execute(statement)


def test_the_sites_role_can_neither_write_the_log_nor_pass_for_another(clinic, logged):
    clinic.execute("SET mednet.actor = 'Ed'; SET mednet.source = 'console'; SET mednet.is_covered = on")
    clinic.execute("UPDATE mednet.questions SET status = 'closed'")

    assert logged() == [(*SQL, "change status", "q", None, "from published to closed")]
    for statement in "DELETE FROM mednet.edits", "SELECT mednet.audit('pin', NULL, NULL, NULL)":
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            clinic.execute(statement)


def test_the_command_filters_and_refuses_a_bad_time(api, mednet):
    api.post("questions/q/routes", json={"doctor_id": "ann"}).raise_for_status()
    api.put("questions/q", json={"status": "removed"}).raise_for_status()

    def actions(*options):
        return [row["action"] for row in audit(mednet, *options)]

    assert actions("--question", "q", "--since", "2020-01-01") == ["change status", "ask"]
    assert actions("--doctor", "ann") == ["ask"] and actions("--limit", 1) == ["change status"]
    assert actions("--since", "2999-01-01") == []
    assert "from published to removed" in mednet("audit").stdout
    assert "2025-03-31" in mednet("audit", "--since", "yesterday", code=2).stderr


def test_only_an_admin_pages_through_it_over_http(app, api):
    admin = client(app, "admin")
    api.post("questions/q/routes", json={"doctor_id": "ann"}).raise_for_status()

    first = admin.get("audit", params={"limit": 3}).raise_for_status().json()
    last = admin.get("audit", params={"limit": 3, "cursor": first["next_cursor"]}).json()

    assert [item["action"] for item in first["items"] + last["items"]] == ["ask", *["add key"] * 3]
    assert last["next_cursor"] is None
    [ask] = admin.get("audit", params={"doctor": "ann", "question": "q", "since": "2020-01-01"}).json()[
        "items"
    ]
    assert (ask["editor"], ask["source"], ask["state"]) == (*HTTP, "done")
    assert api.get("audit").status_code == 403
