"""An inverted index of one doctor's last events. One pass over a candidate compares it with them all."""

from typing import Any, NamedTuple, Self

import numpy as np

from ....compiled import inner
from ....state.ragged import Rows, last
from .site import SiteArrays

LAST_EVENTS, LAST_READERS, MOST_TERMS = 32, 128, 1024  # that are compared; under 65,536 postings
# What two questions have in common: readers, readers who went from the event's to the candidate or the other
# way, and words.
SHARED, ONWARD, BACK, WORDS = range(COMPARISONS := 4)
POSTING = np.dtype([("key", "u4"), ("weight", "f4"), ("next", "u2"), ("comparison", "u1"), ("place", "u1")])


class EventIndex(NamedTuple):
    """A key is a doctor, a question or a term. Its postings are a linked list, which posting 0 ends."""

    firsts: np.ndarray  # comparisons x keys
    postings: np.ndarray
    size: np.ndarray  # the last posting in use

    @classmethod
    def empty(cls, site: SiteArrays) -> Self:
        keys = max(len(site.graph.joined_at), len(site.graph.askers), len(site.words.postings.sizes))
        postings = np.zeros(1 + LAST_EVENTS * (2 * LAST_READERS + MOST_TERMS + 1), POSTING)
        return cls(np.zeros((COMPARISONS, keys), np.uint16), postings, np.zeros(1, int))


@inner
def index_events(index: EventIndex, readers: Rows, terms: Rows, events: np.ndarray) -> None:
    clear_index(index)
    for place, event in enumerate(events):
        _post(index, ONWARD, event.node, place, 1.0)
        for reader in last(readers, event.node, LAST_READERS):
            _post(index, SHARED, reader.node, place, 1.0)
            if reader.previous >= 0:
                _post(index, BACK, reader.previous, place, 1.0)
        for term in last(terms, event.node, MOST_TERMS):
            _post(index, WORDS, term.node, place, term.value)


@inner
def compare(index: EventIndex, readers: Rows, terms: Rows, question: int, common: np.ndarray) -> None:
    """Fills in `common`: comparisons x events."""
    common[:] = 0
    _look_up(index, BACK, np.int32(question), 1.0, common)
    for reader in last(readers, question, LAST_READERS):
        _look_up(index, SHARED, reader.node, 1.0, common)
        if reader.previous >= 0:
            _look_up(index, ONWARD, reader.previous, 1.0, common)
    for term in last(terms, question, MOST_TERMS):
        _look_up(index, WORDS, term.node, term.value, common)


@inner
def clear_index(index: EventIndex) -> None:
    for at in range(1, index.size[0] + 1):
        posting = index.postings[at]
        index.firsts[posting.comparison, posting.key] = 0
        posting.key = 0  # or a doctor who is erased would leave a trace
    index.size[0] = 0


@inner
def shared_readers(index: EventIndex, readers: Rows, first: int, second: int) -> int:
    """It borrows the index, which must be empty."""
    for reader in last(readers, first, LAST_READERS):
        _post(index, SHARED, reader.node, 0, 1.0)
    shared = 0
    for reader in last(readers, second, LAST_READERS):
        shared += index.firsts[SHARED, reader.node] > 0
    clear_index(index)
    return int(shared)


@inner
def _post(index: EventIndex, comparison: int, key: int, place: int, weight: float) -> None:
    index.size[0] += 1
    posting: Any = index.postings[index.size[0]]
    posting.comparison, posting.key, posting.place, posting.weight = comparison, key, place, weight
    posting.next, index.firsts[comparison, key] = index.firsts[comparison, key], index.size[0]


@inner
def _look_up(index: EventIndex, comparison: int, key: int, weight: float, common: np.ndarray) -> None:
    at = index.firsts[comparison, np.uint32(key)]
    while at:
        posting: Any = index.postings[at]
        common[comparison, posting.place] += np.float32(weight) * posting.weight
        at = posting.next
