"""Hands requests to the ranker's process: waiting feeds as one batch, and other calls one at a time."""

import asyncio
import logging
import os
import time
from datetime import datetime
from functools import partial
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

from anyio import move_on_after

from ...store.settings import Settings
from ..errors import Busy, Unavailable
from .executors import Executor
from .pages import FeedQuery
from .processes import exchange, helper_process
from .worker import RankerReply, work

log = logging.getLogger(__name__)

MOST_WAITING = 128  # feeds, and as many other calls
IDLE_SECONDS = 0.5  # between polls of Postgres while nobody asks
RETRY_SECONDS = 1
SLOW_SECONDS = 2  # after which a feed comes from the stored lists
STUCK_SECONDS = 1  # on one batch, after which new feeds go there at once
PATIENT_SECONDS = 60  # for a request that would rather wait
OVERLOADED = "too many requests are waiting to be ranked"


class RankerResult(NamedTuple):
    """`stale_since` is None if the ranker had caught up, and otherwise the moment of its data."""

    value: Any
    stale_since: datetime | None


class _Waiter(NamedTuple):
    """Without a `query`, it only has the ranker catch up. One that `is_patient` waits for a load."""

    query: FeedQuery | None
    fresh: bool
    is_patient: bool
    future: asyncio.Future[RankerResult]


class Dispatcher:
    """`release` is that of the loaded model, or None. `has_tried` says that the first load is over."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._waiting, self._has_work = settings, list[_Waiter](), asyncio.Event()
        self._calls = Executor("the model", 1, queue=MOST_WAITING)
        self._call_pipe: Connection
        self._busy_since: float | None = None
        self.release: int | None = None
        self.as_of: datetime | None = None  # of the last model that answered
        self.has_tried = False

    @property
    def is_overloaded(self) -> bool:
        return len(self._waiting) >= MOST_WAITING and self._is_ranking

    @property
    def _is_ranking(self) -> bool:
        is_stuck = self._busy_since is not None and time.monotonic() - self._busy_since > STUCK_SECONDS
        return self.release is not None and not is_stuck

    async def feed(self, query: FeedQuery, fresh: bool) -> RankerResult:
        with move_on_after(PATIENT_SECONDS if fresh else SLOW_SECONDS):
            return await self._join_batch(query, fresh, is_patient=fresh)
        raise Unavailable("the model does not answer in time")

    async def ask(self, *call: Any, fresh: bool = False, is_patient: bool = True) -> RankerResult:
        """`call` is the name of a method of `FeedRanker`, and its arguments."""
        with move_on_after(PATIENT_SECONDS if is_patient else SLOW_SECONDS):
            while True:
                _, stale_since = await self._join_batch(None, fresh, is_patient)
                reply = await self._calls.run(partial(exchange, self._call_pipe, call), None)
                if reply.error:
                    raise reply.error
                if reply.release is not None:  # or else the model was dropped meanwhile
                    return RankerResult(reply.value, stale_since)
        raise Unavailable("the model does not answer in time")

    async def run(self) -> None:
        """Until it is cancelled."""
        while True:
            try:
                with helper_process(work, self._settings, pipes=2) as (pipe, self._call_pipe):
                    while True:
                        await (self._load(pipe) if self.release is None else self._serve(pipe))
            except Exception as error:
                is_bug = not isinstance(error, EOFError | ConnectionError)
                log.warning("The ranker's process has ended; starting another.", exc_info=is_bug)
            self.release, self.has_tried = None, True
            _fail(self._waiting, Unavailable("the ranker's process has ended"))
            await asyncio.sleep(RETRY_SECONDS)

    async def _join_batch(self, query: FeedQuery | None, fresh: bool, is_patient: bool) -> RankerResult:
        if not (is_patient or self._is_ranking):
            raise Unavailable("the model is not ready")
        if len(self._waiting) >= MOST_WAITING:
            raise Busy(OVERLOADED)
        waiter = _Waiter(query, fresh, is_patient, asyncio.get_running_loop().create_future())
        self._waiting.append(waiter)
        self._has_work.set()
        try:
            return await waiter.future
        finally:
            self._waiting.remove(waiter)

    async def _load(self, pipe: Connection) -> None:
        _fail(
            [each for each in self._waiting if not each.is_patient], Unavailable("the model is being loaded")
        )
        reply = await self._call(pipe, [])
        self.has_tried = True
        if reply.error:
            _fail(self._waiting, reply.error)
            await self._wait_for_work(RETRY_SECONDS)

    async def _serve(self, pipe: Connection) -> None:
        if all(each.future.done() for each in self._waiting):
            await self._wait_for_work(IDLE_SECONDS)
        batch = [each for each in self._waiting if not each.future.done()]
        reply = await self._call(pipe, batch)
        if reply.release is None:  # they wait for the next model, or fail with the rest
            return
        if not reply.is_current:
            _fail(
                [each for each in batch if each.fresh],
                Busy("Postgres is away or slow, so nothing can be fresh"),
            )
        if reply.error:
            _fail([each for each in batch if each.query], reply.error)
        feeds = iter(reply.value or ())
        for each in batch:
            result = RankerResult(each.query and next(feeds, None), None if reply.is_current else reply.as_of)
            if not each.future.done():
                each.future.set_result(result)

    async def _wait_for_work(self, seconds: float) -> None:
        self._has_work.clear()
        with move_on_after(seconds):
            await self._has_work.wait()

    async def _call(self, pipe: Connection, batch: list[_Waiter]) -> RankerReply:
        loop, has_replied = asyncio.get_running_loop(), asyncio.Event()
        pipe.send(([each.query for each in batch if each.query], any(each.fresh for each in batch)))
        self._busy_since = time.monotonic()
        loop.add_reader(pipe.fileno(), has_replied.set)
        try:
            await has_replied.wait()
        finally:
            loop.remove_reader(pipe.fileno())
            self._busy_since = None
        os.set_blocking(pipe.fileno(), True)  # the loop has undone that, and a long reply comes in parts
        reply = pipe.recv()
        self.release, self.as_of = reply.release, reply.as_of or self.as_of
        return reply


def _fail(waiters: list[_Waiter], error: Exception) -> None:
    for each in waiters:
        if not each.future.done():
            each.future.set_exception(error)
