"""The ways in which a request can fail, other than by a bug."""

from concurrent.futures import Future
from typing import Any


class Refused(Exception):
    """The request itself is at fault. Its arguments are the field and the cause."""


class NotFound(Refused):
    pass


class Unavailable(Exception):
    """Something that the request needs is away or too slow just now."""


class Busy(Unavailable):
    """There is more work than can be done in time, so no other way to answer is tried."""


class Late(Unavailable):
    """The work goes on, and `future` will have its result."""

    def __init__(self, cause: str, future: Future[Any]) -> None:
        super().__init__(cause)
        self.future = future
