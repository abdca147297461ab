"""A doctor's candidate questions: what they have just read, the tops of the pages, and the mixture's best."""

import numpy as np

from ....compiled import compiled, inner
from ....state.ragged import Rows, row
from .mixture import (
    BY_ANSWERS,
    BY_ASKER,
    BY_NAME,
    BY_PAPER,
    BY_READERS,
    BY_REGRESSION,
    BY_TOPIC,
    BY_WORDING,
    BY_WORDS,
    Candidates,
    Guesses,
    Mixture,
    mix,
    take_best,
)
from .pair_features import Hops, describe_pair, newcomers_share
from .profile import (
    ANSWERED,
    ASKERS,
    NAMING,
    NOT_TO_ANSWER,
    NOT_TO_VIEW,
    OWN_PAPERS,
    READ,
    TOPICS_READ,
    VIEWED,
    Profile,
    clear_profile,
    load_profile,
    members,
)
from .site import SPECIALTY, Neighbours, SiteArrays, SlowArrays, add_scaled


@compiled
def find_questions(
    site: SiteArrays,
    profile: Profile,
    guesses: Guesses,
    mixture: Mixture,
    on_top: np.ndarray,
    sizes: tuple[int, int],
    doctors: np.ndarray,
    listable: np.ndarray,
    found: Candidates,
) -> None:
    """`sizes` are the places for what was just read, and for the pages' best by `on_top`.

    `listable` is a mask of questions for each doctor, or one for all.
    """
    seen, paged = sizes[0], sizes[0] + sizes[1]
    regressed = np.zeros(len(site.slow.regressed), np.float32)
    for at, doctor in enumerate(doctors):
        nodes, is_open, values = found.nodes[at], found.is_open[at], guesses.values
        load_profile(profile, site, doctor)
        _guess(site, profile, doctor, values, regressed)
        _free_unread(listable[at % len(listable)], profile, guesses.is_free)
        mix(mixture, guesses, newcomers_share(profile.sizes[READ]), found.rough[at])
        _take_just_read(listable[at % len(listable)], profile, nodes[:seen], is_open[:seen])
        take_best(on_top, guesses, nodes[seen:paged], is_open[seen:paged])
        take_best(found.rough[at], guesses, nodes[paged:], is_open[paged:])
        _describe(site, profile, doctor, values, nodes, found.values[at])
    clear_profile(profile)


@inner
def _guess(
    site: SiteArrays, profile: Profile, doctor: int, values: np.ndarray, regressed: np.ndarray
) -> None:
    """Spreads the profile over all questions."""
    graph = site.graph
    for source in range(len(values)):
        values[source][:] = 0
    _spread_to_neighbours(profile, READ, site.slow.together, values[BY_READERS])
    _spread_to_neighbours(profile, READ, site.words.alike, values[BY_WORDS])
    _spread_to_neighbours(profile, ANSWERED, site.words.alike, values[BY_ANSWERS])
    _regress(profile, site.slow, regressed, values[BY_REGRESSION])
    _spread(profile, ASKERS, graph.own_questions, values[BY_ASKER])
    _spread(profile, OWN_PAPERS, graph.paper_questions, values[BY_PAPER])
    for topic in members(profile, TOPICS_READ):
        weight = profile.weights[TOPICS_READ, topic] * site.slow.rarity[topic]
        for question in row(graph.topic_questions, topic):
            values[BY_TOPIC, question.node] += weight * site.topic_scales[question.node]
    add_scaled(values[BY_WORDING], site.fields.wording[site.fields.groups[doctor, SPECIALTY]], 1.0)
    for question in members(profile, NAMING):
        values[BY_NAME, question] = 1


@inner
def _spread(profile: Profile, part: int, rows: Rows, values: np.ndarray) -> None:
    for node in members(profile, part):
        for question in row(rows, node):
            values[question.node] += profile.weights[part, node]


@inner
def _spread_to_neighbours(profile: Profile, part: int, neighbours: Neighbours, values: np.ndarray) -> None:
    for question in members(profile, part):
        weight = profile.weights[part, question]
        nodes, weights = neighbours.nodes[question], neighbours.weights[question]
        for place in range(len(nodes)):
            values[nodes[place]] += weight * weights[place]


@inner
def _regress(profile: Profile, slow: SlowArrays, total: np.ndarray, values: np.ndarray) -> None:
    total[:] = 0
    for question in members(profile, READ):
        if slow.regression_rows[question] >= 0:
            add_scaled(
                total, slow.regression[slow.regression_rows[question]], profile.weights[READ, question]
            )
    for place, question in enumerate(slow.regressed):
        values[question] = total[place]


@inner
def _free_unread(visible: np.ndarray, profile: Profile, is_free: np.ndarray) -> None:
    for question in range(len(visible)):
        is_free[question] = visible[question]
    for question in members(profile, NOT_TO_VIEW):
        is_free[question] = False


@inner
def _take_just_read(visible: np.ndarray, profile: Profile, nodes: np.ndarray, is_open: np.ndarray) -> None:
    """They may be answered, but not viewed."""
    slot = 0
    for question in members(profile, VIEWED)[::-1]:
        if slot == len(nodes):
            break
        if visible[question] and not profile.weights[NOT_TO_ANSWER, question]:
            nodes[slot], is_open[slot, 1] = question, True
            slot += 1


@inner
def _describe(
    site: SiteArrays,
    profile: Profile,
    doctor: int,
    guessed: np.ndarray,
    nodes: np.ndarray,
    values: np.ndarray,
) -> None:
    for slot, question in enumerate(nodes):
        if question >= 0:
            guess = guessed[:, question]
            hops = Hops(guess[BY_READERS], guess[BY_REGRESSION], guess[BY_WORDS], guess[BY_ANSWERS])
            describe_pair(site, profile, doctor, question, hops, values[slot])
