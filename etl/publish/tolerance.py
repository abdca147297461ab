"""When a stored list is close enough to the new one to be left alone."""

from collections.abc import Iterable, Sequence
from math import log2
from typing import Any

import numpy as np
import pandas as pd

from ...gnn.data.lists import LIST_COLUMNS

DRIFT = 5  # scores move with each calibration, and matter less than the order: they get this much more room
LEAST_GAIN = 1e-12  # so that lists whose scores are all zero are still told apart

ListKey = tuple[str, str]  # doctor and task
Entry = Sequence[Any]  # rank, question, score, reason, reason_id


def has_changed(stored: Sequence[Entry], fresh: Sequence[Entry], tolerance: float) -> bool:
    """With the fresh scores as gains, and none for a question that has dropped out, a stored list stays if

    - it has as many questions;
    - its DCG is within `tolerance` of the fresh list's, as a share of that; and
    - the sum of its own scores is within a factor of `1 + 5 * tolerance` of the fresh list's.

    At zero tolerance it stays only if every entry is the same.
    """
    if len(stored) != len(fresh):
        return True
    if not tolerance:
        return set(map(tuple, stored)) != set(map(tuple, fresh))
    gains = {entry[1]: entry[2] + LEAST_GAIN for entry in fresh}
    stored_dcg, dcg = _dcg(stored, gains), _dcg(fresh, gains)
    low, high = sorted(sum(entry[2] for entry in entries) for entries in (stored, fresh))
    return abs(stored_dcg - dcg) > tolerance * dcg or high > (1 + DRIFT * tolerance) * low


def reads_differently(stored: Sequence[Entry], fresh: Sequence[Entry]) -> bool:
    """Whether anything but the scores differs: a question, its rank or its reason."""
    old, new = ({(*entry[:2], *entry[3:]) for entry in entries} for entries in (stored, fresh))
    return old != new


def changed_lists(stored: pd.DataFrame, fresh: pd.DataFrame, tolerance: float) -> pd.DataFrame:
    """The `doctor_id` and `task` of each list that `has_changed`, between two frames with `LIST_COLUMNS`."""
    old, new = by_list(frame_rows(stored)), by_list(frame_rows(fresh))
    keys = [key for key in {**old, **new} if has_changed(old.get(key, []), new.get(key, []), tolerance)]
    return pd.DataFrame(keys, columns=LIST_COLUMNS[:2])


def frame_rows(frame: pd.DataFrame) -> Iterable[Sequence[Any]]:
    """Plain Python values, with None for what is missing."""
    *columns, reason_ids = (frame[name] for name in LIST_COLUMNS)
    known_ids = np.where(reason_ids.isna(), np.array(None), reason_ids.to_numpy(object))
    return zip(*(column.tolist() for column in (*columns, known_ids)), strict=True)


def by_list(rows: Iterable[Sequence[Any]]) -> dict[ListKey, list[Entry]]:
    lists = {}
    for row in rows:
        lists.setdefault((row[0], row[1]), []).append(row[2:])
    return lists


def _dcg(entries: Sequence[Entry], gains: dict[str, float]) -> float:
    return sum(gains.get(entry[1], 0) / log2(1 + entry[0]) for entry in entries)
