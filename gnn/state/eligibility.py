"""The rules of who may be shown what, on the state as it stands."""

from copy import copy
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
import scipy.sparse as sp

from ..algebra.rows import chunks
from ..data.anonymity import Anonymity, are_outside
from ..data.relations import ABOUT, MUTED, TASKS, Task
from ..data.rules import DONE
from .events import flags
from .state import State

RULES_OUT = {task: flags(*DONE[task]) for task in TASKS}


class Eligibility:
    """`questions` says, by task, which are open. It holds until the state's nodes next change.

    With `anonymity`, an anonymous question is kept from its author, whom the graph does not know. It is also
    kept from the author's whole cohort: among experts, and in lists unless they are `private`.
    An event that is dated in the future rules its pair out at once. A replay goes without those `pending`.
    """

    def __init__(
        self,
        state: State,
        anonymity: Anonymity | None = None,
        private: bool = False,
        with_pending: bool = True,
    ) -> None:
        self._state, self._anonymity, self._is_private = state, anonymity, private
        self._with_pending, self._placements = with_pending, state.placements
        doctors, questions = slice(state.doctors.count), slice(state.questions.count)
        self.questions: dict[Task, np.ndarray] = {t: state.placements.open[t][questions] for t in TASKS}
        self.closed, self.served = state.placements.closed[questions], state.served[doctors]
        self.routable = self.served & state.doctors["routable"][doctors]
        self._apart = self._pairs(anonymity.authors) if anonymity else np.empty((2, 0), np.int64)

    def without(self, pairs: pd.DataFrame) -> Self:
        """A copy that also keeps these pairs of `doctor_id` and `question_id` apart."""
        narrower = copy(self)
        narrower._apart = np.hstack([self._apart, self._pairs(pairs)])
        return narrower

    def asking(self, doctors: np.ndarray) -> Self:
        """A copy that lets only the doctors of a mask be asked."""
        narrower = copy(self)
        narrower.routable = self.routable & doctors[: len(self.routable)]
        return narrower

    def for_doctors(self, task: Task, doctors: np.ndarray) -> np.ndarray:
        """These doctors x all questions: which pairs a list may hold, if the doctor is served."""
        state = self._state
        allowed = self._placements.shown_to(task, doctors)[:, : len(self.questions[task])]
        owners, events = state.timelines.history.gather(doctors)
        is_done = RULES_OUT[task][events["kind"]]
        allowed[owners[is_done], events["node"][is_done]] = False

        apart_doctors, apart_questions = self._kept_apart(task)
        rows, pairs = np.nonzero(doctors[:, None] == apart_doctors)
        allowed[rows, apart_questions[pairs]] = False

        owners, mutes = state.links[MUTED].forward.gather(doctors)
        rows, muted = state.links[ABOUT].backward.gather(mutes["node"])
        allowed[owners[rows], muted["node"]] = False

        if self._anonymity and not self._is_private:
            anonymous, authors, counts = self._authors_cohorts
            cohorts = self._anonymity.cohorts_of(state.doctors.ids[doctors])
            allowed[:, anonymous] &= are_outside(cohorts[:, None], authors, counts)
        return allowed

    def for_questions(self, questions: np.ndarray) -> np.ndarray:
        """These questions x all doctors: who may be asked to answer."""
        state = self._state
        allowed = np.zeros((len(questions), state.doctors.count), bool)  # another thread may have added some
        allowed[:, : len(self.routable)] = self.routable
        owners, events = state.timelines.responses.gather(questions)
        is_done = RULES_OUT["answer"][events["kind"]]
        allowed[owners[is_done], events["node"][is_done]] = False

        apart_doctors, apart_questions = self._kept_apart("answer")
        rows, pairs = np.nonzero(questions[:, None] == apart_questions)
        allowed[rows, apart_doctors[pairs]] = False

        owners, topics = state.links[ABOUT].forward.gather(questions)
        rows, muters = state.links[MUTED].backward.gather(topics["node"])
        allowed[owners[rows], muters["node"]] = False

        allowed = allowed[:, : len(self.routable)]
        allowed &= self._placements.audiences(questions, len(self.routable))

        if self._anonymity:
            anonymous, authors, counts = self._authors_cohorts
            for row, at in np.argwhere(questions[:, None] == anonymous):
                cohorts = self._anonymity.cohorts_by_index(state.doctors.ids[: len(self.routable)])
                allowed[row] &= are_outside(cohorts, authors[at], counts[at])
        return allowed

    def allowed(self, task: Task, pairs: sp.csr_array) -> sp.csr_array:
        """Those of some doctor x question pairs that a list could hold."""
        pairs = sp.csr_array(pairs, dtype=bool, copy=True)
        for doctors in chunks(np.flatnonzero(np.diff(pairs.indptr)), len(self.questions[task])):
            entries = slice(pairs.indptr[doctors[0]], pairs.indptr[doctors[-1] + 1])
            rows = np.repeat(np.arange(len(doctors)), pairs.indptr[doctors + 1] - pairs.indptr[doctors])
            is_allowed = self.for_doctors(task, doctors)[rows, pairs.indices[entries]]
            pairs.data[entries] *= is_allowed & self.served[doctors[rows]]
        pairs.eliminate_zeros()
        return pairs

    def _kept_apart(self, task: Task) -> np.ndarray:
        """Doctors over their questions."""
        if not self._with_pending:
            return self._apart
        pending = self._state.timelines.pending
        is_done = RULES_OUT[task][pending.kinds]
        return np.hstack([self._apart, [pending.doctors[is_done], pending.questions[is_done]]])

    def _pairs(self, pairs: pd.DataFrame) -> np.ndarray:
        doctors = self._state.doctors.rows(pairs["doctor_id"].tolist())
        questions = self._state.questions.rows(pairs["question_id"].tolist())
        return np.stack([doctors, questions])[:, (doctors >= 0) & (questions >= 0)]

    @cached_property
    def _authors_cohorts(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The anonymous questions, the cohort from which each is kept, and how many cohorts it has."""
        anonymity = self._anonymity
        assert anonymity
        rows = self._state.questions.rows(anonymity.cohorts.index.tolist())
        is_known = (rows >= 0) & (rows < len(self.questions["view"]))
        questions, cohorts = rows[is_known], anonymity.cohorts.to_numpy(np.uint8)[is_known]
        counts = np.full(len(questions), anonymity.cohort_count(), np.uint8)
        if (is_closed := self.closed[questions]).any():
            sizes = self._placements.group_sizes(questions[is_closed], self.served)
            counts[is_closed] = [anonymity.cohort_count(size) for size in sizes.tolist()]
        return questions, cohorts % counts, counts
