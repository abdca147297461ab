"""All that the kernel reads. An array with a row for each node is as long as the state's capacity."""

from typing import NamedTuple

import numpy as np

from ....compiled import inner
from ....data.relations import DAY
from ....state.ragged import Rows, row
from ....state.state import GraphArrays

OLDEST_DAYS = 10_000  # what is undated counts as this old
COUNT_FLOOR = 0.02
SPECIALTY, SUBSPECIALTY = 0, 1
PEER_UNIT = 127  # the length of a doctor's vector in bytes
NEIGHBOURS = 128
MAX_PRODUCTS = 2e8  # bounds the cost of finding every question's neighbours


class Neighbours(NamedTuple):
    """Each question's most similar others, as a heap. An empty place has the weight 0."""

    nodes: np.ndarray
    weights: np.ndarray


class WordArrays(NamedTuple):
    terms: Rows  # each question's TF-IDF
    postings: Rows  # each term's questions
    vectors: np.ndarray  # each question's meaning, of length 1 or 0
    alike: Neighbours


class SlowArrays(NamedTuple):
    """What everyone's reading says. It is computed in bulk, and does not follow events."""

    together: Neighbours  # by shared readers
    regression: np.ndarray  # EASE's weights, among the `regressed` questions
    regressed: np.ndarray
    regression_rows: np.ndarray  # each question's place among those, or -1
    taste: np.ndarray  # each question's readers, as a vector of length 1 or 0
    peer_tastes: np.ndarray  # each doctor's mean of that, and of meaning, in bytes
    peer_meanings: np.ndarray
    lift: np.ndarray  # groups x questions: how far a question's readers lean towards a specialty
    rarity: np.ndarray  # of each topic
    usual_age: float  # of a question when it is read, and its fame, as logarithms
    usual_fame: float


class FieldArrays(NamedTuple):
    """A field is a specialty or a subspecialty. "Obstetrics and Gynecology" is one, with two names."""

    groups: np.ndarray  # doctors x 2: their fields' rows of `lift` and `wording`, or 0
    wording: np.ndarray  # groups x questions: how far a question's words lean towards the group
    fields: np.ndarray  # doctors x 2
    field_starts: np.ndarray  # where each field's names start
    name_starts: np.ndarray  # where each name's terms start
    name_terms: np.ndarray


class SiteArrays(NamedTuple):
    graph: GraphArrays
    words: WordArrays
    slow: SlowArrays
    fields: FieldArrays
    topic_scales: np.ndarray  # for each question, what brings its topics' rarities to length 1
    now: float
    horizon_days: float


@inner
def days_ago(now: float, time: float) -> float:
    return min(max((now - time) / DAY, 0.0), OLDEST_DAYS)


@inner
def log_count(count: float) -> float:
    return np.log(np.float32(count + COUNT_FLOOR))


@inner
def log_days(days: float) -> float:
    return np.log(np.float32(days + 0.05))


@inner
def log_age(read_at: float, created_at: float) -> float:
    return log_days(min(abs(read_at - created_at) / DAY, OLDEST_DAYS))


@inner
def events_before(events: np.ndarray, time: float) -> int:
    """How many of some events in order."""
    low, high = 0, len(events)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if events[middle].time < time else (low, middle)
    return low


@inner
def late_views(graph: GraphArrays, question: int) -> int:
    """After its first week. A question that draws them is one that people search for, or link to."""
    readers = row(graph.events.readers, question)
    return len(readers) - events_before(readers, graph.created_at[question] + 7 * DAY)


@inner
def dot(first: np.ndarray, second: np.ndarray) -> np.float32:
    total = np.float32(0)
    for at in range(len(first)):
        total += first[at] * np.float32(second[at])
    return total


@inner
def add_scaled(total: np.ndarray, vector: np.ndarray, scale: float) -> None:
    factor = np.float32(scale)
    for at in range(len(vector)):
        total[at] += factor * vector[at]


@inner
def normalise(vector: np.ndarray) -> None:
    scale = np.float32(1 / max(np.sqrt(dot(vector, vector)), 1e-12))
    for at in range(len(vector)):
        vector[at] *= scale
