"""The server's helpers. Loading, long work and any crash stay out of the process that speaks to apps."""

import multiprocessing
import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from typing import Any

from ...store.logs import configure_logging
from ...store.settings import Settings
from ..errors import Unavailable

SWITCH_SECONDS = 0.0002  # Python's own is 0.005


@contextmanager
def helper_process(
    main: Callable[..., None], settings: Settings, pipes: int
) -> Iterator[Sequence[Connection]]:
    """Runs `main` with the settings and one end of each pipe, and gives the other ends.

    A thread may still be reading one when the process is killed, so they close when they are dropped.
    """
    context = multiprocessing.get_context("spawn")
    ours, theirs = zip(*(context.Pipe() for _ in range(pipes)), strict=True)
    process = context.Process(target=_run, args=(main, settings, *theirs), daemon=True)
    process.start()
    for pipe in theirs:
        pipe.close()
    try:
        yield ours
    finally:
        process.kill()  # it holds nothing that is not elsewhere
        process.join()


def switch_threads_quickly() -> None:
    """A request waits for a busy thread, such as the indexer, each time that it needs the interpreter."""
    sys.setswitchinterval(SWITCH_SECONDS)


def answer(pipe: Connection, handle: Callable[..., Any]) -> None:
    """In the helper, until the other end is gone."""
    with suppress(EOFError, ConnectionError):
        while True:
            pipe.send(handle(*pipe.recv()))
    os._exit(0)  # an orderly exit would wait for a poll that hangs


def exchange(pipe: Connection, call: tuple[Any, ...]) -> Any:
    with suppress(EOFError, ConnectionError):
        pipe.send(call)
        return pipe.recv()
    raise Unavailable("a process of the server has ended, and is being started again")


def _run(main: Callable[..., None], settings: Settings, *pipes: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches every process
    configure_logging(settings.log_level, as_json=settings.log_format == "json", timed="serve")
    main(settings, *pipes)
