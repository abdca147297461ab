"""A question's candidate doctors: its last readers, and the mixture's best."""

import numpy as np

from ....compiled import compiled, inner
from ....state.ragged import row
from ....state.state import GraphArrays
from ....state.timelines import ANSWER, TimelineArrays
from .mixture import (
    BY_ANSWERS,
    BY_ASKER,
    BY_NAME,
    BY_PAPER,
    BY_READERS,
    BY_TOPIC,
    BY_WORDING,
    BY_WORDS,
    Candidates,
    Guesses,
    Mixture,
    mix,
    take_best,
)
from .pair_features import NEWCOMERS_FIELD, Hops, describe_pair, newcomers_share
from .profile import (
    ANSWERED,
    READ,
    RULES_OUT_ANSWER,
    Profile,
    clear_profile,
    load_profile,
    members,
    names_field,
)
from .site import SPECIALTY, SUBSPECIALTY, Neighbours, SiteArrays

READERS, REGRESSION, WORDS = range(3)


@compiled
def likeness_to(site: SiteArrays, questions: np.ndarray) -> np.ndarray:
    """These questions, which differ, x all x 3: how much reading another says for each of them."""
    slow, count = site.slow, len(site.graph.visible)
    likeness, places = np.zeros((len(questions), count, 3), np.float32), np.full(count, -1, np.int32)
    for at, question in enumerate(questions):
        places[question] = at
        if slow.regression_rows[question] >= 0:
            for place, other in enumerate(slow.regressed):
                likeness[at, other, REGRESSION] = slow.regression[place, slow.regression_rows[question]]
    _collect(slow.together, places, likeness[:, :, READERS])
    _collect(site.words.alike, places, likeness[:, :, WORDS])
    return likeness


@compiled
def find_experts(
    site: SiteArrays,
    guesses: Guesses,
    mixture: Mixture,
    seen: int,
    questions: np.ndarray,
    likeness: np.ndarray,
    askable: np.ndarray,
    found: Candidates,
) -> None:
    """`seen` places are for those who have just read the question.

    `askable` is a mask of doctors for each question, or one for all.
    """
    is_named = np.zeros(len(site.fields.field_starts) - 1, np.bool_)
    for at, question in enumerate(questions):
        nodes, is_open = found.nodes[at], found.is_open[at]
        _guess(site, question, likeness[at], is_named, guesses.values)
        for doctor, may_be_asked in enumerate(askable[at % len(askable)]):
            guesses.is_free[doctor] = may_be_asked
        _take_readers(site.graph, question, guesses.is_free, nodes[:seen], is_open[:seen])
        mix(mixture, guesses, NEWCOMERS_FIELD, found.rough[at])
        take_best(found.rough[at], guesses, nodes[seen:], is_open[seen:])


@compiled
def describe_experts(
    site: SiteArrays,
    profile: Profile,
    questions: np.ndarray,
    likeness: np.ndarray,
    cells: np.ndarray,
    found: Candidates,
) -> None:
    """`cells` has each candidate's list and slot, doctor by doctor, so that a profile is loaded once."""
    loaded = -1
    for cell in range(len(cells)):
        at, slot = cells[cell, 0], cells[cell, 1]
        doctor = found.nodes[at, slot]
        if doctor != loaded:
            load_profile(profile, site, doctor)
            loaded = doctor
        hops = _hops(profile, likeness[at])
        describe_pair(site, profile, doctor, questions[at], hops, found.values[at, slot])
    clear_profile(profile)


@inner
def _collect(neighbours: Neighbours, places: np.ndarray, likeness: np.ndarray) -> None:
    for other in range(len(places)):
        for place, question in enumerate(neighbours.nodes[other]):
            if places[question] >= 0:
                likeness[places[question], other] += neighbours.weights[other, place]


@inner
def _hops(profile: Profile, likeness: np.ndarray) -> Hops:
    readers = regression = words = words_answered = np.float32(0)
    for question in members(profile, READ):
        weight = profile.weights[READ, question]
        readers += weight * likeness[question, READERS]
        regression += weight * likeness[question, REGRESSION]
        words += weight * likeness[question, WORDS]
    for question in members(profile, ANSWERED):
        words_answered += profile.weights[ANSWERED, question] * likeness[question, WORDS]
    return Hops(readers, regression, words, words_answered)


@inner
def _guess(
    site: SiteArrays, question: int, likeness: np.ndarray, is_named: np.ndarray, values: np.ndarray
) -> None:
    """Spreads the question over all doctors. A topic has too many readers, so only its answerers count."""
    graph, fields = site.graph, site.fields
    for source in range(len(values)):
        values[source][:] = 0
    for other in range(len(likeness)):
        _to_readers(graph.events, other, likeness[other, READERS], values[BY_READERS])
        _to_readers(graph.events, other, likeness[other, WORDS], values[BY_WORDS])
        _to_answerers(graph.events, other, likeness[other, WORDS], values[BY_ANSWERS])
    for topic in row(graph.topics, question):
        for other in row(graph.topic_questions, topic.node):
            _to_answerers(graph.events, other.node, site.slow.rarity[topic.node], values[BY_TOPIC])
    if graph.askers[question] >= 0:
        for other in row(graph.own_questions, graph.askers[question]):
            _to_readers(graph.events, other.node, np.float32(1), values[BY_ASKER])
    for paper in row(graph.papers, question):
        for author in row(graph.paper_authors, paper.node):
            values[BY_PAPER, author.node] += author.value <= site.now

    for field in range(len(is_named)):
        is_named[field] = names_field(fields, field, row(site.words.terms, question))
    for doctor in range(values.shape[1]):
        values[BY_WORDING, doctor] = fields.wording[fields.groups[doctor, SPECIALTY], question]
        if is_named[fields.fields[doctor, SPECIALTY]] or is_named[fields.fields[doctor, SUBSPECIALTY]]:
            values[BY_NAME, doctor] = newcomers_share(graph.events.history.sizes[doctor])


@inner
def _to_readers(events: TimelineArrays, question: int, weight: float, values: np.ndarray) -> None:
    if weight:
        for reader in row(events.readers, question):
            values[reader.node] += weight / events.history.sizes[reader.node]


@inner
def _to_answerers(events: TimelineArrays, question: int, weight: float, values: np.ndarray) -> None:
    if weight:
        for response in row(events.responses, question):
            if response.kind == ANSWER:
                values[response.node] += weight / np.sqrt(events.history.sizes[response.node])


@inner
def _take_readers(
    graph: GraphArrays, question: int, is_free: np.ndarray, nodes: np.ndarray, is_open: np.ndarray
) -> None:
    """Leaves free only the doctors who may be asked and have not read it."""
    for topic in row(graph.topics, question):
        for muter in row(graph.muters, topic.node):
            is_free[muter.node] = False
    for response in row(graph.events.responses, question):
        is_free[response.node] &= not RULES_OUT_ANSWER[response.kind]
    slot = 0
    for reader in row(graph.events.readers, question)[::-1]:
        if is_free[reader.node] and slot < len(nodes):
            nodes[slot], is_open[slot, 1] = reader.node, True
            slot += 1
        is_free[reader.node] = False
