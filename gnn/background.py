"""Other threads for a long job, most of whose steps keep only one core busy."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack
from typing import Self, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class Background:
    """Leaving the block stops any work that is left, at the next step of its `progress`."""

    def __init__(self) -> None:
        self._threads, self._is_stopped = ExitStack(), False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._is_stopped = True
        self._threads.close()

    def start(
        self, work: Callable[..., Result], *arguments: object, is_thread_safe: bool = True
    ) -> Callable[[], Result]:
        """Gives a function that waits for the result. Work that is not thread-safe is done here and now."""
        if is_thread_safe:  # in a new thread, which takes torch's present number of cores
            return self._threads.enter_context(ThreadPoolExecutor(1)).submit(work, *arguments).result
        result = work(*arguments)
        return lambda: result

    def progress(self, items: Iterable[Item], label: str, total: int | None = None) -> Iterator[Item]:
        """It shows nothing, since the job's own steps are on display."""
        for item in items:
            if self._is_stopped:
                raise CancelledError
            yield item
