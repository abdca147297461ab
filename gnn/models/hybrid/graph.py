"""The heterogeneous graph at one moment, as the encoder reads it."""

import zlib
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
import scipy.sparse as sp
import torch
from torch import Tensor

from ...algebra.adjacency import Adjacency
from ...data.relations import CITES, DAY, RELATIONS, VIEWED, WROTE, Relation
from ...data.snapshot import Snapshot
from ...pyg import HeteroData
from ...training.blocks import block_of
from ...training.graph import reverse
from .evidence import Evidence

VIEWED_LATELY = Relation("doctor", "viewed_lately", "question")
MESSAGES = (*RELATIONS, VIEWED_LATELY)
FIELD_BUCKETS = 512
MAX_TRAINING_EDGES = 300_000


@dataclass(frozen=True, eq=False)
class CutGraph:
    """`signals` by node type, `fields` (hashed specialty and subspecialty), and each relation's edges."""

    question_ids: pd.Index
    signals: dict[str, Tensor]
    fields: Tensor
    matrices: dict[Relation, sp.csr_array]

    @classmethod
    def of(cls, evidence: Evidence, doctors: np.ndarray | None = None) -> Self:
        """On the host."""
        snapshot, signals = evidence.snapshot, {kind: x.cpu() for kind, x in evidence.nodes.items()}
        if doctors is not None:
            snapshot = snapshot.select(doctor=doctors)
            signals["doctor"] = signals["doctor"][torch.from_numpy(doctors)]
        snapshot = snapshot.select(publication=_joining_publications(snapshot))
        matrices = {relation: snapshot.matrix(relation) for relation in RELATIONS}
        matrices[VIEWED_LATELY] = snapshot.matrix(VIEWED, half_life=7 * DAY) + 1e-3 * matrices[VIEWED]
        for kind in ("topic", "publication"):
            degree = sum(matrix.sum(0) for relation, matrix in matrices.items() if relation.target == kind)
            signals[kind] = torch.from_numpy(np.log1p(degree, dtype=np.float32))[:, None]
        fields = np.stack([_hashed(snapshot.doctors[name]) for name in ("specialty", "subspecialty")], 1)
        return cls(snapshot.questions.index, signals, torch.from_numpy(fields), matrices)

    def to(self, device: torch.device) -> Self:
        signals = {kind: x.to(device) for kind, x in self.signals.items()}
        return replace(self, signals=signals, fields=self.fields.to(device))

    def block(self, kinds: Collection[str]) -> HeteroData:
        """Every edge into the nodes of some kinds."""
        edges = {relation: each for relation, each in self._adjacency.items() if relation.target in kinds}
        sizes = {kind: len(signals) for kind, signals in self.signals.items()}
        return block_of(sizes, {kind: sizes[kind] for kind in kinds}, edges)

    @cached_property
    def _adjacency(self) -> dict[Relation, Adjacency]:
        return _both_ways(self.matrices, self.fields.device)

    @classmethod
    def sampled(
        cls, evidence: Evidence, needed: np.ndarray, random: np.random.Generator
    ) -> tuple[Self, np.ndarray]:
        """The needed doctors and a sample of the rest, which leaves the mean of a question's readers fair."""
        views = evidence.snapshot.evidence(VIEWED)
        lucky = random.random(len(needed)) < MAX_TRAINING_EDGES / max(len(views), 1)
        doctors = needed | (lucky & evidence.snapshot.linked("doctor"))
        return cls.of(evidence, doctors), doctors


def _joining_publications(snapshot: Snapshot) -> np.ndarray:
    """A paper with one neighbour carries no message between two nodes."""
    ends = np.concatenate([snapshot.evidence(relation)["target"] for relation in (WROTE, CITES)])
    return np.bincount(ends, minlength=len(snapshot.nodes["publication"])) > 1


def _both_ways(matrices: dict[Relation, sp.csr_array], device: torch.device) -> dict[Relation, Adjacency]:
    adjacency = {}
    for relation, matrix in matrices.items():
        if matrix.nnz:
            adjacency[relation] = Adjacency(matrix.T.tocsr(), device)
            adjacency[reverse(relation)] = Adjacency(matrix, device)
    return adjacency


def _hashed(names: pd.Series) -> np.ndarray:
    codes, distinct = pd.factorize(names)
    return np.array([zlib.crc32(name.encode()) % FIELD_BUCKETS for name in distinct], np.int64)[codes]
