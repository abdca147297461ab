"""A small graph for each list: its candidates, and the events and readers that have edges into them."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from ..kernel.edges import EDGE_WIDTH, EVENT_WIDTH, LIKENESS_WIDTH, READER_WIDTH
from .messages import Edges, EdgeType

EVENTS = EdgeType("event", EVENT_WIDTH, EDGE_WIDTH, "similar")
READERS = EdgeType("reader", READER_WIDTH, LIKENESS_WIDTH, "trending")


class Batch(NamedTuple):
    """Subgraphs on a device. Building PyG's `HeteroData` would take a feed as long as the messages do."""

    candidates: Tensor
    edges: dict[EdgeType, Edges]


class Subgraphs(NamedTuple):
    """Any number of lists, as one disjoint graph. A reader has one edge, and shares its row."""

    candidates: np.ndarray
    events: np.ndarray
    edges: np.ndarray
    readers: np.ndarray
    sources: np.ndarray  # of `edges`, as are the targets
    targets: np.ndarray
    reader_targets: np.ndarray

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        shifted, events, candidates = [], 0, 0
        for part in parts:
            ends = part.sources + events, part.targets + candidates, part.reader_targets + candidates
            shifted.append((*part[:4], *ends))
            events += len(part.events)
            candidates += len(part.candidates)
        return cls(*map(np.concatenate, zip(*shifted, strict=True)))

    def compact(self) -> Self:
        """In half precision, to be kept for training."""
        features = (torch.from_numpy(each).half().numpy() for each in self[:4])
        return type(self)(*features, *(each.copy() for each in self[4:]))

    def batch(self, device: torch.device) -> Batch:
        def floats(array: np.ndarray) -> Tensor:
            return torch.from_numpy(array).to(device).float()

        def edge_index(sources: np.ndarray, targets: np.ndarray) -> Tensor:
            return torch.from_numpy(np.array([sources, targets], np.int64)).to(device)

        events = Edges(floats(self.events), edge_index(self.sources, self.targets), floats(self.edges))
        own, likeness = floats(self.readers).split([READER_WIDTH, LIKENESS_WIDTH], 1)
        readers = Edges(own, edge_index(np.arange(len(own)), self.reader_targets), likeness)
        return Batch(floats(self.candidates), {EVENTS: events, READERS: readers})
