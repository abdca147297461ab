"""Each doctor's and each question's events in the order of time, however they arrive."""

from typing import NamedTuple

import numpy as np

from ..compiled import compiled, inner
from ..data.relations import DAY, HOUR, Relation
from .events import KINDS, Events
from .links import Place, is_at
from .ragged import Ragged, Rows, close_gap, open_gap, padded, row

VIEW, ANSWER, COMMENT, SAVE, DISMISS, ASK = np.arange(len(KINDS), dtype=np.int8)
HALF_LIVES = np.array([HOUR / 6, HOUR, 4 * HOUR, DAY, 4 * DAY, 32 * DAY, np.inf])
NEGLIGIBLE_HALVINGS = 30

# `node` is at the other end. `previous` is the question that a reader had viewed just before, or -1.
_SHARED = [("node", np.int32), ("kind", np.int8), ("time", np.float64)]
EVENT = np.dtype([*_SHARED, ("count", np.int32), ("last_at", np.float64)])
READER = np.dtype([*_SHARED, ("previous", np.int32)])


class TimelineArrays(NamedTuple):
    """Views are counted at each of `HALF_LIVES` h, as log2 of the sum of 2^(time / h).

    In that form nothing has to fade as time passes, and the questions keep their order.
    """

    history: Rows  # each doctor's events
    readers: Rows  # each question's views
    responses: Rows  # and its other events
    views: np.ndarray  # questions x half-lives
    site_views: np.ndarray
    viewed_at: np.ndarray


class Timelines:
    """An event that is dated after the clock waits in `pending`. `now` is the time of the newest other."""

    def __init__(self, doctors: int, questions: int, events: Events) -> None:
        self.history = Ragged(EVENT, doctors)
        self.readers, self.responses = Ragged(READER, questions), Ragged(EVENT, questions)
        self._views = np.full((questions, len(HALF_LIVES)), -np.inf)
        self._site_views = np.full(len(HALF_LIVES), -np.inf)
        self._viewed_at = np.zeros(questions)
        self.pending, self.now = events, 0.0

    @property
    def arrays(self) -> TimelineArrays:
        lists = self.history.rows, self.readers.rows, self.responses.rows
        return TimelineArrays(*lists, self._views, self._site_views, self._viewed_at)

    def grow(self, doctors: int, questions: int) -> None:
        self.history.grow(doctors)
        self.readers.grow(questions)
        self.responses.grow(questions)
        self._views = padded(self._views, questions, -np.inf)
        self._viewed_at = padded(self._viewed_at, questions)

    def of_doctors(self, doctors: np.ndarray) -> Events:
        """Doctor by doctor. Each is given by their place in `doctors`."""
        owners, events = self.history.gather(doctors)
        return Events(owners, *(events[name] for name in ("node", "kind", "time", "count", "last_at")))

    def advance(self, clock: float) -> np.ndarray:
        """Take in what is due, and give its doctors."""
        count = np.searchsorted(self.pending.times, clock, "right")
        due, later = self.pending.take(slice(count)), self.pending.take(slice(count, None))
        # A view would keep the whole of a large load in memory.
        self.pending = Events(*map(np.copy, later)) if count > len(later.times) else later
        self._add(due)
        return due.doctors

    def replace(self, relation: Relation, place: Place, fresh: Events, clock: float) -> np.ndarray:
        """Put `fresh` where the relation's events at a place were, and give the doctors of both."""
        old = self._at(np.int8(KINDS.index(relation)), place)
        due, later = fresh.take(fresh.times <= clock), fresh.take(fresh.times > clock)
        kept = set(zip(due.doctors.tolist(), due.questions.tolist(), due.times.tolist(), strict=True))
        self._remove(relation, [event for event in old if event not in kept])
        self._add(due)

        waiting = self.pending
        if len(waiting.times) or len(later.times):
            is_stale = is_at(waiting.doctors, waiting.questions, place)
            is_stale &= waiting.kinds == KINDS.index(relation)
            self.pending = Events.in_order([waiting.take(~is_stale), later])
        return np.array([*(doctor for doctor, _, _ in old), *due.doctors], int)

    def _at(self, kind: np.int8, place: Place) -> list[tuple[int, int, float]]:
        """Each one's doctor, question and time."""
        if "source" in place:
            nodes = np.unique(place["source"])
            owners, events = self.history.gather(nodes)
            doctors, questions = nodes[owners], events["node"]
        else:
            nodes = np.unique(place["target"])
            owners, events = (self.readers if kind == VIEW else self.responses).gather(nodes)
            doctors, questions = events["node"], nodes[owners]
        found = np.flatnonzero(events["kind"] == kind)
        found = found[is_at(doctors[found], questions[found], place)] if len(found) else found
        columns = doctors, questions, events["time"]
        return list(zip(*(column[found].tolist() for column in columns), strict=True))

    def _add(self, events: Events) -> None:
        if not len(events.times):
            return
        is_view = events.kinds == VIEW
        self.history.reserve(events.doctors)
        self.readers.reserve(events.questions[is_view])
        self.responses.reserve(events.questions[~is_view])
        _add(self.arrays, events)
        self.now = max(self.now, float(events.times.max()))

    def _remove(self, relation: Relation, events: list[tuple[int, int, float]]) -> None:
        if not events:
            return
        arrays, kind = self.arrays, np.int8(KINDS.index(relation))
        for doctor, question, _ in reversed(events):
            _remove(arrays, doctor, question, kind)
        if kind == VIEW:
            for question in {question for _, question, _ in events}:
                _recount(arrays, question)
            self._site_views[:] = np.logaddexp2.reduce(self._views)
        if max(time for _, _, time in events) >= self.now:
            starts, sizes, records = self.history.rows
            self.now = float(records["time"][(starts + sizes - 1)[sizes > 0]].max(initial=0))


@compiled
def _add(arrays: TimelineArrays, events: Events) -> None:
    """An event that is there already only has its repeats brought up to date."""
    history, readers, responses = arrays.history, arrays.readers, arrays.responses
    viewed_at, newest = arrays.viewed_at, 0.0
    for at, question in enumerate(events.questions):
        if events.kinds[at] == VIEW:
            viewed_at[question] = max(viewed_at[question], events.times[at])
            newest = max(newest, events.times[at])
    for at in range(len(events.times)):
        doctor, question = np.int64(events.doctors[at]), np.int64(events.questions[at])
        kind, time = events.kinds[at], events.times[at]
        place, is_new = _put(history, doctor, question, kind, time)
        own = row(history, doctor)
        own[place].count, own[place].last_at = events.counts[at], events.last_at[at]
        if kind != VIEW:
            slot, _ = _put(responses, question, doctor, kind, time)
            response = row(responses, question)[slot]
            response.count, response.last_at = events.counts[at], events.last_at[at]
        elif is_new:
            slot, _ = _put(readers, question, doctor, kind, time)
            row(readers, question)[slot].previous = _view_before(own, place)
            _mend_next_view(readers, own, doctor, place + 1)
            _count(arrays.views[question], time, viewed_at[question])
            _count(arrays.site_views, time, newest)


@compiled
def _remove(arrays: TimelineArrays, doctor: int, question: int, kind: np.int8) -> None:
    place = _find(row(arrays.history, doctor), question, kind)
    close_gap(arrays.history, doctor, place)
    if kind == VIEW:
        close_gap(arrays.readers, question, _find(row(arrays.readers, question), doctor, kind))
        _mend_next_view(arrays.readers, row(arrays.history, doctor), doctor, place)
    else:
        close_gap(arrays.responses, question, _find(row(arrays.responses, question), doctor, kind))


@compiled
def _recount(arrays: TimelineArrays, question: int) -> None:
    views = row(arrays.readers, question)
    arrays.views[question] = -np.inf
    arrays.viewed_at[question] = views[-1].time if len(views) else 0
    for view in views:
        _count(arrays.views[question], view.time, arrays.viewed_at[question])


@inner
def _put(rows: Rows, owner: int, node: int, kind: np.int8, time: float) -> tuple[int, bool]:
    """Gives the event's place, and whether it is new. Those of one moment go by kind, and then by node."""
    events, key = row(rows, owner), (time, kind, node)
    place = len(events)
    while place:
        before = events[place - 1]
        before_key = before.time, before.kind, np.int64(before.node)
        if before_key == key:
            return place - 1, False
        if before_key < key:
            break
        place -= 1
    open_gap(rows, owner, place)
    event = row(rows, owner)[place]
    event.node, event.kind, event.time = node, kind, time
    return place, True


@inner
def _find(events: np.ndarray, node: int, kind: np.int8) -> int:
    place = len(events) - 1
    while events[place].node != node or events[place].kind != kind:
        place -= 1
    return place


@inner
def _view_before(history: np.ndarray, place: int) -> int:
    for at in range(place - 1, -1, -1):
        if history[at].kind == VIEW:
            return history[at].node
    return -1


@inner
def _mend_next_view(readers: Rows, history: np.ndarray, doctor: int, start: int) -> None:
    """After a view has come late or has gone, the doctor's next one has another before it."""
    for place in range(start, len(history)):
        if history[place].kind == VIEW:
            views = row(readers, np.int64(history[place].node))
            views[_find(views, doctor, VIEW)].previous = _view_before(history, place)
            return


@inner
def _count(logs: np.ndarray, time: float, newest: float) -> None:
    """Beside the `newest` view, most count for nothing. A load passes over those."""
    for at in range(len(logs)):
        if newest - time < NEGLIGIBLE_HALVINGS * HALF_LIVES[at]:
            logs[at] = np.logaddexp2(logs[at], time / HALF_LIVES[at])
