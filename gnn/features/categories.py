"""The study's features: each node's categories as a sparse multi-hot row."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.sparse as sp

from ..data.relations import ABOUT, ASKED
from ..data.snapshot import Snapshot, ends
from .keys import keys_of, rows_of

MIN_NODES = 2  # a category of one node teaches nothing about another


@dataclass(frozen=True)
class Categories:
    """Which fields are read. An author is described by their specialties, never by their id."""

    keywords: bool = True
    statuses: bool = False

    def vocabulary(self, snapshot: Snapshot, kind: str) -> np.ndarray:
        keys, counts = np.unique(self._entries(snapshot, kind)[1], return_counts=True)
        return keys[counts >= MIN_NODES]

    def matrix(self, snapshot: Snapshot, kind: str, vocabulary: np.ndarray) -> sp.csr_array:
        """Nodes x vocabulary. Each field has length one at most; an unknown category is left out."""
        rows, keys, weights = self._entries(snapshot, kind)
        columns = rows_of(keys, vocabulary)
        known, shape = columns >= 0, (len(snapshot.nodes[kind]), len(vocabulary))
        return sp.csr_array((weights[known], (rows[known], columns[known])), shape=shape)

    def _entries(self, snapshot: Snapshot, kind: str) -> tuple[np.ndarray, ...]:
        parts = [(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.float32))]
        for field, values in self._fields(snapshot, kind):
            values = values[values.to_numpy() != ""]
            rows, (codes, names) = values.index.to_numpy(np.int64), pd.factorize(values)
            weights = np.bincount(rows)[rows].astype(np.float32) ** -0.5
            parts.append((rows, keys_of(f"{field}={name}" for name in names)[codes], weights))
        return tuple(map(np.concatenate, zip(*parts, strict=True)))

    def _fields(self, snapshot: Snapshot, kind: str) -> Iterator[tuple[str, pd.Series]]:
        """Each field's values, indexed by the node's row; a node may have several."""
        nodes = snapshot.nodes[kind].reset_index(drop=True)
        if self.statuses and "status" in nodes:
            yield "status", nodes["status"].str.lower()
        if kind == "doctor":
            yield from ((field, nodes[field]) for field in ("specialty", "subspecialty"))
        if kind == "question":
            yield "anonymous", nodes["is_anonymous"].astype(str)
            questions, topics = ends(snapshot.evidence(ABOUT))
            yield "topic", pd.Series(snapshot.nodes["topic"].index.to_numpy()[topics], questions)
            authors, questions = ends(snapshot.evidence(ASKED))
            for field in ("specialty", "subspecialty"):
                yield f"author {field}", pd.Series(snapshot.doctors[field].to_numpy()[authors], questions)
            if self.keywords:
                yield "keyword", nodes["keywords"].str.lower().str.split("\n").explode()
