"""The parts of a server that only a crowd, a slow database or a slow model reaches."""

import asyncio
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import psycopg
import pytest

from mednet.serving.errors import Busy, Unavailable
from mednet.serving.follower import Follower
from mednet.serving.online import dispatcher, ranker
from mednet.serving.online.executors import Executor
from mednet.serving.online.pages import Cursor, FeedQuery
from mednet.store.settings import Settings
from support.api import served
from support.rows import insert, sql
from support.sites import load_tiny, newest_event
from support.waiting import wait_for

ANN = "Oncology-d0"
SLOW_MODEL = """
import multiprocessing
import time
from pathlib import Path
from mednet.gnn.baselines.popularity import Popularity
from mednet.gnn.ranking.live import LiveRecommender

def slowed(function):
    def slowly(*arguments):
        while Path(__file__).with_name("hold").exists():
            Path(__file__).with_name("held").touch()
            time.sleep(0.01)
        return function(*arguments)

    return slowly

class Slow(Popularity):
    def bind(self, snapshot, context):
        scorer = super().bind(snapshot, context)
        scorer.score_experts = slowed(scorer.score_experts)
        return scorer

if multiprocessing.parent_process():  # the ranker's
    LiveRecommender.related = slowed(LiveRecommender.related)
"""


def test_calls_that_hang_keep_their_threads_and_later_ones_fail_at_once_until_they_end():
    async def scenario():
        executor, gate = Executor("Postgres", threads=1), threading.Event()
        hanging = asyncio.create_task(executor.run(lambda: (started.set(), gate.wait()), seconds=None))
        await asyncio.to_thread(started.wait)
        hanging.cancel()
        await asyncio.wait([hanging])
        with pytest.raises(Unavailable, match="Postgres does not answer"):
            await executor.run(lambda: "never run", seconds=600)

        gate.set()
        await asyncio.to_thread(wait_for, lambda: executor._limiter.available_tokens)
        return await executor.run(lambda: "run", seconds=600)

    started = threading.Event()
    assert asyncio.run(scenario()) == "run"


def test_a_full_queue_is_refused_and_is_free_again_even_if_all_in_it_gave_up():
    async def scenario():
        queue, query = dispatcher.Dispatcher(Settings()), FeedQuery("ann", "view", 1, Cursor(), ())
        queue.release = 1
        waiting = [asyncio.create_task(queue.feed(query, fresh=True)) for _ in range(dispatcher.MOST_WAITING)]
        await asyncio.sleep(0)
        assert queue.is_overloaded
        with pytest.raises(Busy):
            await queue.feed(query, fresh=False)

        for task in waiting:
            task.cancel()
        await asyncio.wait(waiting)
        assert not queue.is_overloaded

    asyncio.run(scenario())


@pytest.fixture
def feed_ranker(site, mednet, monkeypatch):
    load_tiny(site)
    mednet("refresh", "--model", "newest")
    monkeypatch.setattr(ranker, "QUICK_SECONDS", 600)
    feed_ranker = ranker.FeedRanker(site)
    feed_ranker.catch_up()  # which connects
    return feed_ranker


def feed(feed_ranker):
    assert feed_ranker.catch_up([ANN])
    [ranked] = feed_ranker.feeds([FeedQuery(ANN, "view", 100, Cursor(), ())])
    return [item.id for item in ranked.items]


def test_a_feed_makes_one_trip_to_postgres_whatever_has_changed(site, feed_ranker, monkeypatch):
    statements, execute, now = [], psycopg.Cursor.execute, newest_event(site)

    def counted_feed():
        with monkeypatch.context() as patch:
            patch.setattr(psycopg.Cursor, "execute", lambda *a, **k: statements.append(a) or execute(*a, **k))
            ids = feed(feed_ranker)
        assert len(statements) == 1
        statements.clear()
        return ids

    read, removed, passed, *_ = counted_feed()
    insert(site, "activity", [{"doctor_id": ANN, "question_id": read, "kind": "view", "occurred_at": now}])
    sql(site, "UPDATE mednet.questions SET status = 'removed' WHERE id = :id", id=removed)
    shown = {"doctor_id": ANN, "question_id": passed, "task": "view", "position": 1, "surface": "feed"}
    insert(site, "impressions", [shown | {"shown_at": now - timedelta(hours=hours)} for hours in range(9)])
    ids = counted_feed()
    assert not {read, removed} & set(ids) and ids.index(passed) > 0

    insert(site, "doctors", [{"id": "newcomer"}])
    asked = [{"id": "theirs", "author_id": "newcomer"}, {"id": "own", "author_id": ANN}]
    insert(site, "questions", [each | {"is_anonymous": True, "created_at": now} for each in asked])
    insert(site, "publications", [{"id": "paper", "title": "On gout"}])
    insert(site, "citations", [{"question_id": "theirs", "publication_id": "paper"}])
    assert {"theirs", "own"} & set(counted_feed()) == {"theirs"}
    assert feed_ranker._sentence({"same_paper": "{}"}, "same_paper", "paper") == "On gout"


def test_a_poll_that_is_late_is_used_and_a_resting_model_says_that_it_is_behind(
    site, feed_ranker, monkeypatch
):
    first, second, *_ = feed(feed_ranker)
    with site.connect() as slow, monkeypatch.context() as patch:
        patch.setattr(ranker, "QUICK_SECONDS", 0.01)
        slow.execute("LOCK mednet.questions")
        slow.execute("UPDATE mednet.questions SET status = 'removed' WHERE id = %s", [first])
        assert not feed_ranker.catch_up() and not feed_ranker.catch_up()
    assert feed_ranker.catch_up(fresh=True) and first not in feed(feed_ranker)

    monkeypatch.setattr(Follower, "is_resting", True)
    assert feed_ranker.catch_up()
    sql(site, "UPDATE mednet.questions SET status = 'removed' WHERE id = :id", id=second)
    assert not feed_ranker.catch_up()
    assert feed_ranker.catch_up(fresh=True) and second not in feed(feed_ranker)


def test_slow_experts_or_related_hold_up_no_feed(site, mednet, monkeypatch, tmp_path):
    (tmp_path / "slow_model.py").write_text(SLOW_MODEL)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("MEDNET_MODEL", "slow_model:Slow")
    load_tiny(site)
    mednet("refresh", "--force")
    with served(site, tmp_path / "log") as api, ThreadPoolExecutor(1) as pool:
        for search in (
            lambda: api.ids("questions", "Oncology-q1", "experts"),
            lambda: api.ids("questions", "Oncology-q1", "related"),
        ):
            first, *_ = api.feed(ANN)
            (tmp_path / "hold").touch()
            try:
                found = pool.submit(search)
                wait_for((tmp_path / "held").exists)
                api.call("POST", "events", json=[{"doctor_id": ANN, "question_id": first, "kind": "dismiss"}])

                page = api.page(ANN)

                assert page["source"] == "live" and first not in [item["id"] for item in page["items"]]
                assert not found.done()
            finally:
                (tmp_path / "hold").unlink()
            assert found.result()
            (tmp_path / "held").unlink()
