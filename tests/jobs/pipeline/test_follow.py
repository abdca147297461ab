"""`mednet follow` as it is deployed: processes, which are killed and lose their server."""

import signal
from contextlib import ExitStack, contextmanager

from mednet.jobs import cli
from mednet.jobs.pipeline import update
from mednet.store.locks import FOLLOWER, try_lock
from mednet.store.monitoring.look import look
from support.homes import fork, start_command
from support.rows import insert, sql
from support.sites import load_tiny
from support.waiting import wait_for

DROP_CONNECTIONS = (
    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name LIKE 'mednet follow%'"
)


@contextmanager
def follower(log):
    with log.open("w") as output, start_command("follow", output=output, follow_budget=0) as process:
        try:
            yield process
        finally:
            process.kill()


def join(site, doctor):
    insert(site, "doctors", [{"id": doctor}])


def releases_in_list(site, doctor):
    query = "MATCH (:Doctor {id: $id})-[r:RECOMMENDED]->() RETURN DISTINCT r.release"
    return [release for (release,) in site.graph.read(query, id=doctor)]


def test_one_publishes_through_outages_and_releases_and_another_takes_over(site, mednet, tmp_path):
    def says(name, words):
        return wait_for(lambda: words in (tmp_path / name).read_text())

    load_tiny(site)
    with ExitStack() as stack:
        first = fork(cli.main, "follow", output=tmp_path / "first", MEDNET_FOLLOW_BUDGET="0")
        stack.callback(first.kill)
        says("first", "Waiting for a release")
        mednet("refresh", "--model", "popularity")
        join(site, "early")
        assert wait_for(lambda: releases_in_list(site, "early")) == [1]

        says("first", "Following")
        sql(site, DROP_CONNECTIONS)
        says("first", "Postgres is not available")
        wait_for(lambda: look(site.settings).lists.follower)
        second = stack.enter_context(follower(tmp_path / "second"))
        join(site, "awaited")
        assert f"pid {first.pid}" in mednet("update").stderr
        assert releases_in_list(site, "awaited") == [1]
        assert sql(site, "SELECT outcome FROM mednet.runs WHERE job = 'follow'") == [("done",)]

        mednet("refresh", "--model", "popularity")
        says("first", "Following with release 2")
        says("second", f"Standing by for mednet follow, pid {first.pid}")
        join(site, "late")
        first.kill()
        assert wait_for(lambda: releases_in_list(site, "late")) == [2]

        says("second", "Following with release 2")
        second.send_signal(signal.SIGTERM)
        assert second.wait(timeout=60) == 0


def test_an_update_does_the_work_of_a_follower_that_does_not_get_there(site, mednet, monkeypatch):
    monkeypatch.setattr(update, "PATIENCE_SECONDS", 0)
    load_tiny(site)
    mednet("refresh", "--model", "popularity")
    join(site, "late")

    with site.connect() as stuck:
        try_lock(stuck, FOLLOWER)
        assert "has not caught up" in mednet("update").stderr

    assert releases_in_list(site, "late") == [1]
