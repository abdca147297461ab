"""One relation's edges, to be found and replaced by either end at a cost that follows their number."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from .order import stable_order
from .patch import pair_codes

MOST_RECENT = 50_000  # edges that are searched one by one, before they join the indexed ones

Place = dict[str, np.ndarray]  # some `source` or `target` indexes; given both, those pairs


class EdgeStore:
    def __init__(self, edges: pd.DataFrame) -> None:
        self._index(np.asarray(edges.to_records(index=False)))

    def at(self, *places: Place) -> pd.DataFrame:
        found = [self._recent[:0]]
        for place in places:
            found += [self._indexed[self._rows(place)], self._recent[_is_at(self._recent, place)]]
        return _frame(found)

    def whole(self) -> pd.DataFrame:
        return _frame([self._indexed[self._alive], self._recent])

    def replace(self, place: Place, fresh: pd.DataFrame | None = None) -> None:
        self._alive[self._rows(place)] = False
        self._recent = self._recent[~_is_at(self._recent, place)]
        if fresh is not None and len(fresh):
            records = fresh[list(self._recent.dtype.names or ())].to_records(index=False)
            self._recent = np.concatenate([self._recent, records.astype(self._recent.dtype)])
        if len(self._recent) > MOST_RECENT:
            self._index(np.concatenate([self._indexed[self._alive], self._recent]))

    def _index(self, records: np.ndarray) -> None:
        self._indexed, self._alive, self._recent = records, np.ones(len(records), bool), records[:0].copy()
        self._orders, self._starts = {}, {}
        for end in ("source", "target"):
            self._orders[end] = stable_order(records[end])
            self._starts[end] = np.append(0, np.bincount(records[end]).cumsum()).astype(np.int32)

    def _rows(self, place: Place) -> np.ndarray:
        end = min(place)  # of a pair the source, since a doctor has fewer edges than a question
        starts, nodes = self._starts[end], np.unique(place[end])
        nodes = nodes[nodes < len(starts) - 1]
        sizes = starts[nodes + 1] - starts[nodes]
        steps = np.repeat(starts[nodes] - (sizes.cumsum() - sizes), sizes) + np.arange(sizes.sum())
        rows = self._orders[end][steps]
        rows = rows[self._alive[rows]]
        return rows[_is_at(self._indexed[rows], place)] if len(place) == 2 else rows


def _is_at(records: np.ndarray, place: Place) -> np.ndarray:
    if len(place) == 2:
        pairs = pair_codes(records["source"], records["target"])
        return pd.Index(pairs).isin(pair_codes(place["source"], place["target"]))
    [(end, nodes)] = place.items()
    return np.isin(records[end], nodes)


def _frame(parts: Sequence[np.ndarray]) -> pd.DataFrame:
    """Each edge once, in the order of a snapshot."""
    records = np.concatenate(parts)
    _, rows = np.unique(pair_codes(records["source"], records["target"]), return_index=True)
    return pd.DataFrame({name: records[name][rows] for name in records.dtype.names or ()}, copy=False)
