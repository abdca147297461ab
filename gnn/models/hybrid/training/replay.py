"""History, replayed through one state. At each cut it gives lists for the horizon and for experts, and
between cuts lists for the visit. Each is made by the code that serves, from what was known at its moment.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.sparse as sp

from ....algebra.rows import chunks
from ....data.relations import HOUR, TASKS, VIEWED
from ....data.snapshot import Snapshot, ends
from ....errors import TooYoung
from ....splits import as_open, window_seconds
from ....state.eligibility import Eligibility
from ....state.events import Events
from ....state.state import State
from ....training import cluster
from ...base import Context
from ..config import HybridConfig
from ..evidence.evidence import Evidence
from ..evidence.reader import TextReader
from ..evidence.slow_state import SlowState
from ..evidence.words import Words
from ..heads import ExpertsHead, Head, HorizonHead, VisitHead
from .examples import Example, make_examples
from .mixture import fit_weights

MIN_CUTS, FEWEST_CUTS = 4, 2  # on a site with many lists, and on one whose slow state is costly
OVERLAPPING_CUTS = 32  # more would only repeat the same events
EDGE_BUDGET = 1.5e7  # views, summed over all cuts
MAX_CELLS = 5e7  # anchors x other nodes, for one head at one cut
MIXTURE_LISTS = 200  # of each cut: the mixture has few weights
LEAST_NEW = 0.2  # of a cut's window, beyond an earlier fit's last one: less is not worth a replay
KEPT_CANDIDATES, KEPT_AT_VISIT = 96, 48
# How often lists are written, in seconds, and for what share of events. A live list is never old.
PERIODS = {1: 0.5, HOUR / 4: 0.2, HOUR: 0.3}


@dataclass(frozen=True, eq=False)
class Cut:
    """`examples` are by head, newest first. `likelihoods` are by the type of the candidates."""

    moment: float
    examples: dict[str, list[Example]]
    likelihoods: dict[str, pd.DataFrame]


def make_cuts(
    snapshot: Snapshot, reader: TextReader, config: HybridConfig, context: Context, known: tuple[Cut, ...]
) -> tuple[Cut, ...]:
    """Newest first. The `known` ones of an earlier fit still hold; processes share the making of the rest."""
    window = window_seconds(snapshot, context.horizon_days)
    moments = _plan(snapshot, window, config)
    later = [moment for moment in moments if not known or moment > known[0].moment + window * LEAST_NEW]
    own = list(zip(later, [np.inf, *later], strict=False))[cluster.rank() :: cluster.size()]
    made = []
    if own:
        replay = Replay(snapshot, reader, config.candidates, context)
        quota = config.lists // max(len(moments), MIN_CUTS)
        for moment, next_cut in context.progress(own[::-1], "Replaying history"):
            made.append(replay.cut(moment, window, next_cut, quota))
    cuts = [cut for some in cluster.gathered(made) for cut in some if any(cut.examples.values())]
    if not any(cut.examples[HorizonHead.name] for cut in (*cuts, *known)):
        raise TooYoung("no doctor has yet come back to an existing question")
    return (*sorted(cuts, key=lambda cut: -cut.moment), *known)


def _plan(snapshot: Snapshot, window: float, config: HybridConfig) -> np.ndarray:
    """Moments, newest first: as many as fill the budget of lists. They overlap on a short history."""
    views = snapshot.evidence(VIEWED)
    doctors, questions = ends(views)
    times, created = views["first_at"].to_numpy(), snapshot.questions["created_at"].to_numpy()
    last = snapshot.now - window
    lists = len(np.unique(doctors[(times > last) & (created[questions] <= last)]))
    wanted = max(min(config.lists / max(lists, 1), config.cuts), MIN_CUTS)
    count = round(min(wanted, max(EDGE_BUDGET / len(times), FEWEST_CUTS)))
    span = last - np.quantile(times[np.isfinite(times)], 0.15)
    stride = np.clip(
        span / min(count, OVERLAPPING_CUTS), window / 8, window * 1.1
    )  # not a whole number of weeks
    return last - stride * np.arange(min(max(span // stride, MIN_CUTS), count))


class Replay:
    """It cannot go back."""

    def __init__(self, snapshot: Snapshot, reader: TextReader, candidates: int, context: Context) -> None:
        self.state, self._candidates, self._context = State(as_open(snapshot), -1), candidates, context
        self._events = self.state.timelines.pending.between(-1, snapshot.now)
        self._appear_at = {"question": self.state.questions["created_at"].copy()}
        self._appear_at["doctor"] = self.state.doctors["joined_at"].copy()
        np.minimum.at(self._appear_at["doctor"], self._events.doctors, self._events.times)
        self._appear_at["doctor"][self.state.doctors.count :] = np.inf
        self.move_to(0)
        self.words = Words(self.state, reader)

    def move_to(self, moment: float, questions_until: float = 0) -> None:
        self.state.advance(moment)
        self.state.set_present("doctor", self._appear_at["doctor"] <= moment)
        self.state.set_present("question", self._appear_at["question"] <= max(moment, questions_until))

    def cut(self, moment: float, window: float, next_cut: float, quota: int) -> Cut:
        """With up to `quota` lists for a head. The visits from `next_cut` on are left to that cut."""
        random = np.random.default_rng([self._context.seed, int(abs(moment))])
        coming = self._events.between(moment, moment + window)
        self.move_to(moment)
        slow = SlowState(self.state, self.words.arrays.vectors, self.state.now, self._context)
        evidence = Evidence(self.state, self.words, slow, self._context.horizon_days)

        horizon, of_questions = self._lists(HorizonHead, evidence, self._truth(coming), quota, random)
        # Experts are also sought for the questions of the window, as they were posted.
        self.move_to(moment, questions_until=moment + window)
        truth = [pairs.T.tocsr() for pairs in self._truth(coming)]
        experts, of_doctors = self._lists(ExpertsHead, evidence, truth, quota // 2, random)

        head = VisitHead(evidence, self._candidates, fit_weights(of_questions))
        visits = self._visits(head, coming, moment, min(moment + window, next_cut), quota, random)
        examples = {HorizonHead.name: horizon, ExpertsHead.name: experts, VisitHead.name: visits[::-1]}
        return Cut(moment, examples, {"question": of_questions, "doctor": of_doctors})

    def _truth(self, coming: Events) -> list[sp.csr_array]:
        """Doctors x questions for each task: the events that a list could hold now."""
        state, rules = self.state, Eligibility(self.state, with_pending=False)
        coming = coming.take(
            state.doctors.present[coming.doctors] & state.questions.present[coming.questions]
        )
        shape, truth = (state.doctors.count, state.questions.count), []
        for task, relation in TASKS.items():
            pairs = coming.only(relation)[:2]
            truth.append(rules.allowed(task, sp.csr_array((np.ones(len(pairs[0]), bool), pairs), shape)))
        return truth

    def _lists(
        self,
        kind: type[Head],
        evidence: Evidence,
        truth: list[sp.csr_array],
        quota: int,
        random: np.random.Generator,
    ) -> tuple[list[Example], pd.DataFrame]:
        """Experts are sought for answers, or for views, and half as often, if there are none."""
        sought, width = truth, self.state.nodes[kind.other].count
        if kind is ExpertsHead:
            quota, sought = (quota, truth[1:]) if truth[1].nnz else (quota // 2, truth)
        anchors = _anchors(sought, min(quota, int(MAX_CELLS / width)), random)
        sample = [anchor for anchor in random.permutation(anchors) if len(_row(sought[0], anchor))]
        likelihoods = kind(evidence, self._candidates, {}).likelihoods(
            {anchor: _row(sought[0], anchor) for anchor in sample[:MIXTURE_LISTS]}
        )
        head, examples = kind(evidence, self._candidates, fit_weights(likelihoods)), list[Example]()
        for rows in chunks(anchors, width):
            wanted = [[_row(pairs, anchor) for pairs in truth] for anchor in rows]
            examples += make_examples(head, rows, wanted, KEPT_CANDIDATES, random)
        return examples, likelihoods

    def _visits(
        self, head: Head, coming: Events, start: float, until: float, quota: int, random: np.random.Generator
    ) -> list[Example]:
        """An event's list is the last one written before it. Events that would share one give just one."""
        events = coming.only(*TASKS.values())
        periods = random.choice([*PERIODS], len(events.times), p=[*PERIODS.values()])
        moments = events.times - 1 - (events.times - 1 - random.integers(int(HOUR))) % periods
        is_usable = (events.times <= until) & (moments >= start)
        is_usable &= self._appear_at["question"][events.questions] <= moments
        visits = pd.DataFrame({"doctor": events.doctors, "moment": moments, "time": events.times})[is_usable]
        visits = visits.drop_duplicates(["doctor", "time"]).drop_duplicates(["doctor", "moment"])
        visits = visits.iloc[random.permutation(len(visits))[:quota]].sort_values("moment", kind="stable")

        by_task, examples = [events.only(relation) for relation in TASKS.values()], list[Example]()
        moments, firsts = np.unique(visits["moment"], return_index=True)
        for moment, doctors in zip(moments, np.split(visits["doctor"].to_numpy(), firsts[1:]), strict=False):
            self.move_to(moment)
            hours = [each.between(moment, moment + HOUR) for each in by_task]
            wanted = [[hour.questions[hour.doctors == doctor] for hour in hours] for doctor in doctors]
            examples += make_examples(head, doctors, wanted, KEPT_AT_VISIT, random)
        return examples


def _anchors(wanted: Sequence[sp.csr_array], limit: int, random: np.random.Generator) -> np.ndarray:
    """Nodes with an event to find. Answers are rare, so up to half the places go to those who answered."""
    acted = [random.permutation(np.flatnonzero(truth.sum(1))) for truth in wanted]
    return np.sort(pd.unique(np.concatenate([acted[-1][: limit // 2], *acted]))[:limit])


def _row(pairs: sp.csr_array, anchor: int) -> np.ndarray:
    return pairs.indices[pairs.indptr[anchor] : pairs.indptr[anchor + 1]]
