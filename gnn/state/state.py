"""The one state from which all lists are made: loaded from a snapshot, following a site, or replaying it."""

import threading
import time
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from ..data.change import Change, EdgeChange, NodeChange
from ..data.dates import CLOCK_SKEW
from ..data.placements import Placements
from ..data.relations import ABOUT, ACTIVITY, ASKED, CITES, FOLLOWS, MUTED, VIEWED, WROTE, Relation
from ..data.rules import is_served
from ..data.snapshot import Snapshot
from .events import KINDS, Events
from .links import Links, Place
from .nodes import Nodes
from .ragged import Rows, padded
from .timelines import TimelineArrays, Timelines


class GraphArrays(NamedTuple):
    """All of the state that compiled code reads. Rows are named for what they give."""

    events: TimelineArrays
    topics: Rows  # of each question
    topic_questions: Rows
    papers: Rows  # that each question cites
    paper_questions: Rows
    own_papers: Rows  # of each doctor
    paper_authors: Rows
    own_questions: Rows  # of each doctor
    mutes: Rows  # of each doctor
    muters: Rows
    askers: np.ndarray  # of each question, or -1
    created_at: np.ndarray  # 0 if it is unknown
    joined_at: np.ndarray
    posted: np.ndarray  # which questions are on the site
    visible: np.ndarray  # which of those some doctor may see
    public: np.ndarray  # which anyone may, and so a reason may name
    routable: np.ndarray  # which doctors may be asked


class State:
    """A snapshot as of a `clock`, with the same indexes. Later events wait until it is advanced.

    `version` goes up with every change, and `node_version` with each that is not an event. What is derived
    from nodes compares those with their `edited`, and so catches up when it is next used.
    A second thread holds `lock` while it reads.
    """

    def __init__(self, snapshot: Snapshot, clock: float) -> None:
        self.lock, self.version, self.node_version = threading.RLock(), 0, 0
        self.nodes = {kind: Nodes(kind, frame) for kind, frame in snapshot.nodes.items()}
        self.doctors, self.questions = self.nodes["doctor"], self.nodes["question"]
        self.links: dict[Relation, Links] = {}
        for relation in dict.fromkeys([*snapshot.edges, FOLLOWS, MUTED]):
            if relation not in ACTIVITY:
                self.links[relation] = Links(*self._capacities(relation))
                if (edges := snapshot.edges.get(relation)) is not None:
                    self.links[relation].add(*(edges[name].to_numpy() for name in LINK_COLUMNS))
        events = Events.in_order([Events.of(relation, snapshot.edges[relation]) for relation in KINDS])
        self.timelines = Timelines(self.doctors.capacity, self.questions.capacity, events)
        self.served = np.array(is_served(self.doctors["status"]))
        self.acted = np.zeros(self.doctors.capacity, np.int64)  # the version at each doctor's last event
        self._describe_questions()
        self.advance(clock)

    @property
    def now(self) -> float:
        """The time of the newest event or question that is not later than the clock."""
        asked_at = self._asked_at[self._asked_at.searchsorted(self.clock, "right") - 1]
        return float(max(asked_at, self.timelines.now) or self.clock)

    @property
    def arrays(self) -> GraphArrays:
        """They hold until the next change."""
        links, posted = self.links, self.questions.present
        return GraphArrays(
            events=self.timelines.arrays,
            topics=links[ABOUT].forward.rows,
            topic_questions=links[ABOUT].backward.rows,
            papers=links[CITES].forward.rows,
            paper_questions=links[CITES].backward.rows,
            own_papers=links[WROTE].forward.rows,
            paper_authors=links[WROTE].backward.rows,
            own_questions=links[ASKED].forward.rows,
            mutes=links[MUTED].forward.rows,
            muters=links[MUTED].backward.rows,
            askers=self._askers,
            created_at=self._created_at,
            joined_at=self.doctors["joined_at"],
            posted=posted,
            visible=self.placements.open["view"] & posted,
            public=self.placements.public & posted,
            routable=self.served & self.doctors["routable"] & self.doctors.present,
        )

    def take(self, change: Change) -> None:
        """At a cost that follows the change, and not the site."""
        with self.lock:
            self.advance(time.time())
            for kind, nodes in change.nodes.items():
                if kind in self.nodes:
                    self._put_nodes(kind, nodes)
            for relation, edges in change.edges.items():
                if relation in self.links or relation in KINDS:
                    self._replace(relation, *self._indexed(relation, edges))
            if {"question", "doctor"} & change.nodes.keys() or ASKED in change.edges:
                self._describe_questions()

    def make_room(self) -> None:
        """For a state that will take changes, so that the first new node does not copy every array."""
        for nodes in self.nodes.values():
            nodes.make_room()
            _ = nodes.index
        self._grow()
        self._describe_questions()

    def advance(self, clock: float) -> None:
        self.clock = clock
        self.version += 1
        self.acted[self.timelines.advance(clock)] = self.version

    def set_present(self, kind: str, present: np.ndarray) -> None:
        """For a replay, in which nodes appear in their time."""
        if not np.array_equal(present, self.nodes[kind].present):
            self.nodes[kind].present = present
            self.version = self.node_version = self.version + 1

    def snapshot(self, relations: Collection[Relation] | None = None) -> Snapshot:
        """With the same indexes, and all relations or only some."""
        with self.lock:
            nodes = {kind: each.frame() for kind, each in self.nodes.items()}
            edges = {relation: self._edges(relation) for relation in relations or [*ACTIVITY, *self.links]}
            return Snapshot(nodes, Snapshot.of({}, edges).edges, self.now)

    def some_questions(self, rows: np.ndarray) -> Snapshot:
        """Just these, which are in order, with their topics and papers."""
        with self.lock:
            papers = pd.DataFrame(index=pd.RangeIndex(self.nodes["publication"].count))
            nodes = {"question": self.questions.frame(rows), "topic": self.nodes["topic"].frame()}
            edges = {}
            for relation in ABOUT, CITES:
                owners, links = self.links[relation].forward.gather(rows)
                edges[relation] = _frame(LINK_COLUMNS, owners, links["node"], links["value"])
            return Snapshot(nodes | {"publication": papers}, edges, self.now)

    def _put_nodes(self, kind: str, change: NodeChange) -> None:
        nodes, capacity = self.nodes[kind], self.nodes[kind].capacity
        rows = nodes.put(change.fresh)
        if nodes.capacity > capacity:
            self._grow()
        gone = np.setdiff1d(nodes.known(change.ids), rows)
        nodes.remove(gone)
        for relation in dict.fromkeys([*KINDS, *self.links]) if len(gone) else ():
            for end in "source", "target":
                if getattr(relation, end) == kind:
                    self._replace(relation, {end: gone}, dict.fromkeys(LINK_COLUMNS, np.empty(0, int)))
        changed = np.concatenate([rows, gone])
        self._note_edit(kind, changed)
        if kind == "doctor":
            self.served[changed] = is_served(nodes["status"][changed])
        if kind == "question":
            nodes["created_at"][rows[nodes["created_at"][rows] > self.clock + CLOCK_SKEW]] = -np.inf

    def _indexed(self, relation: Relation, change: EdgeChange) -> tuple[Place, dict[str, np.ndarray]]:
        """With indexes for ids, and without what names an unknown node."""
        nodes = {"source": self.nodes[relation.source], "target": self.nodes[relation.target]}
        place = {end: nodes[end].rows(ids) for end, ids in change.at.items()}
        fresh = {str(name): np.asarray(column) for name, column in change.fresh.items()}
        fresh |= {end: nodes[end].rows(fresh[end].tolist()) for end in nodes}
        is_placed = np.min([*place.values()], 0) >= 0
        is_known = np.minimum(fresh["source"], fresh["target"]) >= 0
        return _rows_of(place, is_placed), _rows_of(fresh, is_known)

    def _replace(self, relation: Relation, place: Place, fresh: dict[str, np.ndarray]) -> None:
        if relation in KINDS:
            doctors = self.timelines.replace(relation, place, Events.of(relation, fresh), self.clock)
            self.acted[doctors] = self.version
        if relation in self.links:
            sources, _, _ = self.links[relation].remove(place)
            times = np.fmax(fresh["first_at"].astype(float), -np.inf)
            self.links[relation].add(fresh["source"], fresh["target"], times)
            if relation.source == "question":
                self._note_edit("question", np.concatenate([sources, fresh["source"]]))

    def _note_edit(self, kind: str, rows: np.ndarray) -> None:
        self.nodes[kind].edited[rows] = self.node_version = self.version

    def _grow(self) -> None:
        for relation, links in self.links.items():
            links.grow(*self._capacities(relation))
        self.timelines.grow(self.doctors.capacity, self.questions.capacity)
        self.served = padded(self.served, self.doctors.capacity)
        self.acted = padded(self.acted, self.doctors.capacity)

    def _capacities(self, relation: Relation) -> tuple[int, int]:
        return self.nodes[relation.source].capacity, self.nodes[relation.target].capacity

    def _describe_questions(self) -> None:
        self.placements = Placements(self.questions.columns, self.doctors.columns)
        self._created_at = self.questions["created_at"].clip(min=0)
        self._asked_at = np.sort(np.append(self._created_at, -np.inf))
        questions, askers = self.links[ASKED].backward.gather(np.arange(self.questions.capacity))
        self._askers = np.full(self.questions.capacity, -1)
        self._askers[questions] = askers["node"]

    def _edges(self, relation: Relation) -> pd.DataFrame:
        if relation in self.links:
            owners, links = self.links[relation].forward.gather(np.arange(self.nodes[relation.source].count))
            return _frame(LINK_COLUMNS, owners, links["node"], links["value"])
        if relation == VIEWED:
            known = self.timelines.of_doctors(np.arange(self.doctors.count))
        else:
            owners, found = self.timelines.responses.gather(np.arange(self.questions.count))
            known = Events(found["node"], owners, *(found[n] for n in ("kind", "time", "count", "last_at")))
        parts = zip(known.only(relation), self.timelines.pending.only(relation), strict=True)
        events = Events(*map(np.concatenate, parts))
        events = events.take(np.argsort(events.doctors.astype(np.int64) << 32 | events.questions))
        first_at, last_at = (np.where(times > 0, times, -np.inf) for times in (events.times, events.last_at))
        return _frame(EVENT_COLUMNS, events.doctors, events.questions, first_at, events.counts, last_at)


LINK_COLUMNS = ("source", "target", "first_at")
EVENT_COLUMNS = (*LINK_COLUMNS, "count", "last_at")

_STATES = WeakKeyDictionary[Snapshot, State]()


def state_of(snapshot: Snapshot) -> State:
    """As of the snapshot's now. All who rank that snapshot share it, so it must take no change."""
    if snapshot not in _STATES:
        _STATES[snapshot] = State(snapshot, snapshot.now)
    return _STATES[snapshot]


def _frame(names: Collection[str], *columns: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(dict(zip(names, columns, strict=True)))


def _rows_of(columns: Mapping[str, Any], kept: np.ndarray) -> dict[str, np.ndarray]:
    return {name: column[kept] for name, column in columns.items()}
