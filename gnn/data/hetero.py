"""A snapshot as PyTorch Geometric's `HeteroData`."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from .snapshot import Snapshot, ends
from .storage import read_snapshot

if TYPE_CHECKING:
    from torch_geometric.data import HeteroData


def load_snapshot(folder: Path | str) -> "HeteroData":
    """Read what `mednet export` wrote.

    Each node type has `id` and its columns: tensors for numbers and flags, lists for text. Each edge
    type has `edge_index` and `first_at`, and activity also `count` and `last_at`. Times are seconds
    since 1970, and `now` is the newest event.
    """
    return to_hetero(read_snapshot(folder))


def to_hetero(snapshot: Snapshot) -> "HeteroData":
    import torch

    from ..pyg import HeteroData

    data = HeteroData()
    data.now = snapshot.now
    for kind, nodes in snapshot.nodes.items():
        data[kind].num_nodes = len(nodes)
        for name, column in nodes.reset_index().items():
            numeric = column.dtype.kind in "bf"
            data[kind][name] = torch.tensor(column.to_numpy()) if numeric else column.tolist()
    for relation, edges in snapshot.edges.items():
        store = data[relation.source, relation.name, relation.target]
        store.edge_index = torch.from_numpy(np.stack(ends(edges))).long()
        for name, column in edges.drop(columns=["source", "target"]).items():
            store[name] = torch.tensor(column.to_numpy())
    return data
