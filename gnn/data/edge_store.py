"""One relation's edges, to be found and replaced by either end at a cost that follows their number."""

import numpy as np
import pandas as pd

from .order import stable_order
from .patch import pair_codes

MOST_RECENT = 50_000  # edges that are searched one by one, before they join the indexed ones

Columns = dict[str, np.ndarray]
Place = dict[str, np.ndarray]  # some `source` or `target` indexes; given both, those pairs


class EdgeStore:
    """It shares the memory of the edges that it is given, and gives edges in the order of a snapshot."""

    def __init__(self, edges: pd.DataFrame) -> None:
        self._index(_joined([{str(name): column.to_numpy() for name, column in edges.items()}]))
        self.none = pd.DataFrame(self._recent)

    def at(self, *places: Place) -> pd.DataFrame:
        found = self.columns_at(*places)
        return pd.DataFrame(found, copy=False) if len(found["source"]) else self.none

    def columns_at(self, *places: Place) -> Columns:
        found = [_take(self._recent, slice(0))]
        for place in places:
            found.append(_take(self._indexed, self._rows(place)))
            if len(self._recent["source"]):
                found.append(_take(self._recent, _is_at(self._recent, place)))
        return _joined(found)

    def whole(self) -> pd.DataFrame:
        return pd.DataFrame(self._whole(), copy=False)

    def replace(self, place: Place, fresh: Columns | None = None) -> None:
        self._alive[self._rows(place)] = False
        self._recent = _take(self._recent, ~_is_at(self._recent, place))
        if fresh and len(fresh["source"]):
            added = {name: fresh[name].astype(column.dtype) for name, column in self._recent.items()}
            self._recent = _joined([self._recent, added])
        if len(self._recent["source"]) > MOST_RECENT:
            self._index(self._whole())

    def _whole(self) -> Columns:
        return _joined(
            [self._indexed if self._alive.all() else _take(self._indexed, self._alive), self._recent]
        )

    def _index(self, edges: Columns) -> None:
        self._indexed, self._alive = edges, np.ones(len(edges["source"]), bool)
        self._recent = {name: np.empty(0, column.dtype) for name, column in edges.items()}
        self._by_target = stable_order(edges["target"])
        self._starts = {end: np.append(0, np.bincount(edges[end]).cumsum()) for end in ("source", "target")}

    def _rows(self, place: Place) -> np.ndarray:
        end = min(place)  # of a pair the source, since a doctor has fewer edges than a question
        starts, nodes = self._starts[end], np.unique(place[end])
        nodes = nodes[nodes < len(starts) - 1]
        sizes = starts[nodes + 1] - starts[nodes]
        rows = np.repeat(starts[nodes] - (sizes.cumsum() - sizes), sizes) + np.arange(sizes.sum())
        rows = rows if end == "source" else self._by_target[rows]
        rows = rows[self._alive[rows]]
        return rows[_is_at(_take(self._indexed, rows), place)] if len(place) == 2 else rows


def _take(edges: Columns, rows: np.ndarray | slice) -> Columns:
    return {name: column[rows] for name, column in edges.items()}


def _is_at(edges: Columns, place: Place) -> np.ndarray:
    if len(place) == 2:
        return pd.Index(_pairs(edges), copy=False).isin(_pairs(place))
    [(end, nodes)] = place.items()
    return np.isin(edges[end], nodes) if len(nodes) > 8 else (edges[end] == nodes[:, None]).any(0)


def _pairs(edges: Columns) -> np.ndarray:
    return pair_codes(edges["source"], edges["target"])


def _joined(parts: list[Columns]) -> Columns:
    """Each edge once, in order. What is so already is not copied."""
    edges, *others = [part for part in parts if len(part["source"])] or parts[:1]
    if others:
        edges = {name: np.concatenate([part[name] for part in (edges, *others)]) for name in edges}
    pairs = _pairs(edges)
    return edges if (pairs[1:] > pairs[:-1]).all() else _take(edges, np.unique(pairs, return_index=True)[1])
