"""A site that ran a release goes on running: its databases, its home and its apps' queries."""

import json
from datetime import timedelta

import pandas as pd
import pytest

from mednet.gnn.data.storage import read_snapshot
from mednet.schema.tables import SITE_TABLES
from support.graphs import assert_graph_equals_tables
from support.releases import on_the_latest_release, query_results
from support.rows import insert, sql
from support.sites import feed, newest_event, quick_settings
from support.snapshots import assert_same_snapshot

# Their LIMIT falls among equals, so only the number and the columns of their rows are fixed.
CUT_OFF_AMONG_TIES = (
    "02-why",
    "04-experts",
    "07-papers",
    "08-search",
    "09-similar",
    "11-reading",
    "12-topics",
)
# An upgrade may add columns to these tables, but changes no row.
KEPT = (
    *(table.name for table in SITE_TABLES),
    *("routes", "attributions", "api_keys", "sessions", "experiments", "summaries", "releases", "runs"),
    *("erased_doctors", "row_owners", "set_aside_rows", "timetable"),
)
END_EXPERIMENT = "UPDATE mednet.experiments SET outcome = 'stopped', ended_at = now() WHERE outcome IS NULL"
TYPED_NAME = "Dr Typed Byhand"  # which record.py gives the console in place of an id


def releases(mednet):
    return json.loads(mednet("releases", "--format", "json").stdout)


def test_all_that_was_stored_is_whole_and_the_jobs_go_on_from_there(restored, stored, mednet, tmp_path):
    """One test, since restoring the site takes longer than any of its steps."""
    assert_migrating_keeps_every_row(restored, mednet)
    assert_the_released_queries_give_what_they_gave(restored, stored)
    assert_the_records_are_whole_and_the_erased_doctor_stays_erased(restored, stored, mednet)
    assert_the_jobs_go_on(restored, stored, mednet, tmp_path)
    assert_a_closed_question_leaves_the_released_search(restored, stored, mednet)


def assert_migrating_keeps_every_row(site, mednet):
    described = """
        SELECT table_name, string_agg(quote_ident(column_name), ', ') FROM information_schema.columns
        WHERE table_schema = 'mednet' GROUP BY 1"""
    columns = dict(sql(site, described))
    queries = [f"SELECT ROW({columns[t]})::text FROM mednet.{t} ORDER BY 1" for t in KEPT if t in columns]
    if "edits" in columns:
        others = f"mednet.edits WHERE doctor_id <> '{TYPED_NAME}'"
        queries.append(f"SELECT ROW({columns['edits']})::text FROM {others} ORDER BY 1")
    before = [sql(site, query) for query in queries]

    mednet("migrate")

    assert [sql(site, query) for query in queries] == before
    assert sql(site, "SELECT FROM mednet.edits WHERE strpos(edits::text, :name) > 0", name=TYPED_NAME) == []


def assert_the_released_queries_give_what_they_gave(upgraded, stored):
    found = query_results(upgraded.graph.driver, stored / "queries", stored.json("example.json"))

    expected = stored.json("results.json.gz")
    assert all(expected.values())
    for name, rows in expected.items():
        if name in CUT_OFF_AMONG_TIES:
            assert list(map(list, found[name])) == list(map(list, rows)), name
        else:
            assert sorted(map(str, found[name])) == sorted(map(str, rows)), name
    assert found["feed"] == expected["feed"]


def assert_the_records_are_whole_and_the_erased_doctor_stays_erased(upgraded, stored, mednet):
    erased = stored.json("example.json")["erased"]

    insert(upgraded, "doctors", [{"id": erased}])

    assert sql(upgraded, "SELECT FROM mednet.doctors WHERE id = :id", id=erased) == []
    for now, then in zip(releases(mednet), stored.json("releases.json"), strict=True):
        assert then.items() <= now.items()
    jobs = json.loads(mednet("status", "--json", code=None).stdout)["jobs"]
    assert {"atlas", "check", "erase", "import", "refresh", "rollback", "sync"} <= jobs.keys()
    assert {job["outcome"] for job in jobs.values()} == {"done"}


def assert_the_jobs_go_on(upgraded, stored, mednet, tmp_path):
    example = stored.json("example.json")
    doctor, viewed = example["doctor"], example["first"]
    routes = "MATCH (q)-[r:ROUTED_TO]->(d) RETURN q.id, d.id, r.expires_at"
    routed = set(map(tuple, upgraded.graph.read(routes)))
    assert feed(upgraded, doctor)[0]["id"] == viewed
    assert (
        set(
            sql(
                upgraded, "SELECT question_id, doctor_id, expires_at FROM mednet.routes WHERE outcome IS NULL"
            )
        )
        == {(question, expert, expires_at.to_native()) for question, expert, expires_at in routed}
        != set()
    )

    assert mednet("sync").stdout.startswith("Sync done: 1 ")
    updated = mednet("update")

    [(served,)] = sql(upgraded, "SELECT count(*) FROM mednet.doctors WHERE lower(status) <> 'deactivated'")
    assert updated.stdout.startswith(f"Rescored {served:,} doctors") and not updated.stderr
    assert viewed not in [row["id"] for row in feed(upgraded, doctor)] and len(feed(upgraded, doctor)) == 20
    assert routed <= set(map(tuple, upgraded.graph.read(routes)))
    upgraded.graph.write("MATCH (c:Community) DETACH DELETE c")
    upgraded.graph.write("MATCH (q:Question) REMOVE q.embedding")
    assert_graph_equals_tables(upgraded)
    mednet("export", tmp_path)
    assert_same_snapshot(read_snapshot(upgraded.home / "snapshots/working"), read_snapshot(tmp_path))


def assert_a_closed_question_leaves_the_released_search(upgraded, stored, mednet):
    def found():
        text = (stored / "queries/08-search.cypher").read_text()
        return [row[0] for row in upgraded.graph.read(text, **stored.json("example.json"))]

    first = found()[0]
    sql(upgraded, "UPDATE mednet.questions SET audience = 'board' WHERE id = :id", id=first)
    mednet("sync")
    assert first not in found()


def test_a_refresh_settles_the_pending_lists_and_a_rollback_reaches_the_stored_models(
    upgraded, stored, mednet
):
    live = stored.json("releases.json")[0]
    pending = pd.read_parquet(stored / f"home/snapshots/pending-v1/{live['id']}.parquet")
    listed = pending.query("task == 'view'")
    later = newest_event(upgraded) + timedelta(days=live["horizon_days"])
    event = listed.iloc[0][["doctor_id", "question_id"]].to_dict() | {"kind": "view", "occurred_at": later}
    insert(upgraded, "activity", [event])
    sql(upgraded, f"DELETE FROM mednet.impressions; {END_EXPERIMENT}")  # or those would count in their place

    assert not mednet("refresh", "--model", "mymodels:TopicCount").stderr
    observed = releases(mednet)[1]["observed"]["view"]
    mednet("rollback")

    assert (observed["recommended"], observed["observed"]) == (len(listed), 1)  # the unsynced view
    assert observed["predicted"] == pytest.approx(listed["score"].astype(float).sum(), abs=0.1)
    assert releases(mednet)[0]["model_folder"] == live["model_folder"]


def spoil_live_model(site, stored, old, new):
    manifest = site.home / "models" / stored.json("releases.json")[0]["model_folder"] / "manifest.json"
    assert old in manifest.read_text()
    manifest.write_text(manifest.read_text().replace(old, new))


@on_the_latest_release
@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"hidden": 4', '"hidden": 6', "does not fit its code (RuntimeError"),
        ('"specialty named"', '"field named"', "reads the feature 'field named', which this release lacks"),
    ],
    ids=["weights", "features"],
)
def test_a_live_model_that_cannot_be_read_is_one_line_and_refresh_goes_on(
    upgraded, stored, mednet, monkeypatch, tmp_path, old, new, cause
):
    spoil_live_model(upgraded, stored, old, new)
    sql(upgraded, END_EXPERIMENT)
    monkeypatch.setenv("MEDNET_VIEW_LIST_SIZE", "2")
    monkeypatch.setenv("MEDNET_ANSWER_LIST_SIZE", "2")
    # The gate would refuse this one for its accuracy, and turn to the live model.
    quick_settings(monkeypatch, tmp_path, "support.sites:Moody", "mood = 'backwards'")

    [refusal] = mednet("update", code=1).stderr.splitlines()
    [warning] = mednet("refresh").stderr.splitlines()

    assert cause in refusal and "mednet refresh" in refusal
    assert cause in warning and warning.startswith("Going on with a new model")
    assert (releases(mednet)[0]["model"], releases(mednet)[0]["outcome"]) == (
        "support.sites:Moody",
        "trained",
    )
