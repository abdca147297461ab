"""The heterogeneous graph at one moment, as the encoder reads it."""

import zlib
from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import scipy.sparse as sp
import torch
from torch import Tensor

from ...algebra.adjacency import Adjacency
from ...data.relations import CITES, DAY, RELATIONS, VIEWED, WROTE, Relation
from ...data.snapshot import Snapshot
from ...training.blocks import block_of
from ...training.graph import reverse
from ...training.pyg import HeteroData
from .evidence import Evidence

VIEWED_LATELY = Relation("doctor", "viewed_lately", "question")
MESSAGES = (*RELATIONS, VIEWED_LATELY)
FIELD_BUCKETS = 512
MAX_TRAINING_EDGES = 300_000


@dataclass(frozen=True, eq=False)
class CutGraph:
    """`signals` by node type, `fields` (hashed specialty and subspecialty), and who hears from whom."""

    question_ids: pd.Index
    signals: dict[str, Tensor]
    fields: Tensor
    adjacency: dict[Relation, Adjacency]

    @classmethod
    def of(cls, evidence: Evidence, doctors: np.ndarray | None = None) -> Self:
        snapshot, device = evidence.snapshot, evidence.device
        signals = dict(evidence.nodes)
        if doctors is not None:
            snapshot = snapshot.select(doctor=doctors)
            signals["doctor"] = signals["doctor"][torch.from_numpy(doctors).to(device)]
        snapshot = snapshot.select(publication=_joining_publications(snapshot))
        matrices = {relation: snapshot.matrix(relation) for relation in RELATIONS}
        matrices[VIEWED_LATELY] = snapshot.matrix(VIEWED, half_life=7 * DAY) + 1e-3 * matrices[VIEWED]
        for kind in ("topic", "publication"):
            degree = sum(matrix.sum(0) for relation, matrix in matrices.items() if relation.target == kind)
            signals[kind] = torch.from_numpy(np.log1p(degree, dtype=np.float32))[:, None].to(device)
        fields = np.stack([_hashed(snapshot.doctors[name]) for name in ("specialty", "subspecialty")], 1)
        adjacency = _both_ways(matrices, device)
        return cls(snapshot.questions.index, signals, torch.from_numpy(fields).to(device), adjacency)

    def block(self, kinds: Collection[str]) -> HeteroData:
        """Every edge into the nodes of some kinds."""
        edges = {relation: each for relation, each in self.adjacency.items() if relation.target in kinds}
        sizes = {kind: len(signals) for kind, signals in self.signals.items()}
        return block_of(sizes, {kind: sizes[kind] for kind in kinds}, edges)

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
