"""Other threads for a long job, most of whose steps keep only one core busy."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from typing import Self, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class Background:
    """Leaving the block stops any work that is left, at the next step of its `progress`."""

    def __init__(self, threads: int = 1) -> None:
        self._pool, self._threads, self._is_stopped = ThreadPoolExecutor(threads), threads, False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._is_stopped = True
        self._pool.shutdown(cancel_futures=True)

    def start(self, work: Callable[..., Result], *arguments: object) -> Callable[[], Result]:
        """Gives a function that waits for the result."""
        return self._pool.submit(work, *arguments).result

    def map(self, work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """In order, and only a little ahead of whoever takes the results, so that few are in memory."""
        ahead = deque[Future[Result]]()
        for item in items:
            ahead.append(self._pool.submit(work, item))
            if len(ahead) > self._threads:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()

    def progress(self, items: Iterable[Item], label: str, total: int | None = None) -> Iterator[Item]:
        """It shows nothing, since the job's own steps are on display."""
        for item in items:
            if self._is_stopped:
                raise CancelledError
            yield item
