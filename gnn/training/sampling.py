"""Neighbour sampling: the part of the graph that one batch needs, without the edges that it predicts."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
import torch

from ..algebra.adjacency import Adjacency
from ..pyg import HeteroData
from .blocks import SparseEdges, block_of
from .graph import Edges, MessageGraph

Nodes = dict[str, np.ndarray]
CHUNK_EDGES = 4_000_000
EDGES_PER_NODE = 16  # what a node itself costs in a chunk


class Subgraph(NamedTuple):
    """`nodes` feed the first block. `rows` finds the given doctors and questions in the last one's output."""

    nodes: Nodes
    blocks: list[HeteroData]
    rows: Nodes


@dataclass(eq=False)
class NeighbourSampler:
    """Takes up to `fanout` neighbours per node, relation and layer; zero means all of them."""

    graph: MessageGraph
    layers: int
    fanout: int
    device: torch.device
    random: np.random.Generator

    def around(self, doctors: np.ndarray, questions: np.ndarray, hidden: np.ndarray) -> Subgraph:
        """`hidden` lists rows of `Pairs` that carry no message, in any relation or direction."""
        nodes, rows, blocks, shown = {}, {}, [], self.shown(hidden)
        nodes["doctor"], rows["doctor"] = np.unique(doctors, return_inverse=True)
        nodes["question"], rows["question"] = np.unique(questions, return_inverse=True)
        for _ in range(self.layers):
            nodes, block = self._block(nodes, self.fanout, shown)
            blocks.insert(0, block)
        return Subgraph(nodes, blocks, rows)

    def whole(self, kind: str) -> Iterator[tuple[Nodes, HeteroData]]:
        """All nodes of a kind, in order and with all their neighbours, in chunks of bounded size."""
        degrees = sum(np.diff(each.starts) for r, each in self.graph.edges.items() if r.target == kind)
        chunk = np.cumsum(degrees + EDGES_PER_NODE) // CHUNK_EDGES
        for targets in np.split(np.arange(len(chunk)), np.flatnonzero(np.diff(chunk)) + 1):
            yield self._block({kind: targets}, 0, None)

    def shown(self, hidden: np.ndarray) -> np.ndarray:
        """A flag for each pair, and a last one for the edges whose pair is -1."""
        shown = np.ones(self.graph.edge_count + 1, dtype=bool)
        shown[hidden] = False
        return shown

    def adjacency(self, matrix: sp.csr_array) -> SparseEdges:
        return Adjacency(matrix, self.device)

    def _block(self, targets: Nodes, fanout: int, shown: np.ndarray | None) -> tuple[Nodes, HeteroData]:
        picked = {
            relation: self._pick(edges, targets[relation.target], fanout, shown)
            for relation, edges in self.graph.edges.items()
            if relation.target in targets
        }
        nodes, local = {}, {}
        for kind, size in self.graph.sizes.items():
            reached = [sources for relation, (_, sources, _) in picked.items() if relation.source == kind]
            if reached or kind in targets:
                nodes[kind], local[kind] = _number(targets.get(kind, np.empty(0, int)), reached, size)
        edges = {}
        for relation, (weights, sources, starts) in picked.items():
            if len(sources):
                shape = len(starts) - 1, len(nodes[relation.source])
                matrix = sp.csr_array((weights, local[relation.source][sources], starts), shape=shape)
                edges[relation] = self.adjacency(matrix)
        return nodes, block_of(counts_of(nodes), counts_of(targets), edges)

    def _pick(
        self, edges: Edges, targets: np.ndarray, fanout: int, shown: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Weights, sources and row starts. Evenly spaced picks from a random offset never repeat."""
        first = edges.starts[targets]
        degrees = edges.starts[targets + 1] - first
        counts = np.minimum(degrees, fanout) if fanout else degrees
        starts = np.concatenate([[0], counts.cumsum()])
        rank = np.arange(starts[-1]) - np.repeat(starts[:-1], counts)
        if fanout:
            spread = np.maximum(degrees, fanout)
            offset = self.random.integers(spread)
            rank = (rank * np.repeat(spread, counts) + np.repeat(offset, counts)) // fanout
        positions = np.repeat(first, counts) + rank
        if shown is not None:
            keep = shown[edges.pairs[positions]]
            positions, starts = positions[keep], np.concatenate([[0], keep.cumsum()])[starts]
        return edges.weights[positions], edges.sources[positions], starts.astype(np.int32)


def counts_of(nodes: Nodes) -> dict[str, int]:
    return {kind: len(each) for kind, each in nodes.items()}


def _number(targets: np.ndarray, reached: list[np.ndarray], size: int) -> tuple[np.ndarray, np.ndarray]:
    """The targets followed by the other nodes reached, and each node's place among them."""
    others = np.zeros(size, dtype=bool)
    for sources in reached:
        others[sources] = True
    others[targets] = False
    nodes = np.concatenate([targets, np.flatnonzero(others)])
    places = np.empty(size, np.int32)
    places[nodes] = np.arange(len(nodes))
    return nodes, places
