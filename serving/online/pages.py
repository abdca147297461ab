"""A page of a feed: what is asked for, what is given, and the cursor that leads to the next."""

import base64
import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple, Self

from ...gnn.data.relations import Task
from ..errors import Refused

DEEPEST = 500  # entries of a feed, which keeps a cursor within what proxies allow a URL
VERSION, WIDTH = "1", 6  # a question takes so many bytes

Source = Literal["live", "published", "trending", "default"]


@dataclass(frozen=True)
class Cursor:
    """The questions that were shown, as short digests. A place in a ranking would not outlast the ranking,
    and a record on the server would not reach another replica.
    """

    digests: frozenset[bytes] = frozenset()

    @classmethod
    def read(cls, text: str | None) -> Self:
        if not text:
            return cls()
        try:
            packed = base64.b64decode(text[1:], "-_", validate=True)
        except ValueError:
            packed = b""
        if text[0] != VERSION or not packed or len(packed) % WIDTH or len(packed) >= DEEPEST * WIDTH:
            raise Refused("cursor", "is not one that this API gave; pass next_cursor as it came")
        return cls(frozenset(packed[start : start + WIDTH] for start in range(0, len(packed), WIDTH)))

    def after(self, question_ids: Iterable[str]) -> str | None:
        digests = sorted({*self.digests, *map(_digest, question_ids)})
        return (
            VERSION + base64.urlsafe_b64encode(b"".join(digests)).decode() if len(digests) < DEEPEST else None
        )

    def __contains__(self, question_id: str) -> bool:
        return _digest(question_id) in self.digests

    def __len__(self) -> int:
        return len(self.digests)


class FeedQuery(NamedTuple):
    doctor_id: str
    task: Task
    size: int
    shown: Cursor
    topics: Sequence[str]
    answered: bool | None = None
    since: datetime | None = None

    @property
    def goes_by_answers(self) -> bool:
        return self.answered is not None or self.since is not None


class Item(NamedTuple):
    id: str
    title: str | None
    score: float | None
    reason: str | None
    reason_id: str | None
    reason_text: str
    team: str | None = None


class SimilarQuestion(NamedTuple):
    id: str
    rank: int
    score: float
    title: str | None


class RankedExpert(NamedTuple):
    id: str
    score: float
    reason: str | None
    reason_id: str | None
    reason_text: str
    name: str | None = None
    specialty: str | None = None


class RankedFeed(NamedTuple):
    """`as_of` is the moment up to which the ranking knows of the site, if that is known."""

    source: Source
    items: list[Item]
    release: int | None
    as_of: datetime | None = None


def _digest(question_id: str) -> bytes:
    return hashlib.blake2b(question_id.encode(), digest_size=WIDTH).digest()
