"""The convolution of every graph network here."""

from collections.abc import Sequence

from torch import Tensor, nn

from ..data.relations import Relation
from .graph import both_ways, node_kinds
from .sampling import Block

Features = dict[str, Tensor]


class RelationalConv(nn.Module):
    """x'[v] = W[kind of v] x[v] + b + the sum over relations r of W[r] mean(x[u] for u in N_r(v)).

    With one relation each way this is GraphSAGE (Hamilton et al., 2017); with several it is R-GCN
    (Schlichtkrull et al., 2018). Edge weights weight the mean. Shapes are [nodes, width], by kind.
    """

    def __init__(self, relations: Sequence[Relation], width: int, bias: bool = True) -> None:
        super().__init__()
        self.own = nn.ModuleDict({kind: nn.Linear(width, width, bias) for kind in node_kinds(relations)})
        self.neighbours = nn.ModuleDict(
            {"-".join(relation): nn.Linear(width, width, bias=False) for relation in both_ways(relations)}
        )

    def forward(self, x: Features, block: Block) -> Features:
        out = {kind: self.own[kind](first_rows(x[kind], count)) for kind, count in block.targets.items()}
        for relation, edges in block.edges.items():
            linear, sources = self.neighbours["-".join(relation)], x[relation.source]
            # The two steps commute, so the dense one runs on the side that has fewer nodes.
            if len(sources) < block.targets[relation.target]:
                out[relation.target] += edges.mean(linear(sources))
            else:
                out[relation.target] += linear(edges.mean(sources))
        return out


def first_rows(x: Tensor, count: int) -> Tensor:
    return x if count == len(x) else x[:count]  # a slice costs a whole zeroed tensor in the backward pass
