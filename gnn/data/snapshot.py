"""The graph in memory, as of a moment."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
import scipy.sparse as sp

from .fading import fade
from .relations import ACTIVITY, ANSWERED, NODE_COLUMNS, RELATIONS, TASKS, Relation, Task


@dataclass(frozen=True, eq=False)
class Snapshot:
    """Nodes and edges as data frames, with times in seconds since 1970 (unknown is -inf).

    A node frame is indexed by *id*, the site's own text. An edge frame has the columns `source`,
    `target` and `first_at`, where the ends are *indexes*: row numbers in the node frames. Activity
    edges also have `count` and `last_at`. `now` is the moment from which models look ahead.
    """

    nodes: Mapping[str, pd.DataFrame]
    edges: Mapping[Relation, pd.DataFrame]
    now: float

    @classmethod
    def of(cls, nodes: Mapping[str, pd.DataFrame], edges: Mapping[Relation, pd.DataFrame]) -> Self:
        """Build from frames that may lack types, columns and values; `now` is the newest event."""
        kinds = dict.fromkeys([*NODE_COLUMNS, *nodes])
        relations = dict.fromkeys([*RELATIONS, *(Relation(*each) for each in edges)])
        all_nodes = {kind: whole_nodes(kind, nodes.get(kind)) for kind in kinds}
        all_edges = {relation: _whole_edges(relation, edges.get(relation)) for relation in relations}
        return cls(all_nodes, all_edges, _newest_event(all_nodes["question"], all_edges))

    @property
    def doctors(self) -> pd.DataFrame:
        return self.nodes["doctor"]

    @property
    def questions(self) -> pd.DataFrame:
        return self.nodes["question"]

    @property
    def tasks(self) -> list[Task]:
        """The tasks that have any example to learn from."""
        return list(TASKS) if len(self.evidence(ANSWERED)) else ["view"]

    def evidence(self, relation: Relation) -> pd.DataFrame:
        """The edges that a model may read: what a doctor does after `now` says nothing yet."""
        edges = self.edges[relation]
        later = edges["first_at"].to_numpy() > self.now
        return edges[~later] if relation.source == "doctor" and later.any() else edges

    def matrix(self, relation: Relation, half_life: float = np.inf) -> sp.csr_array:
        """Sources x targets of the evidence; a weight starts at 1 and halves every `half_life` seconds."""
        edges = self.evidence(relation)
        weights = fade(self.now - edges["first_at"].to_numpy(), half_life)
        shape = len(self.nodes[relation.source]), len(self.nodes[relation.target])
        return from_pairs(weights.astype(np.float32), *ends(edges), shape)

    def select(self, **keep: np.ndarray) -> Self:
        """The subgraph on the nodes that the masks keep, such as `select(doctor=mask)`."""
        nodes = {kind: frame[keep[kind]] if kind in keep else frame for kind, frame in self.nodes.items()}
        edges = {
            relation: _between(frame, source=keep.get(relation.source), target=keep.get(relation.target))
            for relation, frame in self.edges.items()
        }
        return replace(self, nodes=nodes, edges=edges)

    def until(self, moment: float, questions_until: float | None = None) -> Self:
        """What was known at `moment`, and optionally the questions asked next, as they were posted."""
        created_at = self.questions["created_at"].to_numpy()
        edges = {
            relation: _known(relation, frame, moment, created_at) for relation, frame in self.edges.items()
        }
        past = replace(self, edges=edges, now=moment)
        past = past.select(question=created_at <= (moment if questions_until is None else questions_until))
        return past.select(
            doctor=(self.doctors["joined_at"].to_numpy() <= moment) | past.linked("doctor"),
            publication=(self.nodes["publication"]["published_at"].to_numpy() <= moment)
            | past.linked("publication"),
            topic=past.linked("topic"),
        )

    def linked(self, kind: str) -> np.ndarray:
        """Which nodes of a type have any evidence."""
        found = np.zeros(len(self.nodes[kind]), dtype=bool)
        for relation in RELATIONS:
            for place, end in enumerate((relation.source, relation.target)):
                if end == kind:
                    found[ends(self.evidence(relation))[place]] = True
        return found


def ends(edges: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    return edges["source"].to_numpy(), edges["target"].to_numpy()


def from_pairs(
    values: np.ndarray, rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]
) -> sp.csr_array:
    """An export's edges are in order and each comes once, which spares sorting them."""
    if not ((np.diff(rows) > 0) | ((np.diff(rows) == 0) & (np.diff(columns) > 0))).all():
        return sp.csr_array((values, (rows, columns)), shape)
    starts = np.searchsorted(rows, np.arange(shape[0] + 1, dtype=rows.dtype)).astype(columns.dtype)
    return sp.csr_array((values, columns.copy(), starts), shape)


def whole_nodes(kind: str, frame: pd.DataFrame | None) -> pd.DataFrame:
    """With every column, and defaults for what is missing."""
    defaults = NODE_COLUMNS.get(kind, {})
    frame = pd.DataFrame() if frame is None else frame
    columns = {}
    for name, default in defaults.items():
        column = frame[name] if name in frame else pd.Series([default]).repeat(len(frame))
        filled = column.where(column.notna(), default) if column.hasnans else column
        columns[name] = filled.astype(type(default)).array
    return pd.DataFrame(columns, frame.index.astype(str).rename("id"))


def _whole_edges(relation: Relation, frame: pd.DataFrame | None) -> pd.DataFrame:
    types = {"source": "int32", "target": "int32", "first_at": "float64"}
    given = dict.fromkeys(types, pd.Series(dtype=float)) if frame is None else dict(frame.items())
    if relation in ACTIVITY:
        types |= {"count": "int32", "last_at": "float64"}
        given = {"count": pd.Series(1, given["source"].index), "last_at": given["first_at"]} | given
    columns = {name: given[name].to_numpy(dtype, copy=True) for name, dtype in types.items()}
    for name in columns.keys() & {"first_at", "last_at"}:
        columns[name][np.isnan(columns[name])] = -np.inf
    return pd.DataFrame(columns, copy=False)


def _newest_event(questions: pd.DataFrame, edges: Mapping[Relation, pd.DataFrame]) -> float:
    clock = time.time()
    events = [
        edges[relation][column].to_numpy() for relation in ACTIVITY for column in ("first_at", "last_at")
    ]
    for sources in (events, [questions["created_at"].to_numpy()]):
        newest = max(times.max(where=times <= clock, initial=-np.inf) for times in sources)
        if np.isfinite(newest):
            return float(newest)
    return clock


def _between(edges: pd.DataFrame, **keep: np.ndarray | None) -> pd.DataFrame:
    masks = {end: mask for end, mask in keep.items() if mask is not None and not mask.all()}
    if not masks:
        return edges
    kept = edges[np.logical_and.reduce([mask[edges[end].to_numpy()] for end, mask in masks.items()])]
    renumbered = {end: (mask.cumsum(dtype=np.int32) - 1)[kept[end].to_numpy()] for end, mask in masks.items()}
    return kept.assign(**renumbered).reset_index(drop=True)


def _known(relation: Relation, edges: pd.DataFrame, moment: float, created_at: np.ndarray) -> pd.DataFrame:
    first_at = edges["first_at"].to_numpy()
    if relation in ACTIVITY:
        past = edges[first_at <= moment].reset_index(drop=True)
        return past.assign(count=np.int32(1), last_at=past["first_at"])  # the true values know the future
    limit = moment
    if "question" in (relation.source, relation.target):  # an author, topics and citations come with it
        question = edges["source" if relation.source == "question" else "target"].to_numpy()
        limit = np.maximum(moment, created_at[question])
    return edges[first_at <= limit].reset_index(drop=True)
