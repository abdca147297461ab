"""The scheduler as it is deployed: a process, with real jobs."""

import json
import signal
from contextlib import contextmanager

from mednet.store.catalogue import CHECK
from mednet.store.runs import running
from support.health import add_run
from support.homes import start_command
from support.rows import insert, sql
from support.waiting import wait_for

ONLY_SYNC = {
    "keep_runs_days": 9999,
    "schedule_sync": "@yearly",
    "schedule_refresh": "off",
    "schedule_check": "off",
}


@contextmanager
def scheduler(log, **settings):
    """Only a run that is owed, or a retry, can happen on this timetable."""
    with log.open("w") as output:
        settings = ONLY_SYNC | {"monitor_port": 0, "log_format": "json", "retry_seconds": 1} | settings
        process = start_command("schedule", output=output, **settings)
    try:
        yield process
    finally:
        process.send_signal(signal.SIGTERM)
        assert process.wait(timeout=60) == 0


def logged(log, words):
    entries = [json.loads(line) for line in log.read_text().split("\n")[:-1]]
    return [entry for entry in entries if words in entry["message"]]


def outcomes(site, job):
    return [
        row[0] for row in sql(site, "SELECT outcome FROM mednet.runs WHERE job = :job ORDER BY id", job=job)
    ]


def test_missed_times_are_caught_up_once_even_by_two_schedulers(site, mednet, tmp_path):
    mednet("sync")
    sql(site, "UPDATE mednet.runs SET started_at = started_at - interval '3 years'")
    insert(site, "doctors", [{"id": "late"}])
    logs = [tmp_path / "first.log", tmp_path / "second.log"]

    with scheduler(logs[0], log_level="debug"), scheduler(logs[1], log_level="debug"):
        wait_for(lambda: any(logged(log, "Done in") for log in logs))
        wait_for(lambda: any(logged(log, "Not due") for log in logs))

    assert outcomes(site, "sync") == ["done", "done"]
    assert [id for (id,) in site.graph.read("MATCH (doctor:Doctor) RETURN doctor.id")] == ["late"]


def test_a_failed_job_is_tried_again_until_it_succeeds(site, mednet, tmp_path):
    mednet("sync")
    add_run(site, "check", ago="2 years")
    site.graph.write("CREATE (:Doctor {id: 'stray'})")
    log = tmp_path / "log"

    with scheduler(log, schedule_check="@yearly"):
        [failure] = wait_for(lambda: logged(log, "Failed (1 in a row)"))
        site.graph.write("MATCH (doctor:Doctor) DELETE doctor")
        wait_for(lambda: logged(log, "Done in"))

    assert (failure["job"], failure["level"]) == ("check", "error")
    assert outcomes(site, "check")[1] == "failed" and outcomes(site, "check")[-1] == "done"


def test_a_job_that_waits_says_for_whom_and_sigterm_stops_it_cleanly(site, tmp_path):
    log = tmp_path / "log"

    with running(site, CHECK), scheduler(log):
        wait_for(lambda: logged(log, "Waiting for the graph lock, held by mednet check"))

    assert outcomes(site, "sync") == ["stopped"]
    assert not logged(log, "Traceback") and not logged(log, "Failed")
