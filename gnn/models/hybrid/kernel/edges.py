"""The edges into each candidate: from the doctor's events that are most like it, and from its own readers."""

from typing import NamedTuple

import numpy as np

from ....algebra.heap import offer, sort_heap
from ....compiled import compiled, inner
from ....data.relations import DAY, HOUR
from ....data.rules import CROWD
from ....state.events import KINDS
from ....state.ragged import Rows, last, row
from ....state.timelines import ANSWER, ASK, VIEW
from .event_index import (
    BACK,
    COMPARISONS,
    LAST_EVENTS,
    LAST_READERS,
    ONWARD,
    SHARED,
    WORDS,
    EventIndex,
    clear_index,
    compare,
    index_events,
)
from .profile import Profile, clear_profile, load_directions, load_history
from .site import PEER_UNIT, SPECIALTY, SiteArrays, dot

LAST_ANSWERS = 16  # of an expert, in place of their last events
EVENT_EDGES, READER_EDGES = 8, 16  # for each candidate, at most
WEAKEST_EDGE = 0.02
NUMBERED_PLACES = 4
EVENT_WIDTH, EDGE_WIDTH = 5 + NUMBERED_PLACES + len(KINDS), 9
READER_WIDTH, LIKENESS_WIDTH = 5, 3
OVERLAP, MEANING = COMPARISONS, COMPARISONS + 1  # two more, which need no index


class EventEdges(NamedTuple):
    events: np.ndarray  # features, for the events that have an edge
    sources: np.ndarray  # each edge's event
    targets: np.ndarray  # and its pair
    features: np.ndarray
    witnesses: np.ndarray  # for each pair: the read behind its strongest edge that may be shown, or -1


class ReaderEdges(NamedTuple):
    targets: np.ndarray
    features: np.ndarray  # the reader's, and then the edge's


@compiled
def event_edges(
    site: SiteArrays, index: EventIndex, doctors: np.ndarray, questions: np.ndarray, only_answers: bool
) -> EventEdges:
    """For pairs, of which those with a node of -1 get none."""
    graph, most = site.graph, len(doctors) * EVENT_EDGES
    events, features = np.empty((most, EVENT_WIDTH), np.float32), np.empty((most, EDGE_WIDTH), np.float32)
    sources, targets = np.empty(most, np.int32), np.empty(most, np.int32)
    witnesses = np.full(len(doctors), -1)
    recent, nodes = np.empty(LAST_EVENTS, graph.events.history.records.dtype), np.full(LAST_EVENTS, -1)
    compared = np.empty((COMPARISONS + 2, LAST_EVENTS), np.float32)
    places, strengths = np.empty(EVENT_EDGES, np.int64), np.empty(EVENT_EDGES, np.float32)
    loaded = count = -1
    event_count = edge_count = 0
    for pair in range(len(doctors)):
        doctor, question = doctors[pair], questions[pair]
        if min(doctor, question) < 0:
            continue
        if doctor != loaded:
            loaded, count = doctor, _newest_first(graph.events.history, doctor, only_answers, recent)
            nodes[:] = -1
            index_events(index, graph.events.readers, site.words.terms, recent[:count])
        if not count:
            continue
        compare(index, graph.events.readers, site.words.terms, question, compared)
        _strongest(site, recent[:count], question, compared, places, strengths)
        for place in places:
            if place < 0:
                break
            event = recent[place]
            if nodes[place] < 0:
                _describe_event(event, place, graph.events.readers, site.now, events[event_count])
                nodes[place] = event_count
                event_count += 1
            sources[edge_count], targets[edge_count] = nodes[place], pair
            _describe_edge(
                graph.askers, graph.created_at, event.node, question, compared[:, place], features[edge_count]
            )
            edge_count += 1
            may_be_shown = event.kind in (VIEW, ASK) and event.node != question and graph.public[event.node]
            is_evident = compared[WORDS, place] > 0 or compared[SHARED, place] >= CROWD
            if witnesses[pair] < 0 and may_be_shown and is_evident:
                witnesses[pair] = event.node
    clear_index(index)
    edges = slice(edge_count)
    return EventEdges(events[:event_count], sources[edges], targets[edges], features[edges], witnesses)


@compiled
def reader_edges(
    site: SiteArrays, profile: Profile, doctors: np.ndarray, questions: np.ndarray
) -> ReaderEdges:
    """From each question's asker and last readers. They tell how like the visitor those are."""
    graph, slow, groups = site.graph, site.slow, site.fields.groups
    targets = np.empty(len(doctors) * READER_EDGES, np.int32)
    features = np.empty((len(targets), READER_WIDTH + LIKENESS_WIDTH), np.float32)
    loaded, count = -1, 0
    for pair in range(len(doctors)):
        doctor, question = doctors[pair], questions[pair]
        if question < 0:
            continue
        if doctor != loaded:
            load_history(profile, site, doctor)
            load_directions(profile, site)
            loaded = doctor
        readers = last(graph.events.readers, question, READER_EDGES - 1)
        for place in range(len(readers) + 1):
            peer = readers[-place].node if place else graph.askers[question]
            if peer < 0 or peer == doctor:
                continue
            age, columns = max(site.now - readers[-place].time, 0.0) if place else 0.0, features[count]
            columns[0] = 1 / max(place, 1)
            columns[1] = 1 / (1 + age / DAY)
            columns[2] = 1 / (1 + age / HOUR)
            columns[3] = np.log(np.float32(1 + graph.events.history.sizes[peer])) / 4
            columns[4] = place == 0
            columns[5] = 3 * dot(profile.taste, slow.peer_tastes[peer]) / PEER_UNIT
            columns[6] = 3 * dot(profile.meaning, slow.peer_meanings[peer]) / PEER_UNIT
            columns[7] = groups[peer, SPECIALTY] == groups[doctor, SPECIALTY] > 0
            targets[count] = pair
            count += 1
    clear_profile(profile)
    return ReaderEdges(targets[:count], features[:count])


@inner
def _newest_first(history: Rows, doctor: int, only_answers: bool, recent: np.ndarray) -> int:
    count = 0
    for event in row(history, doctor)[::-1]:
        if count == (LAST_ANSWERS if only_answers else LAST_EVENTS):
            break
        if event.kind == ANSWER or not only_answers:
            recent[count] = event
            count += 1
    return count


@inner
def _strongest(
    site: SiteArrays,
    events: np.ndarray,
    question: int,
    compared: np.ndarray,
    places: np.ndarray,
    strengths: np.ndarray,
) -> None:
    """Completes the comparisons, and picks the best events. What each is worth is left to be learned."""
    readers, vectors, askers = site.graph.events.readers.sizes, site.words.vectors, site.graph.askers
    own_readers = min(readers[question], LAST_READERS) + 1
    places[:], strengths[:] = -1, 0
    for place, event in enumerate(events):
        past = event.node
        overlap = compared[SHARED, place] / np.sqrt(own_readers * (min(readers[past], LAST_READERS) + 1))
        meaning = max(dot(vectors[past], vectors[question]), np.float32(0))
        compared[OVERLAP, place], compared[MEANING, place] = overlap, meaning
        is_linked = (
            compared[ONWARD, place] + compared[BACK, place] > 0 or askers[past] == askers[question] >= 0
        )
        strength = overlap + compared[WORDS, place] + meaning**2 + 0.2 * is_linked
        if strength > WEAKEST_EDGE:
            offer(places, strengths, place, np.float32(strength / np.sqrt(place + 1)))
    sort_heap(places, strengths)


@inner
def _describe_event(event: np.record, place: int, readers: Rows, now: float, columns: np.ndarray) -> None:
    age = max(now - event.time, 0.0)
    columns[:] = 0
    columns[0] = 1 / (1 + place)
    columns[1] = 1 / (1 + age / DAY)
    columns[2] = 1 / (1 + age / HOUR)
    columns[3] = np.log1p(age / HOUR) / 4
    columns[4] = np.log1p(readers.sizes[event.node]) / 4
    if place < NUMBERED_PLACES:
        columns[5 + place] = 1
    columns[5 + NUMBERED_PLACES + event.kind] = 1


@inner
def _describe_edge(
    askers: np.ndarray,
    created_at: np.ndarray,
    past: int,
    question: int,
    compared: np.ndarray,
    columns: np.ndarray,
) -> None:
    for column in SHARED, ONWARD, BACK:
        columns[column] = np.log(np.float32(1) + compared[column]) if compared[column] else 0
    columns[3] = 3 * compared[OVERLAP]  # about as large as those
    columns[4] = 3 * compared[WORDS]
    columns[5] = 3 * compared[MEANING]
    columns[6] = askers[past] == askers[question] >= 0
    columns[7] = past == question
    columns[8] = 1 / (1 + abs(created_at[past] - created_at[question]) / HOUR)
