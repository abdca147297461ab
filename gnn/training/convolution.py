"""The convolution of every graph network here."""

from collections.abc import Callable, Sequence
from typing import Any

from torch import Tensor, nn

from ..algebra.adjacency import sparse_product
from ..data.relations import Relation
from ..pyg import HeteroData, MessagePassing
from .blocks import target_counts
from .graph import both_ways, node_kinds

Features = dict[str, Tensor]


class RelationalConv(MessagePassing):
    """x'[v] = W[kind of v] x[v] + b + the sum over relations r of W[r] mean(x[u] for u in N_r(v)).

    With one relation each way this is GraphSAGE (Hamilton et al., 2017), PyG's `SAGEConv`; with several it is
    R-GCN (Schlichtkrull et al., 2018), PyG's `RGCNConv`. Edge weights weight the mean.
    Shapes are [nodes, width], by kind, and `block` comes from `block_of`.
    """

    def __init__(self, relations: Sequence[Relation], width: int, bias: bool = True) -> None:
        super().__init__(aggr="sum")  # a target's edge weights sum to one
        self.own = nn.ModuleDict({kind: nn.Linear(width, width, bias) for kind in node_kinds(relations)})
        self.neighbours = nn.ModuleDict(
            {"-".join(relation): nn.Linear(width, width, bias=False) for relation in both_ways(relations)}
        )

    def forward(self, x: Features, block: HeteroData) -> Features:
        out = {kind: self.own[kind](first_rows(x[kind], n)) for kind, n in target_counts(block).items()}
        for (source, name, target), edges in block.edge_items():
            linear = self.neighbours[f"{source}-{name}-{target}"]
            # The two steps commute, so the dense one runs on the side that has fewer nodes.
            if len(x[source]) < len(out[target]):
                out[target] += self._mean(linear(x[source]), edges)
            else:
                out[target] += linear(self._mean(x[source], edges))
        return out

    def message_and_aggregate(  # pyright: ignore[reportIncompatibleMethodOverride]
        self, adj_t: Tensor, x: Tensor, transposed: Callable[[], Tensor]
    ) -> Tensor:
        """One sparse product, so that no message is ever held in memory."""
        if isinstance(adj_t, Tensor):
            return sparse_product(adj_t, x, transposed)
        return adj_t.matmul(x.float())  # torch-sparse's own type

    def _mean(self, x: Tensor, edges: Any) -> Tensor:
        return self.propagate(edges.adj_t, x=x, transposed=edges.get("transposed"))


def first_rows(x: Tensor, count: int) -> Tensor:
    return x if count == len(x) else x[:count]  # a slice costs a whole zeroed tensor in the backward pass
