"""What joins a doctor to a question. Every head reads each twice: as a log, and as a share of the best."""

from typing import NamedTuple

import numpy as np

from ....compiled import compiled, inner
from ....state.ragged import Rows, row
from .naming import Feature, Values, features_of, named, write
from .profile import (
    ASKERS,
    COMMENTED,
    NAMING,
    OWN_PAPERS,
    PAPERS,
    READ,
    SAVED,
    TOPICS_ANSWERED,
    TOPICS_READ,
    VIEWED,
    Profile,
    members,
)
from .site import SPECIALTY, SUBSPECIALTY, SiteArrays, dot

PATH_UNIT, COSINE_UNIT = 0.002, 0.2  # a feature counts on a log scale from here up
LAST_READS = 8  # among which the one that is most like a candidate is sought
NEWCOMERS_FIELD, NEWCOMERS_READS = 0.5, 8  # a share of their attention, which so many reads cut to a quarter


class Hops(NamedTuple):
    """How like the question the doctor's history is, by each measure. Finding candidates gives these."""

    readers: np.float32
    regression: np.float32
    words: np.float32
    words_answered: np.float32


@inner
def path_features(site: SiteArrays, profile: Profile, question: int, hops: Hops) -> Values:
    """Weights of paths through the graph. Most are 0, and few are over 0.1."""
    graph, weights, rarity = site.graph, profile.weights, site.slow.rarity
    asker, topic_scale = graph.askers[question], site.topic_scales[question]
    topics_read = topics_answered = 0.0
    for topic in row(graph.topics, question):
        topics_read += weights[TOPICS_READ, topic.node] * rarity[topic.node] * topic_scale
        topics_answered += weights[TOPICS_ANSWERED, topic.node] * rarity[topic.node] * topic_scale
    names_field = weights[NAMING, question] > 0
    return (
        named("similar readers", hops.readers, "similar"),
        named("similar regression", hops.regression, "similar"),
        named("similar words", hops.words, "similar"),
        named("answered_similar words", hops.words_answered, "answered_similar"),
        named("topic read", topics_read, "topic"),
        named("topic answered", topics_answered, "topic"),
        named("asker", weights[ASKERS, asker] if asker >= 0 else 0.0, "asker"),
        named("cites_you", _sum_at(weights[OWN_PAPERS], graph.papers, question), "cites_you"),
        named("same_paper", _sum_at(weights[PAPERS], graph.papers, question), "same_paper"),
        named("specialty named", names_field * newcomers_share(profile.sizes[READ]), "specialty"),
        named("seen viewed", weights[VIEWED, question], "seen"),
        named("seen commented", weights[COMMENTED, question], "seen"),
        named("seen saved", weights[SAVED, question], "seen"),
    )


@inner
def cosine_features(site: SiteArrays, profile: Profile, doctor: int, question: int) -> Values:
    """Values between about -1 and 1."""
    broad, narrow = site.fields.groups[doctor, SPECIALTY], site.fields.groups[doctor, SUBSPECIALTY]
    lift, wording, meaning = site.slow.lift, site.fields.wording, site.words.vectors[question]
    read, answered = dot(profile.meaning, meaning), dot(profile.meaning_answered, meaning)
    nearest = np.float32(0)
    for other in members(profile, READ)[-LAST_READS:]:
        if other != question:
            nearest = max(nearest, dot(site.words.vectors[other], meaning))
    return (
        named("specialty specialty readers", lift[broad, question], "specialty"),
        named("specialty specialty words", wording[broad, question], "specialty"),
        named("specialty subspecialty readers", lift[narrow, question], "specialty"),
        named("specialty subspecialty words", wording[narrow, question], "specialty"),
        named("similar taste", dot(profile.taste, site.slow.taste[question]), "similar"),
        named("similar meaning", read, "similar"),
        named("similar meaning answered", answered, "similar"),
        # Squares, since a close match says far more than two loose ones.
        named("similar meaning squared", read * abs(read), "similar"),
        named("similar meaning answered squared", answered * abs(answered), "answered_similar"),
        named("similar meaning nearest", nearest**2, "similar"),
    )


PAIR_VALUES = features_of(path_features, cosine_features)
PAIR_FEATURES = [*PAIR_VALUES, *(Feature(f"{name} share", reason) for name, reason in PAIR_VALUES)]
PATHS = len(features_of(path_features))


@inner
def describe_pair(
    site: SiteArrays, profile: Profile, doctor: int, question: int, hops: Hops, values: np.ndarray
) -> None:
    at = write(values, 0, path_features(site, profile, question, hops))
    write(values, at, cosine_features(site, profile, doctor, question))


@compiled
def scale_pairs(values: np.ndarray, is_open: np.ndarray, features: np.ndarray) -> None:
    """From lists x candidates x `PAIR_VALUES` to the first columns of `features`."""
    lists, candidates, width = values.shape
    for at in range(lists):
        best = np.full(width, 1e-4, np.float32)
        for slot in range(candidates):
            for column in range(width if is_open[at, slot, 0] else 0):
                best[column] = max(best[column], values[at, slot, column])
        for slot in range(candidates):
            for column in range(width):
                value = values[at, slot, column]
                unit = np.float32(PATH_UNIT if column < PATHS else COSINE_UNIT)
                size = np.log(np.float32(1) + abs(value) / unit) if value else value
                features[at, slot, column] = np.copysign(size, value)
                features[at, slot, width + column] = min(max(value / best[column], -1), 2)


@inner
def newcomers_share(reads: int) -> float:
    """Of a doctor's attention, for the questions that name their field. Their own reading takes over."""
    return NEWCOMERS_FIELD / (1 + reads / NEWCOMERS_READS) ** 2


@inner
def _sum_at(weights: np.ndarray, rows: Rows, node: int) -> float:
    total = 0.0
    for link in row(rows, node):
        total += weights[link.node]
    return float(total)
