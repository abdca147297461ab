"""The one interface of every model and baseline, a user's own included."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import torch
from pydantic import BaseModel, ConfigDict
from torch import Tensor

from ...text.encoder import Encoder
from ..data.progress import Progress, silent
from ..data.relations import DAY, Task
from ..data.snapshot import Snapshot


class ModelConfig(BaseModel):
    """A model's settings. Subclass it, with a default for each field."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)
    retired: ClassVar[tuple[str, ...]] = ()  # settings that only stored models still have


@dataclass(frozen=True)
class Context:
    """What a run gives a model besides data. `cache` is a folder that outlives the run."""

    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    seed: int = 0
    horizon_days: float = 7
    progress: Progress = silent
    cache: Path | None = None
    find_encoder: Callable[[], Encoder | None] | None = None  # not every model needs it loaded

    @property
    def horizon(self) -> float:
        return self.horizon_days * DAY


class Reasons(NamedTuple):
    """For each pair a short code, and the id of the question, publication or topic behind it, or None."""

    codes: np.ndarray
    ids: np.ndarray

    @classmethod
    def all(cls, code: str, shape: tuple[int, ...]) -> Self:
        return cls(np.full(shape, code, dtype=object), np.full(shape, None, dtype=object))


class Scorer(ABC):
    """A model bound to a snapshot. Doctors and questions are arrays of indexes into that snapshot."""

    is_thread_safe: ClassVar[bool] = False  # whether several threads may `score` and `explain` at once

    @abstractmethod
    def score(self, task: Task, doctors: np.ndarray, questions: np.ndarray) -> Tensor:
        """Finite floats, doctors x questions, higher for likelier. Eligibility is not the scorer's job."""

    def score_experts(self, task: Task, questions: np.ndarray, doctors: np.ndarray) -> Tensor:
        """Questions x doctors; override it if `score` cannot be compared between doctors."""
        return self.score(task, doctors, questions).T

    def for_visit(self) -> "Scorer":
        """The scorer of lists and experts for the next hour; override it if the horizon's will not do."""
        return self

    def among(self, listable: np.ndarray) -> "Scorer":
        """The scorer of one batch of short lists to read; override it if that is quicker.

        `listable` is the batch's doctors x all questions. No other question will be listed.
        """
        return self

    def explain(self, task: Task, doctors: np.ndarray, lists: np.ndarray) -> Reasons:
        """Why each of `doctors` got each question in their row of `lists`."""
        return Reasons.all("predicted", lists.shape)

    def explain_experts(self, task: Task, questions: np.ndarray, lists: np.ndarray) -> Reasons:
        """Why each of `questions` got each doctor in its row of `lists`."""
        return Reasons.all("predicted", lists.shape)

    def candidates(self, task: Task, doctors: np.ndarray) -> np.ndarray | None:
        """The questions that are ranked in earnest for each doctor; None means all."""
        return None

    def embeddings(self) -> dict[str, Tensor]:
        """A row for each `doctor` and each `question`, if the model has any."""
        return {}


class Model(ABC):
    """Learns from one snapshot, and then scores any snapshot, also of nodes that it never saw.

    What is saved is `config`, `state()`, `learned` (facts that JSON can hold) and `history` (the rows
    of the loss curves). None of them may hold a doctor's id or index: `bind` derives such state.
    """

    Config: ClassVar[type[ModelConfig]] = ModelConfig
    personal: ClassVar[bool] = True

    def __init__(self, config: Any = None) -> None:
        self.config: Any = config or self.Config()
        self.learned: dict[str, Any] = {}
        self.history: list[dict[str, Any]] = []

    @abstractmethod
    def fit(self, snapshot: Snapshot, context: Context) -> None:
        """Learn `snapshot.tasks`, taking any validation data from the snapshot itself."""

    @abstractmethod
    def bind(self, snapshot: Snapshot, context: Context) -> Scorer: ...

    def refit(self, snapshot: Snapshot, context: Context) -> Self:
        """A new model, fitted on a later snapshot of the same site. Override it to reuse work."""
        model = type(self)(self.config)
        model.fit(snapshot, context)
        return model

    def state(self) -> dict[str, Tensor]:
        return {}

    def load_state(self, state: Mapping[str, Tensor]) -> None:  # noqa: B027
        """Take back what `state` gave; `config` and `learned` are already in place."""
