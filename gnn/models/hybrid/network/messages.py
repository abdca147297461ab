"""Messages to a candidate, from the doctor's events and from its own readers."""

from typing import NamedTuple

from torch import Tensor, nn

from ....pyg import MessagePassing

MESSAGE_WIDTH = 16
BY_PLACE, BY_AGE = 0, 1  # the columns of an event or a reader that fade


class EdgeType(NamedTuple):
    """Edges into the candidates. `reason` is the code that a list gives when their messages lift a pair."""

    source: str
    source_width: int
    edge_width: int
    reason: str


class Edges(NamedTuple):
    """Of one type, with the features `x` of their sources."""

    x: Tensor
    edge_index: Tensor
    edge_attr: Tensor


class LearnedConv(MessagePassing):
    """m = relu(W edge + U source); a candidate gets log(1 + the sum of sigmoid(a . m) m) over its edges.

    The attention is not normalised, so that five like events say more than one.
    """

    def __init__(self, kind: EdgeType) -> None:
        super().__init__(aggr="sum")
        self.kind, self.width = kind, MESSAGE_WIDTH
        self.edge = nn.Linear(kind.edge_width, MESSAGE_WIDTH)
        self.source = nn.Linear(kind.source_width, MESSAGE_WIDTH, bias=False)
        self.attention = nn.Linear(MESSAGE_WIDTH, 1)

    def forward(self, edges: Edges, candidates: Tensor) -> Tensor:
        x = self.source(edges.x), candidates
        return self.propagate(edges.edge_index, x=x, edge_attr=edges.edge_attr).log1p()

    def message(self, x_j: Tensor, edge_attr: Tensor) -> Tensor:  # pyright: ignore[reportIncompatibleMethodOverride]
        messages = (self.edge(edge_attr) + x_j).relu_()
        return messages * self.attention(messages).sigmoid()


class FixedSums(MessagePassing):
    """The same edges with nothing learned: each feature summed twice, fading by place and by age."""

    def __init__(self, kind: EdgeType) -> None:
        super().__init__(aggr="sum")
        self.kind, self.width = kind, 2 * kind.edge_width

    def forward(self, edges: Edges, candidates: Tensor) -> Tensor:
        x = edges.x[:, [BY_PLACE, BY_AGE]], candidates
        sums = self.propagate(edges.edge_index, x=x, edge_attr=edges.edge_attr)
        return sums.abs().log1p().copysign(sums)

    def message(self, x_j: Tensor, edge_attr: Tensor) -> Tensor:  # pyright: ignore[reportIncompatibleMethodOverride]
        return (x_j[:, :, None] * edge_attr[:, None]).flatten(1)


CONVOLUTIONS = {"learned": LearnedConv, "sums": FixedSums}
