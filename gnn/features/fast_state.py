"""What changes with every event. Training replays history through the class that serving reads."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from ..data.relations import ACTIVITY, ANSWERED, ASKED, DAY, HOUR, VIEWED, Relation
from ..data.snapshot import Snapshot, ends

KINDS = (*ACTIVITY, ASKED)
HALF_LIVES = (HOUR / 6, HOUR, 4 * HOUR, DAY, 4 * DAY, 32 * DAY, np.inf)
EVENTS_KEPT, ANSWERS_KEPT, READERS_KEPT = 32, 16, 128
EVENT = np.dtype([("question", np.int32), ("kind", np.int8), ("time", np.float64)])
# `previous` is what the reader had viewed just before.
READER = np.dtype([("doctor", np.int32), ("previous", np.int32), ("time", np.float64)])


class Events(NamedTuple):
    """Oldest first: each doctor's first act of each kind on a question. A kind is a place in `KINDS`."""

    doctors: np.ndarray
    questions: np.ndarray
    kinds: np.ndarray
    times: np.ndarray

    @classmethod
    def of(cls, snapshot: Snapshot) -> Self:
        frames = [snapshot.evidence(relation) for relation in KINDS]
        doctors, questions = map(np.concatenate, zip(*map(ends, frames), strict=True))
        kinds = np.repeat(np.arange(len(KINDS), dtype=np.int8), [len(frame) for frame in frames])
        times = np.concatenate([frame["first_at"] for frame in frames]).clip(min=0)  # undated is long ago
        return cls(doctors, questions, kinds, times).take(np.argsort(times, kind="stable"))

    def take(self, rows: np.ndarray | slice) -> Self:
        return type(self)(*(column[rows] for column in self))

    def only(self, *relations: Relation) -> Self:
        return self.take(np.array([kind in relations for kind in KINDS])[self.kinds])


class FadingCounts:
    """Each node's events at every half-life h, held as log2 of the sum of 2^(time / h).

    In that form nothing has to be decayed as time passes, and the nodes keep their order.
    """

    def __init__(self, size: int, half_lives: Sequence[float] = HALF_LIVES) -> None:
        self.half_lives, self._rates = half_lives, 1 / np.array(half_lives)
        self.logs = np.full((len(half_lives), size), -np.inf)
        self.latest = np.zeros(size)

    def add(self, nodes: np.ndarray, times: np.ndarray) -> None:
        for logs, rate in zip(self.logs, self._rates, strict=True):
            np.logaddexp2.at(logs, nodes, times * rate)
        np.maximum.at(self.latest, nodes, times)

    def at(self, moment: float, nodes: np.ndarray) -> np.ndarray:
        """Half-lives x the shape of `nodes`."""
        return np.exp2(self.logs[:, nodes].T - moment * self._rates).T


class Recent:
    """The last records of each node, in a ring."""

    def __init__(self, size: int, depth: int, record: np.dtype) -> None:
        self._rings, self.counts = np.zeros((size, depth), record), np.zeros(size, np.int64)

    def add(self, nodes: np.ndarray, **fields: np.ndarray) -> None:
        order, depth = np.argsort(nodes, kind="stable"), self._rings.shape[1]
        nodes = nodes[order]
        numbers = self.counts[nodes] + np.arange(len(nodes)) - np.searchsorted(nodes, nodes)
        np.add.at(self.counts, nodes, 1)
        kept = numbers >= self.counts[nodes] - depth
        for name, values in fields.items():
            self._rings[name][nodes[kept], numbers[kept] % depth] = values[order[kept]]

    def newest_first(self, nodes: np.ndarray, most: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The records, with a last axis for the place, and which places are filled. The rest are zeros."""
        depth = self._rings.shape[1]
        numbers = self.counts[nodes, None] - 1 - np.arange(most or depth)
        return self._rings[nodes[..., None], numbers % depth], numbers >= 0

    def flat(self, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The records of some nodes end to end, in no order, and how many each node has."""
        sizes = self.counts[nodes].clip(max=self._rings.shape[1])
        rows = np.repeat(nodes, sizes)
        return self._rings[rows, np.arange(len(rows)) - np.repeat(sizes.cumsum() - sizes, sizes)], sizes


class FastState:
    """Fading counts and last events. An event costs the same however large the site is."""

    def __init__(self, doctors: int, questions: int) -> None:
        self.views = {"doctor": FadingCounts(doctors), "question": FadingCounts(questions)}
        self.answers = {
            "doctor": FadingCounts(doctors, (4 * DAY, np.inf)),
            "question": FadingCounts(questions, (HOUR, np.inf)),
        }
        self.all_views = FadingCounts(1, (HOUR / 6, HOUR, 4 * HOUR, DAY))
        self.last_events = Recent(doctors, EVENTS_KEPT, EVENT)
        self.last_answers = Recent(doctors, ANSWERS_KEPT, EVENT)
        self.readers = Recent(questions, READERS_KEPT, READER)
        self._last_viewed = np.full(doctors, -1, np.int32)
        self.now = 0.0  # the time of the last event

    @classmethod
    def of(cls, snapshot: Snapshot) -> Self:
        state = cls(len(snapshot.doctors), len(snapshot.questions))
        state.add(Events.of(snapshot))
        return state

    def add(self, events: Events) -> None:
        """Take in one event or millions, none older than those before."""
        self.now = events.times.max(initial=self.now)
        views, answers = events.only(VIEWED), events.only(ANSWERED)
        for counts, some in (self.views, views), (self.answers, answers):
            if len(some.times):
                counts["doctor"].add(some.doctors, some.times)
                counts["question"].add(some.questions, some.times)
        for recent, some in (self.last_events, events), (self.last_answers, answers):
            if len(some.times):
                recent.add(some.doctors, question=some.questions, kind=some.kinds, time=some.times)
        if len(views.times):
            self.all_views.add(np.zeros_like(views.doctors), views.times)
            self.readers.add(
                views.questions, doctor=views.doctors, previous=self._previous(views), time=views.times
            )

    def read_together(self, first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, ...]:
        """Tables of `first` x `second`, two sorted sets of questions, over the readers that are kept.

        They count who read both, who read the second right after the first, and the reverse.
        """
        (ones, one_sizes), (others, other_sizes) = self.readers.flat(first), self.readers.flat(second)
        shared = self._incidence(others, other_sizes) @ self._incidence(ones, one_sizes).T
        onward, back = self._arrivals(others, other_sizes, first), self._arrivals(ones, one_sizes, second)
        return shared.toarray().T, onward.T, back

    def _previous(self, views: Events) -> np.ndarray:
        order = np.argsort(views.doctors, kind="stable")
        doctors, questions = views.doctors[order], views.questions[order]
        is_first = np.concatenate([[True], doctors[1:] != doctors[:-1]])
        previous = np.empty_like(questions)
        previous[order] = np.where(is_first, self._last_viewed[doctors], np.roll(questions, 1))
        is_last = np.roll(is_first, -1)
        self._last_viewed[doctors[is_last]] = questions[is_last]
        return previous

    def _incidence(self, readers: np.ndarray, sizes: np.ndarray) -> sp.csr_array:
        starts = np.concatenate([[0], sizes.cumsum()]).astype(np.int32)
        parts = np.ones(len(readers), np.float32), np.ascontiguousarray(readers["doctor"]), starts
        return sp.csr_array(parts, shape=(len(sizes), len(self._last_viewed)))

    def _arrivals(self, readers: np.ndarray, sizes: np.ndarray, origins: np.ndarray) -> np.ndarray:
        """Questions x `origins`: how many of each question's readers came straight from there."""
        columns = np.full(len(self.readers.counts) + 1, len(origins))  # the last is for all other origins
        columns[origins] = np.arange(len(origins))
        width = len(origins) + 1
        cells = np.repeat(np.arange(len(sizes)) * width, sizes) + columns[readers["previous"]]
        return np.bincount(cells, minlength=len(sizes) * width).reshape(-1, width)[:, :-1]
