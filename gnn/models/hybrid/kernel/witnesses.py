"""The question, topic or paper that a reason names: the one that joins the pair most, and may be shown."""

from typing import Any

import numpy as np

from ....compiled import compiled, inner
from ....data.rules import CROWD
from ....state.ragged import row
from .event_index import EventIndex, shared_readers
from .profile import (
    ANSWERED,
    OWN_PAPERS,
    PAPERS,
    READ,
    TOPICS_ANSWERED,
    TOPICS_READ,
    Profile,
    clear_profile,
    load_history,
    load_links,
)
from .site import Neighbours, SiteArrays


@compiled
def find_witnesses(
    site: SiteArrays,
    profile: Profile,
    index: EventIndex,
    doctors: np.ndarray,
    questions: np.ndarray,
    parts: np.ndarray,
) -> np.ndarray:
    """For each pair, a node from the given part of the doctor's profile, or -1."""
    witnesses, loaded = np.full(len(doctors), -1), -1
    for pair in range(len(doctors)):
        if doctors[pair] != loaded:
            loaded = doctors[pair]
            load_history(profile, site, loaded)
            load_links(profile, site, loaded)
        witnesses[pair] = _witness(site, profile.weights[parts[pair]], index, questions[pair], parts[pair])
    clear_profile(profile)
    return witnesses


@inner
def _witness(site: SiteArrays, weights: np.ndarray, index: EventIndex, question: int, part: int) -> int:
    graph, best = site.graph, (0.0, -1)
    if part in (TOPICS_READ, TOPICS_ANSWERED):
        for topic in row(graph.topics, question):
            best = _stronger(best, weights[topic.node] * site.slow.rarity[topic.node], topic.node)
    if part in (PAPERS, OWN_PAPERS):
        for paper in row(graph.papers, question):
            best = _stronger(best, weights[paper.node], paper.node)
    if part in (READ, ANSWERED):
        best = (0.0, _strongest_neighbour(site.words.alike, question, weights, graph.public))
    if part == READ and best[1] < 0:
        # Without a crowd in common, naming it would tell what one doctor has read.
        other = _strongest_neighbour(site.slow.together, question, weights, graph.public)
        if other >= 0 and shared_readers(index, graph.events.readers, other, question) >= CROWD:
            return other
    return best[1]


@inner
def _strongest_neighbour(
    neighbours: Neighbours, question: int, weights: np.ndarray, public: np.ndarray
) -> int:
    best = (0.0, -1)
    for place, other in enumerate(neighbours.nodes[question]):
        best = _stronger(best, weights[other] * neighbours.weights[question, place] * public[other], other)
    return best[1]


@inner
def _stronger(best: tuple[float, int], weight: float, node: int) -> tuple[float, int]:
    offered: Any = np.float64(weight), np.int64(node)
    return offered if weight > 0 and offered > best else best
