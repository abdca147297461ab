"""The parts of a server that only a crowd or a slow database reaches."""

import asyncio
import threading

import pytest

from mednet.serving.online import dispatcher
from mednet.serving.online.errors import Busy, Late, Unavailable
from mednet.serving.online.lanes import Lane
from mednet.serving.online.pages import Cursor, Wanted
from mednet.serving.online.worker import Reply
from mednet.store.settings import Settings


def test_calls_that_hang_fill_a_lane_and_later_ones_fail_at_once_until_they_end():
    lane, gate = Lane("Postgres", threads=1), threading.Event()
    with pytest.raises(Late) as late:
        lane.wait_for(gate.wait, seconds=0.01)
    with pytest.raises(Unavailable, match="Postgres does not answer"):
        lane.wait_for(lambda: "never run", seconds=600)

    gate.set()
    assert late.value.future.result() and lane.wait_for(lambda: "run", seconds=600) == "run"


def test_a_full_line_is_refused_and_is_free_again_even_if_all_in_it_gave_up(monkeypatch):
    async def scenario():
        line, wanted = dispatcher.Dispatcher(Settings()), Wanted("ann", "view", 1, Cursor(), ())
        line.release = 1
        monkeypatch.setattr(line, "_call", lambda *_: asyncio.sleep(0, Reply(1)))
        waiting = [asyncio.create_task(line.feed(wanted, fresh=True)) for _ in range(dispatcher.MOST_WAITING)]
        await asyncio.sleep(0)
        assert line.is_overloaded
        with pytest.raises(Busy):
            await line.feed(wanted, fresh=False)

        for task in waiting:
            task.cancel()
        await asyncio.wait(waiting)
        await line._serve(None)
        assert not line.is_overloaded

    monkeypatch.setattr(dispatcher, "IDLE_SECONDS", 0)
    asyncio.run(scenario())
