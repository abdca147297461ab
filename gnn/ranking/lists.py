"""The one way from a scorer's scores to lists and experts: rules, order, probabilities and reasons."""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Protocol, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp

from ..algebra.rows import chunks
from ..data.anonymity import Anonymity
from ..data.assignment import Team
from ..data.lists import EXPERT_COLUMNS, LIST_COLUMNS, Lists
from ..data.relations import ABOUT, ANSWERED, CITES, DAY, WROTE, Task
from ..data.snapshot import Snapshot
from ..models.base import Reasons, Scorer
from ..state.eligibility import Eligibility
from ..state.state import State
from . import variety
from .calibration import at_visit, liveliness
from .interests import Interests, OwnWords, Reason, Texts
from .quoting import Quoting, replaced
from .steering import Passes, Steer, Steering
from .top import Top, best, eligible_scores, top_doctors
from .trained import TrainedModel

SHORT_PAGE = 20


@dataclass(frozen=True)
class ListOptions:
    sizes: Mapping[Task, int] = field(default_factory=lambda: {"view": 20, "answer": 10})
    topic_share: float = 1.0
    visit: bool = False  # rank for a doctor who comes within the hour, and not for the whole horizon
    private: bool = False  # a list goes to its doctor alone, and is not stored
    passes: Passes | None = None
    own_words: OwnWords | None = None


class ListEntry(NamedTuple):
    """Of a page. Only one that is interleaved has a `team`."""

    id: str
    score: float
    reason: str
    reason_id: str | None
    team: Team | None = None


class ShownIds(Protocol):
    """Some questions' ids."""

    def __contains__(self, id: str, /) -> bool: ...
    def __len__(self) -> int: ...


class Page(NamedTuple):
    """The next `size` entries after those that were `shown`, wherever these now stand, on any of `topics`.

    `among` is a mask of the questions that it may hold, and `without` has indexes that it may not.
    """

    size: int
    shown: ShownIds = ()
    topics: Sequence[str] = ()
    among: np.ndarray | None = None
    without: Sequence[int] = ()


class Arranged(NamedTuple):
    """Lists in the order to show, with their own reasons by row and place."""

    top: Top
    reasons: dict[tuple[int, int], Reason]


class ListMaker:
    """Doctors and questions are given as the state's indexes; what comes out has ids.

    It holds until the state's nodes next change. `traffic` is the site's `expected_traffic`.
    """

    def __init__(
        self,
        trained: TrainedModel,
        state: State,
        scorer: Scorer,
        options: ListOptions,
        anonymity: Anonymity | None,
        traffic: float,
        interests: Interests,
    ) -> None:
        self.trained, self.state, self.scorer, self.options = trained, state, scorer, options
        self.rules = Eligibility(state, anonymity, options.private)
        self._steering = Steering(state, options.passes, interests, options.private)
        self._interests, self._traffic, self._quoting = interests, traffic, Quoting(state)

    @cached_property
    def snapshot(self) -> Snapshot:
        """With what routing reads."""
        return self.state.snapshot([ABOUT, CITES, WROTE, ANSWERED])

    def prepare(self) -> None:
        """Makes what is otherwise made at its first use, which no two threads may do."""
        self._interests.catch_up()
        self.top("view", np.arange(1))

    def lists(self, doctors: np.ndarray) -> Iterator[Lists]:
        """Both lists of each doctor who is not deactivated, a batch at a time, in the order given."""
        for rows in self.batches(doctors):
            both = self._both(rows, self._interests.texts_of(rows), self._is_known(rows))
            yield Lists(self.state.doctors.ids[rows].tolist(), both)

    def general_lists(self, doctor: int, k: int) -> pd.DataFrame:
        """The lists of a doctor without a history, with the model's own reasons, to be shown to anyone."""
        return self._both(np.array([doctor]), [], np.ones(1, bool), k)[LIST_COLUMNS[1:]]

    def pages(
        self, task: Task, doctors: np.ndarray, pages: Sequence[Page], general: np.ndarray
    ) -> list[list[ListEntry]]:
        """A page for each doctor. A `general` one keeps the model's reasons."""
        depth, ids = max(page.size + len(page.shown) for page in pages), self.state.questions.ids
        among = [self._among(page) for page in pages]
        steers = self._steering.of(doctors, self._interests.texts_of(doctors))[task]
        top, own = self._arranged(task, doctors, steers, depth, among)
        places = np.zeros((len(pages), max(page.size for page in pages)), int)
        sizes = []
        for row, page in enumerate(pages):
            left = np.flatnonzero(top.indexes[row] >= 0)
            if page.shown:
                left = left[[id not in page.shown for id in ids[top.indexes[row, left]]]]
            sizes.append(size := min(len(left), page.size))
            places[row, :size] = left[:size]
        listed = np.take_along_axis(top.indexes, places, 1)
        chances = np.take_along_axis(self._chances(task, doctors, top), places, 1)
        is_known = self._is_known(doctors) | general
        codes, named = self._reasons(task, doctors, listed, is_known)
        # Far down a list the model gives no reason, but that is not for want of history.
        codes[(codes == "fallback") & is_known[:, None]] = "predicted"
        found = []
        for row, size in enumerate(sizes):
            reasons = zip(places[row, :size].tolist(), codes[row], named[row], strict=False)
            reasons = (own.get((row, place), (code, id)) for place, code, id in reasons)
            entries = zip(ids[listed[row]], chances[row].tolist(), reasons, strict=False)
            found.append([ListEntry(id, chance, *reason) for id, chance, reason in entries])
        return found

    def without(self, pairs: pd.DataFrame) -> Self:
        """A copy that also keeps these pairs of `doctor_id` and `question_id` apart."""
        narrower = copy(self)
        narrower.rules = self.rules.without(pairs)
        return narrower

    def asking(self, doctors: np.ndarray) -> Self:
        """A copy whose experts are among the doctors of a mask."""
        narrower = copy(self)
        narrower.rules = self.rules.asking(doctors)
        return narrower

    def for_digests(self, pages: Sequence[Page]) -> Self:
        """A copy for these pages alone. Most of the usual candidates would be unanswered, or sent before."""
        masks, narrower = [self._among(page) for page in pages], copy(self)
        if max(page.size for page in pages) <= SHORT_PAGE and all(mask is not None for mask in masks):
            narrower.scorer = self.scorer.among(np.array(masks))
        return narrower

    def batches(self, doctors: np.ndarray) -> list[np.ndarray]:
        return chunks(doctors[self.rules.served[doctors]], self.state.questions.count)

    def top(self, task: Task, doctors: np.ndarray, k: int | None = None) -> Top:
        """Of one batch, by the model alone."""
        return self._arranged(task, doctors, [Steer()] * len(doctors), k or self.options.sizes[task]).top

    def experts(self, questions: np.ndarray, k: int, among: sp.csr_array | None = None) -> pd.DataFrame:
        """The likeliest answerers of each question, whatever their load. `among` is questions x doctors."""
        state, head, frames = self.state, self._head("answer"), []
        for rows in chunks(questions, state.doctors.count):
            top = top_doctors(self.scorer, self.rules, rows, k, head, among)
            reasons = self.scorer.explain_experts(head, rows, top.indexes.clip(0))
            reasons = self._quoting.of_experts(reasons, top.indexes.clip(0))
            reasons = replaced(reasons, ~self._is_known(top.indexes) | (head != "answer"), "fallback")
            chances = self.trained.calibration.chances("experts", top, self._liveliness("question", rows))
            owners, listed = state.questions.ids[rows][:, None], state.doctors.ids[top.indexes]
            frames.append(_columns(top, chances, reasons, question_id=owners, doctor_id=listed))
        return _frame(frames, EXPERT_COLUMNS)

    def _among(self, page: Page) -> np.ndarray | None:
        if not (page.topics or page.without):
            return page.among
        among = np.ones(self.state.questions.count, bool) if page.among is None else page.among.copy()
        among[list(page.without)] = False
        return among & self._steering.about(page.topics) if page.topics else among

    def _both(
        self, doctors: np.ndarray, texts: Texts, known: np.ndarray, k: int | None = None
    ) -> pd.DataFrame:
        steers = self._steering.of(doctors, texts)
        owners, frames = self.state.doctors.ids[doctors][:, None], []
        for task, size in self.options.sizes.items():
            top, own = self._arranged(task, doctors, steers[task], k or size)
            reasons = self._reasons(task, doctors, top.indexes, known)
            for place, (code, id) in own.items():
                reasons.codes[place], reasons.ids[place] = code, id
            chances, listed = self._chances(task, doctors, top), self.state.questions.ids[top.indexes]
            tasks = np.array(task, object)
            frames.append(_columns(top, chances, reasons, doctor_id=owners, question_id=listed, task=tasks))
        return _frame(frames, LIST_COLUMNS)

    def _arranged(
        self,
        task: Task,
        doctors: np.ndarray,
        steers: list[Steer],
        k: int,
        among: Sequence[np.ndarray | None] = (),
    ) -> Arranged:
        scores, allowed = eligible_scores(self.scorer, self.rules, task, doctors, self._head(task))
        for row, mask in enumerate(among):
            if mask is not None:
                allowed[row] &= mask
        share = self.options.topic_share
        sinking = max(len(steer.passes) for steer in steers)
        top = best(scores, allowed, (k * variety.DEPTH if share < 1 else k) + sinking)
        for row in (row for row, steer in enumerate(steers) if steer.passes):
            order = steers[row].sunk(top.indexes[row])
            top.indexes[row], top.scores[row] = top.indexes[row, order], top.scores[row, order]
        top, own = variety.vary(top, self._topics, k, share) if share < 1 else top.first(k), {}
        for row in (row for row, steer in enumerate(steers) if steer.pins or steer.followed):
            entries = steers[row].arranged(top.indexes[row], np.where(allowed[row], scores[row], -np.inf))
            top.indexes[row, : len(entries)] = list(entries)
            top.scores[row, : len(entries)] = scores[row, list(entries)]
            own |= {(row, place): reason for place, reason in enumerate(entries.values()) if reason}
        return Arranged(top, own)

    def _reasons(self, task: Task, doctors: np.ndarray, lists: np.ndarray, known: np.ndarray) -> Reasons:
        head = self._head(task)
        reasons = self._quoting.of_lists(self.scorer.explain(head, doctors, lists.clip(0)))
        lacks_history = ~known[:, None] & (reasons.codes != "specialty")
        return replaced(reasons, lacks_history | (head != task), "fallback")

    def _chances(self, task: Task, doctors: np.ndarray, top: Top) -> np.ndarray:
        lively = self._liveliness("doctor", doctors)
        return self.trained.calibration.chances(self._kind(task), top, lively, self._traffic)

    def _liveliness(self, kind: str, rows: np.ndarray) -> np.ndarray:
        return liveliness(self.state, kind, rows, self.trained.horizon_days * DAY)

    def _kind(self, task: Task) -> str:
        """Only a model with another scorer for the visit has curves for it."""
        has_curve = self.options.visit and at_visit(task) in self.trained.calibration.curves
        return at_visit(task) if has_curve else task

    def _head(self, task: Task) -> Task:
        """Until a site has answers to learn from, what a doctor would read stands in for them."""
        return task if task in self.trained.tasks else "view"

    def _is_known(self, doctors: np.ndarray) -> np.ndarray:
        events, papers = self.state.timelines.history, self.state.links[WROTE].forward
        return events.rows.sizes[doctors] + papers.rows.sizes[doctors] > 0

    @cached_property
    def _topics(self) -> sp.csr_array:
        shape = self.state.questions.count, self.state.nodes["topic"].count
        questions, topics = self.state.links[ABOUT].forward.gather(np.arange(shape[0]))
        return sp.csr_array((np.ones(len(questions), bool), (questions, topics["node"])), shape)


def _columns(top: Top, chances: np.ndarray, reasons: Reasons, **names: np.ndarray) -> dict[str, np.ndarray]:
    ranks, listed = np.arange(1, top.indexes.shape[1] + 1), top.indexes >= 0
    columns = names | {"rank": ranks, "score": chances, "reason": reasons.codes, "reason_id": reasons.ids}
    return {name: np.broadcast_to(column, listed.shape)[listed] for name, column in columns.items()}


def _frame(parts: Sequence[dict[str, np.ndarray]], names: list[str]) -> pd.DataFrame:
    """Texts stay plain objects: they go straight to the driver, and a missing id stays None."""
    columns = {name: np.concatenate([part[name] for part in parts]) for name in names if parts}
    return pd.DataFrame({name: pd.Series(x, dtype=x.dtype) for name, x in columns.items()}, columns=names)
