"""Many lists as columns, which cross to Neo4j and compare far more cheaply than rows."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from ...gnn.data.lists import LIST_COLUMNS
from ...gnn.data.relations import TASKS

TASK_NAMES = list(TASKS)
NO_ID = ""  # for a missing `reason_id`: Cypher's `collect` drops nulls
_TYPES = (np.int64, np.int64, object, np.float64, object, object)


class Entries(NamedTuple):
    """`list` numbers a doctor's list for a task: the doctor's place times the tasks, plus the task's."""

    list: np.ndarray
    rank: np.ndarray
    question: np.ndarray
    score: np.ndarray
    reason: np.ndarray
    reason_id: np.ndarray

    @classmethod
    def of_columns(cls, columns: Sequence[Any]) -> Self:
        return cls(*(np.asarray(column, kind) for column, kind in zip(columns, _TYPES, strict=True)))

    @classmethod
    def of_frame(cls, rows: pd.DataFrame, doctor_ids: Sequence[str]) -> Self:
        """`rows` has `LIST_COLUMNS`."""
        doctors, tasks, *values, reason_ids = (rows[name].to_numpy() for name in LIST_COLUMNS)
        lists = _places(doctors, doctor_ids) * len(TASK_NAMES) + _places(tasks, TASK_NAMES)
        return cls.of_columns([lists, *values, np.where(pd.isna(reason_ids), NO_ID, reason_ids)])

    def where(self, chosen: np.ndarray) -> Self:
        return self._make(column[chosen] for column in self)

    def to_frame(self, doctor_ids: Sequence[str]) -> pd.DataFrame:
        reason_ids = np.where(self.reason_id == NO_ID, np.array(None), self.reason_id)
        columns = (*owners(self.list, doctor_ids), *self[1:-1], reason_ids)
        named = zip(LIST_COLUMNS, columns, strict=True)
        return pd.DataFrame({name: pd.Series(column, dtype=column.dtype) for name, column in named})


def owners(lists: np.ndarray, doctor_ids: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """The doctor's id and the task of each."""
    doctors, tasks = np.divmod(lists, len(TASK_NAMES))
    return np.array(doctor_ids, object)[doctors], np.array(TASK_NAMES, object)[tasks]


def _places(values: np.ndarray, among: Sequence[str]) -> np.ndarray:
    return pd.Index(np.array(among, object), dtype="object").get_indexer(pd.Index(values, dtype="object"))
