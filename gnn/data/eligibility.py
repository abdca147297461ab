"""The rules of who may be shown what, on one snapshot."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import scipy.sparse as sp

from .placements import Placements
from .relations import ABOUT, ACTIVITY, MUTED, TASKS, Relation, Task
from .rules import DEACTIVATED, DONE
from .snapshot import Snapshot, ends


class Eligibility:
    """`questions` and `done` are by task: which questions are open, and which pairs are ruled out.

    `barred` has the columns `doctor_id` and `question_id`: pairs to keep apart for a reason that the
    graph may not know, such as an anonymous question and its author. `up_to_now` leaves out activity
    that is dated after the snapshot's now.
    """

    def __init__(
        self, snapshot: Snapshot, barred: pd.DataFrame | None = None, up_to_now: bool = False
    ) -> None:
        self.questions: dict[Task, np.ndarray] = {task: is_open(snapshot, task) for task in TASKS}
        self.served = is_served(snapshot.doctors)
        self.routable = self.served & snapshot.doctors["routable"].to_numpy()
        pairs = {relation: _pairs(snapshot, relation, up_to_now) for relation in set().union(*DONE.values())}
        apart = sum(_hidden_pairs(snapshot), barred_pairs(snapshot, barred))
        self.done: dict[Task, sp.csr_array] = {
            task: sum((pairs[relation] for relation in DONE[task]), apart) for task in TASKS
        }

    def allowed(self, task: Task, pairs: sp.csr_array) -> sp.csr_array:
        """Those of some doctor x question pairs that a list could hold."""
        doctors, questions = sp.csr_array(pairs.astype(bool) > self.done[task]).nonzero()
        keep = self.served[doctors] & self.questions[task][questions]
        return _matrix(doctors[keep], questions[keep], pairs.shape)


def is_served(doctors: pd.DataFrame) -> np.ndarray:
    return (doctors["status"].str.lower() != DEACTIVATED).to_numpy()


def is_open(snapshot: Snapshot, task: Task) -> np.ndarray:
    """Which questions a list for the task may hold."""
    return Placements.of(snapshot.questions).open[task]


def _hidden_pairs(snapshot: Snapshot) -> Iterator[sp.csr_array]:
    """By a muted topic, or by a block for a specialty."""
    if len(snapshot.edges.get(MUTED, ())):
        yield sp.csr_array(snapshot.matrix(MUTED) @ snapshot.matrix(ABOUT).T > 0)
    if blocked := Placements.of(snapshot.questions).blocked:
        specialties = snapshot.doctors["specialty"].str.lower()
        for specialty, questions in blocked.items():
            doctors = np.flatnonzero(specialties == specialty)
            pairs = np.repeat(doctors, len(questions)), np.tile(questions, len(doctors))
            yield _matrix(*pairs, (len(snapshot.doctors), len(snapshot.questions)))


def _pairs(snapshot: Snapshot, relation: Relation, up_to_now: bool) -> sp.csr_array:
    edges = snapshot.evidence(relation) if up_to_now and relation in ACTIVITY else snapshot.edges[relation]
    return _matrix(*ends(edges), (len(snapshot.doctors), len(snapshot.questions)))


def barred_pairs(snapshot: Snapshot, barred: pd.DataFrame | None) -> sp.csr_array:
    if barred is None:
        return sp.csr_array((len(snapshot.doctors), len(snapshot.questions)), dtype=bool)
    doctors = snapshot.doctors.index.get_indexer(pd.Index(barred["doctor_id"]))
    questions = snapshot.questions.index.get_indexer(pd.Index(barred["question_id"]))
    known = (doctors >= 0) & (questions >= 0)
    return _matrix(doctors[known], questions[known], (len(snapshot.doctors), len(snapshot.questions)))


def _matrix(doctors: np.ndarray, questions: np.ndarray, shape: tuple[int, int] | None) -> sp.csr_array:
    return sp.csr_array((np.ones(len(doctors), dtype=bool), (doctors, questions)), shape=shape)
