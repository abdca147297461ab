"""Who may be shown what."""

import numpy as np
import pandas as pd
import scipy.sparse as sp

from .relations import ANSWERED, ASKED, DISMISSED, VIEWED, Relation, Task
from .snapshot import Snapshot, ends


class Eligibility:
    """The contract's rules on one snapshot.

    `barred` has the columns `doctor_id` and `question_id`: pairs to keep apart for a reason that the
    graph may not know, such as an anonymous question and its author.
    """

    def __init__(self, snapshot: Snapshot, barred: pd.DataFrame | None = None) -> None:
        status = snapshot.questions["status"]
        self.questions: dict[Task, np.ndarray] = {
            "view": status.isin(["published", "closed"]).to_numpy(),
            "answer": (status == "published").to_numpy(),
        }
        self.served = (snapshot.doctors["status"].str.lower() != "deactivated").to_numpy()
        self.routable = self.served & snapshot.doctors["routable"].to_numpy()
        never = _pairs(snapshot, ANSWERED) + _pairs(snapshot, ASKED) + _pairs(snapshot, DISMISSED)
        if barred is not None:
            never = never + _barred_pairs(snapshot, barred)
        self.done: dict[Task, sp.csr_array] = {"view": never + _pairs(snapshot, VIEWED), "answer": never}

    def allowed(self, task: Task, pairs: sp.csr_array) -> sp.csr_array:
        """Those of some doctor x question pairs that a list could hold."""
        doctors, questions = sp.csr_array(pairs.astype(bool) > self.done[task]).nonzero()
        keep = self.served[doctors] & self.questions[task][questions]
        return _matrix(doctors[keep], questions[keep], pairs.shape)


def _pairs(snapshot: Snapshot, relation: Relation) -> sp.csr_array:
    return _matrix(*ends(snapshot.edges[relation]), (len(snapshot.doctors), len(snapshot.questions)))


def _barred_pairs(snapshot: Snapshot, barred: pd.DataFrame) -> sp.csr_array:
    doctors = snapshot.doctors.index.get_indexer(pd.Index(barred["doctor_id"]))
    questions = snapshot.questions.index.get_indexer(pd.Index(barred["question_id"]))
    known = (doctors >= 0) & (questions >= 0)
    return _matrix(doctors[known], questions[known], (len(snapshot.doctors), len(snapshot.questions)))


def _matrix(doctors: np.ndarray, questions: np.ndarray, shape: tuple[int, int] | None) -> sp.csr_array:
    return sp.csr_array((np.ones(len(doctors), dtype=bool), (doctors, questions)), shape=shape)
