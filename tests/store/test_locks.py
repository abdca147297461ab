import logging
import os
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from mednet.store.catalogue import REFRESH
from mednet.store.models import prune_models
from mednet.store.runs import running
from mednet.store.site import Site
from support.rows import sql
from support.waiting import wait_for


def take(settings, *names):
    with Site(settings) as site, site.locks.holding(*names):
        return True


def test_a_second_job_waits_and_says_for_whom(site, caplog):
    caplog.set_level(logging.INFO, "mednet")
    with ThreadPoolExecutor() as pool:
        with running(site, REFRESH), site.locks.holding("lists"):
            waiter = pool.submit(take, site.settings, "graph", "lists")
            wait_for(lambda: f"lists lock, held by mednet refresh, pid {os.getpid()}" in caplog.text)
            assert take(site.settings, "graph"), "a waiter must not sit on a later lock"
            assert not waiter.done()
        assert waiter.result(timeout=60)


def test_a_site_may_take_a_lock_again_and_keeps_it_until_the_outer_block_ends(site):
    def held():
        query = "SELECT objid::int FROM pg_locks WHERE locktype = 'advisory' ORDER BY 1"
        return [number for (number,) in sql(site, query)]

    with site.locks.holding("lists"):
        with site.locks.holding("lists", "graph"):
            assert held() == [1, 2]
        assert held() == [1]
    assert held() == []


def test_locks_out_of_order_are_a_bug_that_shows_without_a_deadlock(site):
    with (
        site.locks.holding("graph"),
        pytest.raises(RuntimeError, match="before graph"),
        site.locks.holding("lists"),
    ):
        pass


def test_work_that_needs_a_lock_refuses_to_go_without_it(site):
    with site.locks.holding("lists"), pytest.raises(RuntimeError, match="training lock is not held"):
        prune_models(site)


def test_a_job_that_has_lost_its_locks_writes_nothing_more_to_the_graph(site):
    with site.locks.holding("lists"):
        site.graph.write("CREATE (:Topic {name: 'before'})")
        sql(site, "SELECT pg_terminate_backend(pid, 60000) FROM pg_locks WHERE locktype = 'advisory'")
        with pytest.raises(psycopg.OperationalError):
            site.graph.write("CREATE (:Topic {name: 'after'})")

    assert [name for (name,) in site.graph.read("MATCH (topic:Topic) RETURN topic.name")] == ["before"]
