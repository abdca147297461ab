"""A doctor's copy, a merge and an erasure. What must be reached is read from Postgres, not from our code."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from mednet.etl import doctor_copy
from mednet.etl.importers import import_path
from mednet.etl.publish import publish_lists
from mednet.jobs.cli import accounts
from mednet.serving.accounts.actions import erase_rows, merge_doctors
from mednet.serving.accounts.finisher import ErasureFinisher
from mednet.serving.errors import Refused
from mednet.serving.online.writes import record_events
from mednet.store.snapshots import catch_up
from mednet.store.sync import sync_site
from support.graphs import day, event, joined, lists
from support.rows import insert, sql
from support.waiting import wait_for

OLD, KEPT, OTHER = "d-old", "d-kept", "d-other"
LATER = datetime.now(UTC) + timedelta(days=3)
LOGS = {"changes", "update_queue"}  # which a sync reads, and which keep an hour or so

COLUMNS = """
    SELECT table_name, column_name FROM information_schema.columns JOIN information_schema.tables
        USING (table_schema, table_name) WHERE table_schema = 'mednet' AND table_type = 'BASE TABLE'"""
# A new table belongs here, or else needs a row in `fill_every_table`.
NAMING_NO_DOCTOR = {
    *("question_topics", "question_keywords", "publications", "citations", "synonyms", "placements"),
    *("outbox", "api_keys", "sessions", "summaries", "experiments", "releases", "sync_state", "paper_ids"),
    *("former_cohorts", "erased_doctors", "unfinished_erasures", "import_marks", "alembic_version"),
}
ONLY_QUOTING = {"runs", "timetable"}  # a failure's cause, which may be about others too
MAPPING = 'tables.activity = { file = "events.csv", mode = "append", bad_rows = "set-aside" }'


def tables_naming(site, text):
    found = (
        f"SELECT '{table}' FROM mednet.{table} AS t WHERE strpos(t::text, :text) > 0" for table in every(site)
    )
    return {table for (table,) in sql(site, " UNION ".join(found), text=text)}


def every(site):
    return {table for table, _ in sql(site, COLUMNS)}


def ask(site, doctor, question, **columns):
    insert(site, "routes", [{"doctor_id": doctor, "question_id": question, "expires_at": LATER} | columns])


def merge(mednet, doctor=OLD, into=KEPT, code=0):
    return mednet("doctors", "merge", doctor, "--into", into, "--yes", code=code)


def export(mednet, doctor=OLD):
    return json.loads(mednet("doctors", "export", doctor).stdout, parse_constant=pytest.fail)


@pytest.fixture
def site(site):
    insert(site, "doctors", [{"id": id} for id in (OLD, KEPT, OTHER)])
    questions = [{"id": id, "title": f"Not theirs {id}", "author_id": OTHER} for id in ("q1", "q2", "q3")]
    questions += [{"id": "own", "title": "Their secret", "author_id": OLD, "is_anonymous": True}]
    insert(site, "questions", [question | {"created_at": day(1)} for question in questions])
    return site


@pytest.fixture
def fill_every_table(site, mednet, tmp_path):
    insert(site, "doctors", [{"id": "d-first"}])
    merge(mednet, "d-first", OLD)
    insert(site, "publications", [{"id": "paper", "title": "Their paper"}])
    insert(site, "question_topics", [{"question_id": "own", "topic": "gout"}])
    for doctor in (OLD, OTHER):
        pair = {"doctor_id": doctor, "question_id": "q1"}
        rows = {
            "publication_authors": {"doctor_id": doctor, "publication_id": "paper"},
            "answers": pair | {"id": doctor[2:], "body": f"Said by {doctor[2:]}", "created_at": day(2)},
            "doctor_topics": {"doctor_id": doctor, "topic": "gout"},
            "doctor_groups": {"doctor_id": doctor, "name": "board"},
            "impressions": pair | {"shown_at": "infinity", "score": float("nan")},
            "attributions": pair | {"request_id": "r", "occurred_at": day(2)},
            "routes": pair | {"question_id": "q2", "expires_at": LATER},
            "digests": {"doctor_id": doctor, "number": 1, "send_id": "s", "request_id": "r", "entries": []},
            "edits": pair
            | {"editor": OTHER, "action": "ask", "details": "noted", "failure": f"No {doctor!r}"},
        }
        for table, row in rows.items():
            insert(site, table, [row])
    insert(site, "edits", [{"doctor_id": OLD, "editor": OTHER, "action": "withdraw", "finished_at": day(2)}])
    (tmp_path / "site.toml").write_text(MAPPING)
    events = [f"{doctor},{question},view,2024-02-01" for doctor in (OLD, OTHER) for question in ("q3", "q9")]
    (tmp_path / "events.csv").write_text("\n".join(["doctor_id,question_id,kind,occurred_at", *events]))
    import_path(site.engine, tmp_path / "site.toml")
    held = {"table_name": "activity", "doctor_id": OLD, "parent_table": "questions", "parent_id": "q8"}
    held["fields"] = {"doctor_id": OLD, "question_id": "q8", "kind": "save", "occurred_at": "2024-02-01"}
    insert(site, "held_rows", [held, held | {"parent_table": "doctors", "parent_id": OLD}])
    insert(site, "runs", [{"job": "sync", "outcome": "failed", "message": f"No {OLD!r}"}])
    insert(site, "timetable", [{"job": "sync", "cron": "@daily", "failure": f"No {OLD!r}"}])
    catch_up(site)
    insert(site, "activity", [event(OLD, "q1", "save")])


def missed(site, mednet, action):
    """The tables that name the doctor, and that an action has not reached."""
    naming = tables_naming(site, OLD)
    if action == "export":
        copied = {table for table, rows in export(mednet)["tables"].items() if OLD in json.dumps(rows)}
        return naming - ONLY_QUOTING - copied
    if action == "merge":
        counted = naming - LOGS - {"doctors", "row_owners", "edits"}
        sizes = {table: sql(site, f"SELECT count(*) FROM mednet.{table}") for table in counted}
        merge(mednet)
        shrunk = {
            table for table in counted if sql(site, f"SELECT count(*) FROM mednet.{table}") < sizes[table]
        }
        return shrunk | tables_naming(site, OLD) - LOGS
    mednet("erase", OLD, "--yes")
    return tables_naming(site, OLD)


@pytest.mark.usefixtures("fill_every_table")
class TestEveryTable:
    @pytest.mark.parametrize("action", ["export", "merge", "erase"])
    def test_is_reached_and_one_that_was_forgotten_shows(self, site, mednet, action):
        suspects = {table for table, column in sql(site, COLUMNS) if "doctor" in column or "author" in column}
        assert every(site) - tables_naming(site, OLD) == NAMING_NO_DOCTOR - suspects == NAMING_NO_DOCTOR
        sql(site, "CREATE TABLE mednet.forgotten AS SELECT jsonb_build_object('by', id) FROM mednet.doctors")
        try:
            assert missed(site, mednet, action) == {"forgotten"}
        finally:
            sql(site, "DROP TABLE mednet.forgotten")

    def test_is_copied_with_their_own_words_and_lists_and_nobody_elses(self, site, mednet, monkeypatch):
        monkeypatch.setattr(doctor_copy, "ROWS_AT_ONCE", 1)
        publish_lists(site.graph, lists(**{f"{OLD}_view": ["q2"], f"{OTHER}_view": ["own"]}), 1, 0)
        site.graph.write("MATCH ()-[r:RECOMMENDED]->() SET r.score = 0.0 / 0.0")

        copy = export(mednet)

        tables, text = copy["tables"], json.dumps(copy)
        assert all(words in text for words in ("Their secret", "Their paper", "Said by old"))
        assert "other" not in text.replace('"other":', "") and "Not theirs" not in text
        assert [row["question_id"] for row in tables["activity"]] == ["q1", "q3"]
        assert tables["question_topics"] == [{"question_id": "own", "topic": "gout"}]
        assert [(row["shown_at"], row["score"]) for row in tables["impressions"]] == [("infinity", "NaN")]
        assert [(row["question_id"], row["score"]) for row in copy["graph"]["RECOMMENDED"]] == [("q2", "NaN")]
        assert sql(site, "SELECT doctor_id FROM mednet.edits WHERE action = 'export doctor'") == [(OLD,)]

    def test_loses_both_ids_when_the_kept_account_is_erased_but_the_log_keeps_its_rows(self, site, mednet):
        merge(mednet)
        [(logged,)] = sql(site, "SELECT count(*) FROM mednet.edits")
        assert "merged into 'd-kept'" in mednet("erase", OLD, "--yes", code=1).stderr

        for _ in range(2):
            mednet("erase", KEPT, "--yes")

        assert (
            tables_naming(site, OLD) == tables_naming(site, KEPT) == tables_naming(site, "d-first") == set()
        )
        assert sql(site, "SELECT count(*) FROM mednet.edits") == [(logged + 1,)]
        assert sql(site, "SELECT doctor_id FROM mednet.edits WHERE details = 'noted'") == [(OTHER,)]
        insert(site, "doctors", [{"id": OLD}, {"id": "d-first"}])
        assert list(catch_up(site).snapshot.doctors.index) == [OTHER]

    def test_gives_the_kept_account_the_rows_that_imports_hold_back(self, site, mednet, tmp_path):
        merge(mednet)
        insert(site, "questions", [{"id": "q8", "created_at": day(1)}])
        (events := tmp_path / "events.csv").write_text(events.read_text().replace(OLD, KEPT))
        aside = sql(site, "TABLE mednet.set_aside_rows ORDER BY digest")

        import_path(site.engine, tmp_path / "site.toml")

        theirs = sql(site, "SELECT question_id FROM mednet.activity WHERE doctor_id = :id", id=KEPT)
        assert sorted(theirs) == [("q1",), ("q3",), ("q8",)]
        assert sql(site, "TABLE mednet.set_aside_rows ORDER BY digest") == aside  # it knew the row as its own


def test_an_erasure_is_not_called_finished_while_a_file_of_the_users_may_hold_the_doctor(site):
    catch_up(site)
    (notes := site.home / "notes.txt").write_text(OLD)
    erase_rows(site, OLD)

    with ErasureFinisher(site.settings) as finisher:
        assert finisher.finish().result() == ["files"] and tables_naming(site, OLD) == set()
        notes.unlink()
        assert finisher.finish().result() == []


def test_a_merge_settles_what_both_accounts_have_and_tells_nobody_anything_new(site, mednet):
    now = datetime.now(UTC)
    profile = "name = 'Ann', specialty = 'Oncology', subspecialty = 'Breast', orcid = 'x', is_expert = true"
    sql(site, f"UPDATE mednet.doctors SET {profile}, status = 'banned' WHERE id = :id", id=OLD)
    sql(site, "UPDATE mednet.doctors SET name = '', specialty = 'Urology' WHERE id = :id", id=KEPT)
    insert(site, "activity", [event(OLD, "q1"), event(KEPT, "q1"), event(OLD, "q1", at=11)])
    insert(site, "answers", [{"id": "a", "question_id": "q1", "doctor_id": OLD, "created_at": now}])
    stances = [(OLD, "gout", "follow"), (KEPT, "gout", "mute"), (OLD, "lipids", "follow")]
    insert(
        site,
        "doctor_topics",
        [dict(zip(("doctor_id", "topic", "stance"), row, strict=True)) for row in stances],
    )
    insert(site, "doctor_groups", [{"doctor_id": id, "name": "board"} for id in (OLD, KEPT)])
    insert(site, "doctor_groups", [{"doctor_id": OLD, "name": "faculty"}])
    sends = [(OLD, 1, "may"), (OLD, 2, "june"), (KEPT, 1, "june"), (KEPT, 2, "july"), (KEPT, 3, "august")]
    for doctor, number, send in sends:
        digest = {"doctor_id": doctor, "number": number, "send_id": send, "request_id": doctor, "entries": []}
        insert(site, "digests", [digest])
    ask(site, OLD, "q2")
    ask(site, KEPT, "q2", expires_at=now + timedelta(days=1))
    ask(site, OLD, "q3")
    told = sql(site, "SELECT id, kind FROM mednet.notifications ORDER BY id")

    merge(mednet)

    def kept(columns, table):
        return sorted(sql(site, f"SELECT {columns} FROM mednet.{table} WHERE doctor_id = :id", id=KEPT))

    fields = "name, specialty, subspecialty, orcid, is_expert, status"
    assert sql(site, f"SELECT {fields} FROM mednet.doctors WHERE id <> :id", id=OTHER) == [
        ("Ann", "Urology", None, "x", True, "active")
    ]
    assert kept("occurred_at", "activity") == [(day(10),), (day(11),)]
    assert kept("topic, stance", "doctor_topics") == [("gout", "mute"), ("lipids", "follow")]
    assert kept("send_id, request_id", "digests") == [
        ("august", KEPT),
        ("july", KEPT),
        ("june", KEPT),
        ("may", OLD),
    ]
    assert kept("question_id, coalesce(outcome, ''), expires_at", "routes") == [
        ("q2", "", LATER),
        ("q2", "closed", LATER),
        ("q3", "", LATER),
    ]
    assert sql(site, "SELECT id, kind FROM mednet.notifications ORDER BY id") == told
    assert kept("action", "edits") == [("join group",)] * 3 + [("merge",)]
    assert kept("name", "doctor_groups") == [("board",), ("faculty",)]
    mednet("check", "--sync")
    assert joined(site, "ANSWERED") == [(KEPT, "q1")]


def test_nothing_joins_the_kept_account_to_the_others_anonymous_question(site, mednet):
    insert(site, "activity", [event(KEPT, "own")])
    for doctor in (KEPT, OTHER):
        ask(site, doctor, "own")
    sync_site(site)
    publish_lists(site.graph, lists(**{f"{id}_answer": ["own"] for id in (KEPT, OTHER)}), 1, 0)

    merge(mednet)
    sync_site(site)

    assert sql(site, "SELECT outcome FROM mednet.routes") == [("closed",), ("closed",)]
    assert sql(site, "SELECT doctor_id FROM mednet.activity") == [(KEPT,)]
    assert joined(site, "VIEWED") == joined(site, "ROUTED_TO") == []
    assert joined(site, "RECOMMENDED") == [(OTHER, "own")]


def test_an_anonymous_question_keeps_its_cohort_through_merges_and_an_erasure(site, mednet):
    sync_site(site)
    cohort = "SELECT mednet.question_cohort(id, author_id) FROM mednet.questions WHERE id = 'own'"
    [(first,)] = sql(site, cohort)
    apart = "SELECT n::text FROM generate_series(1, 99) AS n WHERE mednet.cohort(n::text) <> :cohort LIMIT 2"
    [(second,), (third,)] = sql(site, apart, cohort=first)
    insert(site, "doctors", [{"id": second}, {"id": third}])

    for doctor, into in ((OLD, second), (second, third)):
        merge(mednet, doctor, into)
        assert sql(site, cohort) == [(first,)]
    mednet("erase", third, "--yes")
    assert sql(site, cohort) == [(first,)]


def test_a_merge_refuses_the_same_an_unknown_an_erased_and_a_merged_account(site, mednet):
    insert(site, "doctors", [{"id": "erased"}, {"id": "merged"}])
    mednet("erase", "erased", "--yes")
    merge(mednet, "merged", OTHER)
    causes = {"nobody": "no such doctor", "erased": "was erased", "merged": "merged into 'd-other'"}

    assert "into itself" in merge(mednet, OLD, OLD, code=1).stderr
    for id, cause in causes.items():
        refusals = merge(mednet, id, KEPT, code=1), merge(mednet, OLD, id, code=1)
        for refusal in (*refusals, mednet("doctors", "export", id, code=1)):
            assert f"Doctor '{id}'" in refusal.stderr and cause in refusal.stderr
    mednet("doctors", "merge", OLD, "--into", KEPT, input="n\n", code=1)
    assert len(sql(site, "TABLE mednet.doctors")) == 3


def test_a_merge_gives_way_to_a_write_for_either_account_and_then_takes_it_along(site, mednet, monkeypatch):
    monkeypatch.setattr(accounts, "ATTEMPTS", 1)
    for doctor in (OLD, KEPT):
        with site.connect() as writer:
            writer.execute("INSERT INTO mednet.activity VALUES (%s, 'q1', 'view', now())", [doctor])
            assert "nothing was merged" in merge(mednet, code=1).stderr
    merge(mednet)
    assert sql(site, "SELECT doctor_id FROM mednet.activity") == [(KEPT,), (KEPT,)]


def test_an_apps_event_that_comes_during_a_merge_is_refused_and_not_lost_in_silence(site, monkeypatch):
    def record():
        with site.engine.begin() as connection:
            return record_events(connection, {0: event(OLD, "q1")}, {}, partial=False)

    with ThreadPoolExecutor(1) as pool:
        events = []

        def meanwhile(*_, **__):
            events.append(pool.submit(record))
            wait_for(lambda: sql(site, "SELECT FROM pg_locks WHERE NOT granted"))

        monkeypatch.setattr("mednet.serving.accounts.actions.record", meanwhile)
        merge_doctors(site, OLD, KEPT, attempts=1)
    written, [refusal] = events[0].result()
    assert written == 0 and isinstance(refusal, Refused) and "no such doctor" in refusal.args[1]


def test_an_import_that_still_has_the_old_account_does_not_undo_a_merge(site, mednet, tmp_path):
    files = {
        "doctors": f"id,name\n{OLD},Old\n{KEPT},Kept",
        "questions": f"id,author_id,created_at\nown,{OLD},2024-01-02",
        "doctor_topics": f"doctor_id,topic,stance\n{OLD},gout,follow\n{KEPT},gout,mute\n{OLD},lipids,follow",
    }
    for table, rows in files.items():
        (tmp_path / f"{table}.csv").write_text(rows)
    sources = (f'tables.{table} = {{ file = "{table}.csv", mode = "mirror" }}' for table in files)
    (tmp_path / "site.toml").write_text("\n".join(sources))
    mednet("import", tmp_path / "site.toml")
    merge(mednet)

    for _ in range(2):
        mednet("import", tmp_path / "site.toml")
        assert tables_naming(site, OLD) <= LOGS
        assert sql(site, "SELECT name FROM mednet.doctors WHERE id = :id", id=KEPT) == [("Kept",)]
        assert sql(site, "SELECT author_id FROM mednet.questions WHERE id = 'own'") == [(KEPT,)]
        stances = sql(site, "TABLE mednet.doctor_topics ORDER BY topic")
        assert stances == [(KEPT, "gout", "mute"), (KEPT, "lipids", "follow")]


def test_a_mirror_still_ends_a_membership_that_a_merge_has_moved(site, mednet, tmp_path):
    (tmp_path / "site.toml").write_text('tables.doctor_groups = { file = "groups.csv", mode = "mirror" }')
    (tmp_path / "groups.csv").write_text(f"doctor_id,name\n{OLD},board\n{OTHER},board")
    mednet("import", tmp_path / "site.toml")
    merge(mednet)
    assert (KEPT, "board") in sql(site, "TABLE mednet.doctor_groups")

    (tmp_path / "groups.csv").write_text(f"doctor_id,name\n{OTHER},board")
    mednet("import", tmp_path / "site.toml")

    assert sql(site, "TABLE mednet.doctor_groups") == [(OTHER, "board")]


def test_an_erasure_that_stays_unfinished_is_a_problem(site, mednet):
    erase_rows(site, OLD)
    assert "erasure" not in mednet("status", code=None).stdout
    sql(site, "UPDATE mednet.erased_doctors SET erased_at = now() - interval '5 hours'")
    assert "An erasure has not reached the graph for 5 h" in mednet("status", code=1).stdout
