"""When each question was last answered. Postgres knows that, also of answers that have no author."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

import numpy as np
from sqlalchemy import Connection, text

from ..etl.rules import ANSWERED_AT_SQL
from ..etl.sync.unseen import json_rows
from ..gnn.state.nodes import Nodes
from ..gnn.state.ragged import padded

_COLUMNS = f"id, extract(epoch FROM {ANSWERED_AT_SQL})::float"
ALL = text(f"SELECT {_COLUMNS} FROM mednet.questions AS q")
# A column for a follower's poll.
CHANGED = json_rows(
    _COLUMNS,
    """mednet.questions AS q WHERE id = ANY (ARRAY(
        SELECT coalesce(other, key) FROM changed WHERE subject IN ('question', 'activity', 'answer')))""",
)


class AnswerTimes:
    """By the index of a follower's question, or NaN if it has no answer."""

    def __init__(self, questions: Nodes, connection: Connection) -> None:
        self._questions, self._times = questions, np.empty(0)
        self.take(connection.execute(ALL))

    def take(self, rows: Iterable[Sequence[Any]]) -> None:
        self._times = padded(self._times, self._questions.capacity, np.nan)
        for id, time in rows:
            if (index := self._questions.index.get(id)) is not None:
                self._times[index] = np.nan if time is None else float(time)

    def of(self, question_id: str) -> float:
        return self._times[self._questions.index.get(question_id, -1)]  # the last is always blank

    def answered_after(self, moment: datetime) -> list[str]:
        is_newer = (self._times > moment.timestamp()) & self._questions.present
        return self._questions.ids[is_newer].tolist()

    def matching(self, answered: bool | None, since: datetime | None) -> np.ndarray:
        """Which questions have an answer or lack one, and were asked or last answered after a time."""
        times = self._times[: self._questions.count]
        matches = np.ones(len(times), bool) if answered is None else np.isnan(times) != answered
        if since:
            matches &= np.fmax(times, self._questions["created_at"][: len(times)]) > since.timestamp()
        return matches
