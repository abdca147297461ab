"""Edges to a candidate from its asker and its last readers, which tell how like the visitor they are."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ...data.relations import DAY, HOUR
from ...features.fast_state import FastState

READERS_HEARD = 16
READER_WIDTH, LIKENESS_WIDTH = 5, 3

Likeness = Callable[[np.ndarray], list[np.ndarray]]


@dataclass(frozen=True, eq=False)
class Peers:
    """Each doctor's unit vectors, by shared readers and by words, and their specialty's number or 0."""

    taste: Tensor
    meaning: Tensor
    specialties: np.ndarray

    def take(self, doctors: np.ndarray) -> "Peers":
        return Peers(self.taste[doctors], self.meaning[doctors], self.specialties[doctors])

    def likeness(self, visitors: "Peers", others: np.ndarray) -> list[np.ndarray]:
        """`others` has a row for each visitor. Lists share most of their candidates, and so of these."""
        distinct, columns = np.unique(others, return_inverse=True)
        cells = np.arange(len(others))[:, None], columns.reshape(others.shape)
        spaces = (visitors.taste, self.taste), (visitors.meaning, self.meaning)
        rows = torch.from_numpy(distinct.clip(min=0))  # -1 is an empty place
        cosines = [
            3 * (own.float() @ everyone.index_select(0, rows).float().T).numpy()[cells]
            for own, everyone in spaces
        ]
        own = visitors.specialties[:, None]
        return [*cosines, (self.specialties[others] == own) & (own > 0)]


def reader_edges(
    state: FastState,
    likeness: Likeness,
    doctors: np.ndarray,
    questions: np.ndarray,
    askers: np.ndarray,
    now: float,
) -> np.ndarray:
    """Lists x candidates x places x the reader's features and then the edge's. An empty place is zeros."""
    readers, filled = state.readers.newest_first(questions, READERS_HEARD - 1)
    others = np.concatenate([askers[..., None], readers["doctor"]], -1)
    filled = np.concatenate([askers[..., None] >= 0, filled], -1) & (others != doctors[:, None, None])
    places = np.arange(READERS_HEARD)
    age = np.pad((now - readers["time"]).clip(min=0).astype(np.float32), ((0, 0), (0, 0), (1, 0)))
    columns = [
        1 / places.clip(min=1),
        1 / (1 + age / DAY),
        1 / (1 + age / HOUR),
        np.log1p(state.last_events.counts[others], dtype=np.float32) / 4,
        places == 0,
        *(x.reshape(others.shape) for x in likeness(others.reshape(len(doctors), -1))),
    ]
    edges = np.empty((*others.shape, len(columns)), np.float32)
    for place, column in enumerate(columns):
        edges[..., place] = column * filled
    return edges
