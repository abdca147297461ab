"""A doctor's account over HTTP, on one server and on two that share only their databases."""

import socket

import numpy as np
import pandas as pd
import pytest

from mednet.gnn.data.storage import read_snapshot, write_snapshot
from mednet.store.keys import add_key
from mednet.store.snapshots import catch_up
from mednet.text.vector_cache import cache_of
from support.api import Api, path, served
from support.rows import sql
from support.waiting import wait_for

ABOUT = "Xanthogranulomatous pyelonephritis"


@pytest.fixture(scope="module")
def headers(live):
    return {"Authorization": f"Bearer {add_key(live, 'the admin of accounts', 'admin')}"}


@pytest.fixture(scope="module")
def admin(api, headers):
    with Api(base_url=api.base_url, headers=headers, timeout=120, trust_env=False) as admin:
        yield admin


def act(api, doctor, question, kind="view", status=200):
    api.call(
        "POST", "events", json=[{"doctor_id": doctor, "question_id": question, "kind": kind}], status=status
    )


def logged(live, action):
    query = "SELECT editor, source, doctor_id FROM mednet.edits WHERE action = :action ORDER BY id"
    return sql(live, query, action=action)[-1]


def leave_traces(home, snapshot, doctor, about):
    """Gives a function that says which of them are still there."""
    write_snapshot(snapshot, home / "snapshots/kept")
    sample, report = home / "snapshots/pending-v1/999.parquet", home / "reports/traces.html"
    for file in (sample, report):
        file.parent.mkdir(exist_ok=True)
    pd.DataFrame({"doctor_id": [doctor], "task": "view", "question_id": "q", "score": 0.5}).to_parquet(sample)
    report.write_text(doctor)
    (vectors := cache_of(home / "cache", "an encoder")).write({about: np.ones(4)})

    def remaining():
        traces = {
            "snapshot": doctor in read_snapshot(home / "snapshots/kept").doctors.index,
            "sample": doctor in set(pd.read_parquet(sample)["doctor_id"]),
            "report": report.exists(),
            "vector": vectors.read([about]),
        }
        return [name for name, is_there in traces.items() if is_there]

    return remaining


def test_an_app_is_refused_before_its_body_or_the_doctor_is_looked_at(api, doctor):
    for id in (doctor, "nobody", "\0"):
        for method, *parts in (("GET", id, "export"), ("POST", id, "merge"), ("DELETE", id)):
            headers = {"Content-Type": "application/json"}
            reply = api.request(method, path("doctors", *parts), content=b"{", headers=headers)
            assert (reply.status_code, reply.json()["field"]) == (403, "Authorization")


def test_a_merge_holds_from_the_next_request_and_the_copy_has_both_histories(api, admin, live, doctor):
    api.call("PUT", "doctors", old := f"{doctor} before", json={"name": "Ann"})
    dismissed = api.feed(doctor)[0]
    act(api, old, dismissed, "dismiss")
    for id, into, status, field in [(old, old, 422, "into"), (old, "x", 422, "into"), ("x", old, 404, "id")]:
        assert (
            admin.call("POST", "doctors", id, "merge", json={"into": into}, status=status)["field"] == field
        )

    assert admin.call("POST", "doctors", old, "merge", json={"into": doctor}) == {"id": doctor}

    assert dismissed not in api.feed(doctor)
    act(api, old, dismissed, status=422)
    for method, *parts in (("GET", old, "export"), ("DELETE", old)):
        assert "merged into" in admin.call(method, "doctors", *parts, status=404)["detail"]
    tables = admin.call("GET", "doctors", doctor, "export")["tables"]
    assert (tables["doctors"][0]["name"], tables["activity"][0]["question_id"]) == ("Ann", dismissed)
    assert logged(live, "merge") == logged(live, "export doctor") == ("the admin of accounts", "http", doctor)


def test_erasing_on_one_replica_clears_the_other(api, admin, headers, live, doctor, tmp_path):
    """The second has no model and cannot reach Neo4j, so whatever it begins the first must finish."""
    api.call("PUT", "doctors", earlier := f"{doctor} earlier", json={"about": "Gout"})
    api.call("PUT", "doctors", doctor, json={"about": ABOUT})
    act(api, doctor, "old 1")
    snapshot, home = catch_up(live).snapshot, tmp_path / "home"
    in_second_home = leave_traces(home, snapshot, earlier, "Gout")

    assert admin.call("DELETE", "doctors", "nobody", status=404)["field"] == "id"
    wait_for(lambda: admin.delete(path("doctors", earlier)).json() == {"finished": True, "remaining": []})
    assert logged(live, "erase") == ("the admin of accounts", "http", None) and len(in_second_home()) == 4

    def experts():
        return [item["id"] for item in api.call("POST", "experts", json={"text": ABOUT})["items"]]

    def digest_processes():
        return [child for child in api.process.children() if child.nice() > api.process.nice()]

    def is_cleared(home):
        version = sql(live, "SELECT count(*) FROM mednet.erased_doctors")[0][0]
        return (note := home / "erasures.json").exists() and f'"{version} until' in note.read_text()

    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        urls = {"postgres_url": live.postgres_url, "neo4j_url": f"bolt://127.0.0.1:{dead.getsockname()[1]}"}
        with served(live, tmp_path / "log", ready=False, home=home, **urls) as second:
            second.headers.update(headers)
            in_first_home = leave_traces(live.home, snapshot, doctor, ABOUT)
            api.call("POST", "digests", json={"send_id": "replicas", "doctors": ["nobody"]})  # needs no model
            assert doctor in experts() and digest_processes()
            wait_for(lambda: is_cleared(home))
            assert in_second_home() == []

            with live.locks.holding("training"):  # as a refresh does
                api.page(doctor, record=True)
                reply = second.call("DELETE", "doctors", doctor, status=202)
                assert reply == {"finished": False, "remaining": ["graph", "home"]}
                assert api.page(doctor, fresh=True)["source"] == "default" and doctor not in experts()
                wait_for(lambda: not digest_processes())
                assert len(in_first_home()) == 4

            wait_for(lambda: is_cleared(live.home) and not sql(live, "TABLE mednet.unfinished_erasures"))
            wait_for(lambda: second.delete(path("doctors", doctor)).status_code == 200)

    assert in_first_home() == [] and doctor not in read_snapshot(home / "snapshots/kept").doctors.index
    assert not live.graph.read("MATCH (d:Doctor {id: $id}) RETURN d", id=doctor)
    for table in ("impressions", "changes", "update_queue"):
        assert not sql(live, f"SELECT FROM mednet.{table} AS t WHERE strpos(t::text, :id) > 0", id=doctor)
    assert doctor not in api.log.read_text() + second.log.read_text()
