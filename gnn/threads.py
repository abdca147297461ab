"""Sharing out the processor's cores."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import cached_property
from typing import Any, TypeVar

import torch

from .devices import release_memory, using_threads

Result = TypeVar("Result")

AT_ONCE = 2  # each task holds the evidence of a whole site, and Python's lock leaves little for a third


class cached(cached_property[Result]):
    """Without the lock of Python 3.11, under which one instance waits while another computes its own."""

    def __init__(self, compute: Callable[[Any], Result]) -> None:
        super().__init__(compute)
        self.lock = nullcontext()


def side_by_side(tasks: Sequence[Callable[[], Result]], may: bool) -> Iterator[Result]:
    """Their results, in order; in threads if they `may` be. Much of binding a model runs on one core."""
    threads = torch.get_num_threads()
    if not may or min(threads, len(tasks)) < AT_ONCE:
        yield from (task() for task in tasks)
        return
    with using_threads(threads // AT_ONCE):  # new threads start with this number
        pool = ThreadPoolExecutor(AT_ONCE)
        try:
            yield from pool.map(lambda task: _run(task), tasks)
        finally:
            pool.shutdown(cancel_futures=True)


def _run(task: Callable[[], Result]) -> Result:
    result = task()
    release_memory()  # each thread has a heap of its own, which the other cannot use
    return result
