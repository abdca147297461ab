"""The path of the `[sparse]` extra: PyG's loader samples, and torch-sparse aggregates."""

import warnings
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch

from ..algebra.adjacency import row_normalised
from ..errors import GnnError
from ..pyg import HeteroData
from .blocks import SparseEdges, block_of
from .sampling import NeighbourSampler, Subgraph, counts_of


class SparseTensorAdjacency:
    transposed = None  # torch-sparse keeps its own

    def __init__(self, matrix: sp.csr_array, device: torch.device) -> None:
        entries = row_normalised(matrix).tocoo()
        rows, columns = (torch.from_numpy(side).long() for side in entries.coords)
        weights = torch.from_numpy(entries.data)
        sparse = _torch_sparse().SparseTensor(rows, None, columns, weights, entries.shape)
        self.matrix = sparse.to(device)


class LoaderSampler(NeighbourSampler):
    """PyG's `LinkNeighborLoader` gives one subgraph for all layers, from which the labels are then cut."""

    def around(self, doctors: np.ndarray, questions: np.ndarray, hidden: np.ndarray) -> Subgraph:
        pairs = np.stack(np.broadcast_arrays(doctors, questions))
        batch, ends = self._load(pairs.reshape(2, -1))
        nodes = {kind: batch[kind].n_id.numpy() for kind in self.graph.sizes}
        shown, edges = self.shown(hidden), {}
        for relation, whole in self.graph.edges.items():
            store = batch[tuple(relation)]
            keep = shown[whole.pairs[store.e_id.numpy()]]
            if keep.any():
                sources, targets = store.edge_index.numpy()[:, keep]
                weights = whole.weights[store.e_id.numpy()[keep]]
                shape = len(nodes[relation.target]), len(nodes[relation.source])
                edges[relation] = self.adjacency(sp.csr_array((weights, (targets, sources)), shape=shape))
        block = block_of(counts_of(nodes), counts_of(nodes), edges)
        ends = ends.reshape(pairs.shape)
        rows = {"doctor": ends[0, :, : doctors.shape[1]], "question": ends[1, :, : questions.shape[1]]}
        return Subgraph(nodes, [block] * self.layers, rows)

    def adjacency(self, matrix: sp.csr_array) -> SparseEdges:
        return SparseTensorAdjacency(matrix, self.device)

    def _load(self, pairs: np.ndarray) -> tuple[Any, np.ndarray]:
        from torch_geometric.loader import LinkNeighborLoader

        data, sampler = self._sampler
        labelled = next(tuple(r) for r in self.graph.edges if (r.source, r.target) == ("doctor", "question"))
        labels: Any = labelled, torch.from_numpy(pairs).long()
        loader = LinkNeighborLoader(data, [], labels, neighbor_sampler=sampler, batch_size=pairs.shape[1])
        batch = next(iter(loader))
        return batch, batch[labelled].edge_label_index.numpy()

    @cached_property
    def _sampler(self) -> tuple[Any, Any]:
        from torch_geometric.sampler import NeighborSampler

        _torch_sparse()
        data = HeteroData()
        for kind, size in self.graph.sizes.items():
            data[kind].num_nodes = size
        for relation, edges in self.graph.edges.items():
            targets = np.repeat(np.arange(len(edges.starts) - 1), np.diff(edges.starts))
            data[relation[:]].edge_index = torch.from_numpy(np.stack([edges.sources, targets])).long()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Using 'NeighborSampler' without a 'pyg-lib'")
            return data, NeighborSampler(data, [self.fanout or -1] * self.layers)


def _torch_sparse() -> Any:
    try:
        import torch_sparse  # pyright: ignore[reportMissingImports]
    except (ImportError, OSError) as error:
        raise GnnError(
            "backend=torch-sparse needs an extra; install mednet-graph[sparse], or set backend=native"
        ) from error
    return torch_sparse
