"""A trained model on today's snapshot: lists and experts, with chances and reasons."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
import scipy.sparse as sp

from ..algebra.rows import chunks
from ..data.eligibility import Eligibility
from ..data.lists import EXPERT_COLUMNS, LIST_COLUMNS, Lists
from ..data.relations import ABOUT, DAY, Task
from ..data.snapshot import Snapshot
from ..models.base import Context, Reasons, Scorer
from . import variety
from .calibration import at_visit, expected_traffic, liveliness
from .top import Top, batches, top_doctors, top_questions
from .trained import TrainedModel


@dataclass(frozen=True)
class ListOptions:
    sizes: Mapping[Task, int] = field(default_factory=lambda: {"view": 20, "answer": 10})
    topic_share: float = 1.0
    visit: bool = False  # rank for a doctor who comes within the hour, and not for the whole horizon


class Recommender:
    """Doctors and questions are given as indexes into the snapshot; what comes out has ids.

    A snapshot that is only a part of the site comes with a `scorer` and the `traffic` of the whole.
    """

    def __init__(
        self,
        trained: TrainedModel,
        snapshot: Snapshot,
        context: Context,
        options: ListOptions | None = None,
        barred: pd.DataFrame | None = None,
        scorer: Scorer | None = None,
        traffic: float | None = None,
    ) -> None:
        self.trained, self.snapshot, self.options = trained, snapshot, options or ListOptions()
        self.rules = Eligibility(snapshot, barred)
        scorer, self._given_traffic = scorer or trained.model.bind(snapshot, context), traffic
        self.scorer = scorer.for_visit() if self.options.visit else scorer

    def lists(self, doctors: np.ndarray) -> Iterator[Lists]:
        """Both lists of each doctor who is not deactivated, a batch at a time, in the order given."""
        for rows in self.batches(doctors):
            known = self._known_doctors[rows]
            frames = [self._task_rows(task, rows, self.top(task, rows), known) for task in self.options.sizes]
            yield Lists(self._doctor_ids[rows].tolist(), pd.concat(frames, ignore_index=True)[LIST_COLUMNS])

    def general_lists(self, doctor: int, k: int) -> pd.DataFrame:
        """The lists of a doctor without a history, with the model's own reasons, to be shown to anyone."""
        rows, known = np.array([doctor]), np.ones(1, bool)
        frames = [self._task_rows(task, rows, self.top(task, rows, k), known) for task in self.options.sizes]
        return pd.concat(frames, ignore_index=True)[LIST_COLUMNS[1:]]

    def batches(self, doctors: np.ndarray) -> list[np.ndarray]:
        return batches(self.scorer, self.rules, doctors[self.rules.served[doctors]])

    def top(self, task: Task, doctors: np.ndarray, k: int | None = None) -> Top:
        k, share = k or self.options.sizes[task], self.options.topic_share
        depth = k * variety.DEPTH if share < 1 else k
        top = top_questions(self.scorer, self.rules, task, doctors, depth, self._head(task))
        return variety.vary(top, self._topics, k, share) if share < 1 else top

    def experts(self, questions: np.ndarray, k: int, among: sp.csr_array | None = None) -> pd.DataFrame:
        """The likeliest answerers of each question, whatever their load. `among` is questions x doctors."""
        head, frames = self._head("answer"), []
        for rows in chunks(questions, len(self.snapshot.doctors)):
            top = top_doctors(self.scorer, self.rules, rows, k, head, among)
            reasons = self.scorer.explain_experts(head, rows, top.indexes.clip(0))
            chances = self.trained.calibration.chances("experts", top, self._lively_questions[rows])
            owners, listed = self._question_ids[rows], self._doctor_ids[top.indexes]
            fallback = ~self._known_doctors[top.indexes] | (head != "answer")
            frames.append(
                _rows(top, chances, reasons, fallback, question_id=owners[:, None], doctor_id=listed)
            )
        return pd.concat(frames, ignore_index=True)[EXPERT_COLUMNS] if frames else _no_experts()

    def _task_rows(self, task: Task, doctors: np.ndarray, top: Top, known: np.ndarray) -> pd.DataFrame:
        head = self._head(task)
        reasons = self.scorer.explain(head, doctors, top.indexes.clip(0))
        lively = self._lively_doctors[doctors]
        chances = self.trained.calibration.chances(self._kind(task), top, lively, self._traffic)
        owners, listed = self._doctor_ids[doctors], self._question_ids[top.indexes]
        fallback = (~known[:, None] & (reasons.codes != "specialty")) | (head != task)
        return _rows(
            top, chances, reasons, fallback, doctor_id=owners[:, None], question_id=listed, task=task
        )

    def _kind(self, task: Task) -> str:
        """Only a model with another scorer for the visit has curves for it."""
        has_curve = self.options.visit and at_visit(task) in self.trained.calibration.curves
        return at_visit(task) if has_curve else task

    def _head(self, task: Task) -> Task:
        """Until a site has answers to learn from, what a doctor would read stands in for them."""
        return task if task in self.trained.tasks else "view"

    @cached_property
    def _known_doctors(self) -> np.ndarray:
        return self.snapshot.linked("doctor")

    @cached_property
    def _doctor_ids(self) -> np.ndarray:
        return self.snapshot.doctors.index.to_numpy(object)

    @cached_property
    def _question_ids(self) -> np.ndarray:
        return self.snapshot.questions.index.to_numpy(object)

    @cached_property
    def _lively_doctors(self) -> np.ndarray:
        return liveliness(self.snapshot, "doctor", self.trained.horizon_days * DAY)

    @cached_property
    def _lively_questions(self) -> np.ndarray:
        return liveliness(self.snapshot, "question", self.trained.horizon_days * DAY)

    @cached_property
    def _traffic(self) -> float:
        if self._given_traffic is not None:
            return self._given_traffic
        return expected_traffic(self.snapshot, self.trained.horizon_days * DAY)

    @cached_property
    def _topics(self) -> sp.csr_array:
        return self.snapshot.matrix(ABOUT)


def _rows(
    top: Top, chances: np.ndarray, reasons: Reasons, fallback: np.ndarray, **names: np.ndarray | str
) -> pd.DataFrame:
    columns = names | {
        "rank": np.arange(1, top.indexes.shape[1] + 1),
        "score": chances,
        "reason": np.where(fallback, "fallback", reasons.codes),
        "reason_id": np.where(fallback, np.array(None), reasons.ids),
    }
    listed = top.indexes >= 0
    flat = {name: np.broadcast_to(column, listed.shape)[listed] for name, column in columns.items()}
    # Plain objects: they go straight to the driver, and a missing id stays None.
    return pd.DataFrame(
        {name: pd.Series(v, dtype=v.dtype if v.dtype.kind in "if" else object) for name, v in flat.items()}
    )


def _no_experts() -> pd.DataFrame:
    return pd.DataFrame(columns=EXPERT_COLUMNS)
