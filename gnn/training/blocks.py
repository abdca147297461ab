"""What one layer passes messages over, as PyG's `HeteroData`."""

from collections.abc import Callable, Mapping
from typing import Any, Protocol

from torch import Tensor

from ..data.relations import Relation
from ..pyg import HeteroData


class SparseEdges(Protocol):
    """`matrix` is targets x sources, in a sparse format that PyG takes. Its rows sum to one."""

    @property
    def matrix(self) -> Any: ...

    @property
    def transposed(self) -> Callable[[], Tensor] | None: ...


def block_of(
    sources: Mapping[str, int], targets: Mapping[str, int], edges: Mapping[Relation, SparseEdges]
) -> HeteroData:
    """Each kind has `num_nodes` sources. If it hears in this layer, the first `num_targets` are its targets.

    Each relation has PyG's `adj_t`, and `transposed`, which gives its transpose to the backward pass.
    """
    block = HeteroData()
    for kind, count in sources.items():
        block[kind].num_nodes = count
    for kind, count in targets.items():
        block[kind].num_targets = count
    for relation, each in edges.items():
        block[relation[:]].update({"adj_t": each.matrix, "transposed": each.transposed})
    return block


def target_counts(block: HeteroData) -> dict[str, int]:
    return {kind: nodes.num_targets for kind, nodes in block.node_items() if "num_targets" in nodes}
