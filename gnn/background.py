"""A second thread for a long job, most of whose steps keep only one core busy."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import Self, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class Background:
    """Work runs in the order given. Leaving the block stops what is left of it, at its next `progress`."""

    def __init__(self) -> None:
        self._pool, self._is_stopped = ThreadPoolExecutor(1), False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._is_stopped = True
        self._pool.shutdown(cancel_futures=True)

    def start(
        self, work: Callable[..., Result], *arguments: object, is_thread_safe: bool = True
    ) -> Callable[[], Result]:
        """Gives a function that waits for the result. Work that is not thread-safe is done here and now."""
        if is_thread_safe:
            return self._pool.submit(work, *arguments).result
        result = work(*arguments)
        return lambda: result

    def progress(self, items: Iterable[Item], label: str, total: int | None = None) -> Iterator[Item]:
        """It shows nothing, since the job's own steps are on display."""
        for item in items:
            if self._is_stopped:
                raise CancelledError
            yield item
