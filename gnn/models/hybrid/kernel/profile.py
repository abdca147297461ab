"""One doctor's whole history, as weights on the questions, topics, askers and papers that it touches."""

from typing import NamedTuple, Self

import numpy as np

from ....compiled import inlined, inner
from ....data.rules import DONE
from ....state.events import flags
from ....state.ragged import Rows, row
from ....state.timelines import ANSWER, ASK, COMMENT, SAVE, VIEW
from .site import FieldArrays, SiteArrays, WordArrays, add_scaled, days_ago, normalise

# The parts of a profile. These are weights on questions,
READ, ANSWERED, VIEWED, COMMENTED, SAVED, NAMING, NOT_TO_VIEW, NOT_TO_ANSWER = range(8)
# and these on topics, doctors and papers.
TOPICS_READ, TOPICS_ANSWERED, ASKERS, PAPERS, OWN_PAPERS = range(8, PARTS := 13)

JUST_NOW_DAYS = 0.5
ANSWERS_FADE_IN = 8  # horizons
RULES_OUT_VIEW, RULES_OUT_ANSWER = flags(*DONE["view"]), flags(*DONE["answer"])


class Profile(NamedTuple):
    """It is loaded with one doctor after another. Each part lists its `nodes`, so that clearing is quick."""

    weights: np.ndarray  # parts x nodes
    nodes: np.ndarray
    sizes: np.ndarray
    taste: np.ndarray
    meaning: np.ndarray
    meaning_answered: np.ndarray

    @classmethod
    def empty(cls, site: SiteArrays) -> Self:
        graph = site.graph
        width = max(map(len, (graph.askers, graph.joined_at, site.slow.rarity, graph.paper_authors.sizes)))
        parts = np.zeros((PARTS, width), np.float32), np.zeros((PARTS, width), np.int32), np.zeros(PARTS, int)
        spaces = site.slow.taste, site.words.vectors, site.words.vectors
        return cls(*parts, *(np.zeros(space.shape[1], np.float32) for space in spaces))


@inlined
def members(profile: Profile, part: int) -> np.ndarray:
    return profile.nodes[part, : profile.sizes[part]]


@inner
def load_profile(profile: Profile, site: SiteArrays, doctor: int) -> None:
    load_history(profile, site, doctor)
    load_links(profile, site, doctor)
    load_directions(profile, site)
    _load_direction(profile, ANSWERED, site.words.vectors, profile.meaning_answered)
    _load_naming(profile, site.fields, site.words, doctor)


@inner
def load_history(profile: Profile, site: SiteArrays, doctor: int) -> None:
    """The first step, on which the other two build."""
    clear_profile(profile)
    _load_events(profile, row(site.graph.events.history, doctor), site.now, site.horizon_days)


@inner
def load_links(profile: Profile, site: SiteArrays, doctor: int) -> None:
    graph = site.graph
    for mute in row(graph.mutes, doctor):
        for muted in row(graph.topic_questions, mute.node):
            _add(profile, NOT_TO_VIEW, muted.node, 1.0)
            _add(profile, NOT_TO_ANSWER, muted.node, 1.0)
    for paper in row(graph.own_papers, doctor):
        if paper.value <= site.now:
            _add(profile, OWN_PAPERS, paper.node, 1.0)
    for question in members(profile, READ):
        weight = profile.weights[READ, question]
        if graph.askers[question] >= 0:
            _add(profile, ASKERS, graph.askers[question], weight)
        for paper in row(graph.papers, question):
            _add(profile, PAPERS, paper.node, weight)
    _load_topics(profile, READ, TOPICS_READ, graph.topics, site.slow.rarity, site.topic_scales)
    _load_topics(profile, ANSWERED, TOPICS_ANSWERED, graph.topics, site.slow.rarity, site.topic_scales)


@inner
def load_directions(profile: Profile, site: SiteArrays) -> None:
    _load_direction(profile, READ, site.slow.taste, profile.taste)
    _load_direction(profile, READ, site.words.vectors, profile.meaning)


@inner
def clear_profile(profile: Profile) -> None:
    for part in range(PARTS):
        for at in range(profile.sizes[part]):
            profile.weights[part, profile.nodes[part, at]] = 0
            profile.nodes[part, at] = 0
        profile.sizes[part] = 0
    profile.taste[:], profile.meaning[:], profile.meaning_answered[:] = 0, 0, 0


@inner
def names_field(fields: FieldArrays, field: int, terms: np.ndarray) -> bool:
    """Whether a question's terms hold one of the field's names."""
    for name in range(fields.field_starts[field], fields.field_starts[field + 1]):
        if _has_all(terms, _terms_of(fields, name)):
            return True
    return False


@inner
def _load_events(profile: Profile, history: np.ndarray, now: float, horizon_days: float) -> None:
    """Weights that halve and then fade slowly keep an old history in its order."""
    for event in history:
        question, days = event.node, days_ago(now, event.time)
        if event.kind in (VIEW, ASK) and not profile.weights[READ, question]:
            _add(profile, READ, question, 1.0)
        if event.kind == ANSWER:
            _add(profile, ANSWERED, question, 1 / (1 + days / (ANSWERS_FADE_IN * horizon_days)))
        for kind, part in (VIEW, VIEWED), (COMMENT, COMMENTED), (SAVE, SAVED):
            if event.kind == kind:
                _add(profile, part, question, 1 / (1 + days / JUST_NOW_DAYS))
        if RULES_OUT_VIEW[event.kind]:
            _add(profile, NOT_TO_VIEW, question, 1.0)
        if RULES_OUT_ANSWER[event.kind]:
            _add(profile, NOT_TO_ANSWER, question, 1.0)
    for part in READ, ANSWERED:
        total = 0.0
        for question in members(profile, part):
            total += profile.weights[part, question]
        _scale(profile, part, 1 / total)


@inner
def _load_topics(
    profile: Profile, source: int, part: int, topics: Rows, rarity: np.ndarray, scales: np.ndarray
) -> None:
    for question in members(profile, source):
        for topic in row(topics, question):
            _add(profile, part, topic.node, profile.weights[source, question] * scales[question])
    squares = 0.0
    for topic in members(profile, part):
        profile.weights[part, topic] *= rarity[topic]
        squares += profile.weights[part, topic] ** 2
    _scale(profile, part, 1 / np.sqrt(squares))


@inner
def _load_naming(profile: Profile, fields: FieldArrays, words: WordArrays, doctor: int) -> None:
    """The questions that have every term of one of the names of the doctor's fields."""
    for field in fields.fields[doctor]:
        for name in range(fields.field_starts[field], fields.field_starts[field + 1]):
            terms = _terms_of(fields, name)
            rarest = terms[0]
            for term in terms:
                if words.postings.sizes[term] < words.postings.sizes[rarest]:
                    rarest = term
            for question in row(words.postings, rarest):
                if len(terms) == 1 or _has_all(row(words.terms, question.node), terms):
                    _add(profile, NAMING, question.node, 1.0)


@inlined
def _terms_of(fields: FieldArrays, name: int) -> np.ndarray:
    return fields.name_terms[fields.name_starts[name] : fields.name_starts[name + 1]]


@inner
def _has_all(links: np.ndarray, wanted: np.ndarray) -> bool:
    found = 0
    for link in links:
        for node in wanted:
            found += link.node == node
    return found == len(wanted)


@inner
def _load_direction(profile: Profile, part: int, vectors: np.ndarray, direction: np.ndarray) -> None:
    for question in members(profile, part):
        add_scaled(direction, vectors[question], profile.weights[part, question])
    normalise(direction)


@inner
def _add(profile: Profile, part: int, node: int, weight: float) -> None:
    """The weight must be positive."""
    if not profile.weights[part, node]:
        profile.nodes[part, profile.sizes[part]] = node
        profile.sizes[part] += 1
    profile.weights[part, node] += weight


@inner
def _scale(profile: Profile, part: int, factor: float) -> None:
    for node in members(profile, part):
        profile.weights[part, node] *= factor
