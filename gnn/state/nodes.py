"""The nodes of one type. Each keeps its index: a new one goes last, and a deleted one leaves a blank."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pandas as pd

from ..data.relations import NODE_COLUMNS
from ..data.rules import DEACTIVATED
from ..data.snapshot import whole_nodes
from .ragged import padded

BLANK = "\0"  # Postgres stores no NUL, so no id starts with it
BLANKS = {  # eligible for nothing. To a model, such a question has only just been asked
    "doctor": {"status": DEACTIVATED, "routable": False},
    "question": {"status": "removed", "created_at": np.inf},
}


class Nodes:
    """Every array has `capacity` rows. The first `count` are in use, and the last is always blank.

    `present` says which nodes are on the site. `edited` has the state's version at each one's last change.
    """

    def __init__(self, kind: str, frame: pd.DataFrame) -> None:
        self._kind, self._frame = kind, frame
        self._blank = NODE_COLUMNS.get(kind, {}) | BLANKS.get(kind, {})
        self.count = len(frame)
        self.ids = frame.index.to_numpy(object)
        self.columns = {name: _array(frame[name]) for name in self._blank}
        self.present = np.ones(self.count, bool)
        self.edited = np.zeros(self.count, np.int64)
        self._grow(self.count + 1)

    def __getitem__(self, column: str) -> np.ndarray:
        return self.columns[column]

    @property
    def capacity(self) -> int:
        return len(self.ids)

    @cached_property
    def index(self) -> dict[str, int]:
        return {id: row for row, id in enumerate(self.ids[: self.count].tolist())}

    def rows(self, ids: Iterable[str]) -> np.ndarray:
        """The index of each id, or -1."""
        index = self.index
        return np.array([index.get(id, -1) for id in ids], np.int64)

    def known(self, ids: Iterable[str]) -> np.ndarray:
        """The indexes of those that are known, in their order and once each."""
        rows = self.rows(dict.fromkeys(ids))
        return rows[rows >= 0]

    def put(self, fresh: pd.DataFrame) -> np.ndarray:
        """Add or change some nodes, and give their indexes."""
        fresh = whole_nodes(self._kind, fresh)
        for id in fresh.index.tolist():
            if id not in self.index:
                self.index[id] = self.count
                self.count += 1
        if self.count >= self.capacity:
            self.make_room()
        rows = self.rows(fresh.index.tolist())
        self.ids[rows] = fresh.index.tolist()
        for name, column in self.columns.items():
            column[rows] = fresh[name].to_numpy()
        self.present[rows], self._frame = True, None
        return rows

    def make_room(self) -> None:
        self._grow(self.count + self.count // 32 + 16)

    def remove(self, rows: np.ndarray) -> None:
        for row, id in zip(rows.tolist(), self.ids[rows], strict=True):
            del self.index[id]
            self.ids[row] = f"{BLANK}{row}"
        for name, column in self.columns.items():
            column[rows] = -np.inf if name == "created_at" else self._blank[name]
        self.present[rows], self._frame = False, None

    def frame(self, rows: np.ndarray | None = None) -> pd.DataFrame:
        """As a snapshot has them: some, or all with the blanks."""
        if rows is not None:
            columns = {name: column[rows] for name, column in self.columns.items()}
            return whole_nodes(self._kind, pd.DataFrame(columns, index=self.ids[rows]))
        if self._frame is None:
            self._frame = self.frame(np.arange(self.count))
        return self._frame

    def _grow(self, capacity: int) -> None:
        self.ids = padded(self.ids, capacity, BLANK)
        self.columns = {
            name: padded(self.columns[name], capacity, fill) for name, fill in self._blank.items()
        }
        self.present = padded(self.present, capacity)
        self.edited = padded(self.edited, capacity)


def _array(column: pd.Series) -> np.ndarray:
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy()
    codes, texts = pd.factorize(column)  # so that equal texts share their memory
    return texts.to_numpy(object)[codes]
