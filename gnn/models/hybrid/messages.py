"""What a candidate hears from the events in its subgraph."""

from torch import Tensor, nn

from ...pyg import HeteroData, MessagePassing
from .subgraphs import BY_AGE, BY_PLACE, EDGE_WIDTH, EVENT_WIDTH, INFORMS

MESSAGE_WIDTH = 16


class EventConv(MessagePassing):
    """m = relu(W edge + U event); a candidate gets log(1 + the sum of sigmoid(a . m) m) over its edges.

    The attention is not normalised, so that five like events say more than one.
    """

    width = MESSAGE_WIDTH

    def __init__(self) -> None:
        super().__init__(aggr="sum")
        self.edge = nn.Linear(EDGE_WIDTH, MESSAGE_WIDTH)
        self.event = nn.Linear(EVENT_WIDTH, MESSAGE_WIDTH, bias=False)
        self.attention = nn.Linear(MESSAGE_WIDTH, 1)

    def forward(self, data: HeteroData) -> Tensor:
        x, edges = (self.event(data["event"].x), data["candidate"].x), data[INFORMS]
        return self.propagate(edges.edge_index, x=x, edge_attr=edges.edge_attr).log1p()

    def message(self, x_j: Tensor, edge_attr: Tensor) -> Tensor:  # pyright: ignore[reportIncompatibleMethodOverride]
        messages = (self.edge(edge_attr) + x_j).relu_()
        return messages * self.attention(messages).sigmoid()


class FixedSums(MessagePassing):
    """The same edges with nothing learned: each feature summed twice, fading by place and by age."""

    width = 2 * EDGE_WIDTH

    def __init__(self) -> None:
        super().__init__(aggr="sum")

    def forward(self, data: HeteroData) -> Tensor:
        x, edges = (data["event"].x[:, [BY_PLACE, BY_AGE]], data["candidate"].x), data[INFORMS]
        return self.propagate(edges.edge_index, x=x, edge_attr=edges.edge_attr).log1p()

    def message(self, x_j: Tensor, edge_attr: Tensor) -> Tensor:  # pyright: ignore[reportIncompatibleMethodOverride]
        return (x_j[:, :, None] * edge_attr[:, None]).flatten(1)


CONVOLUTIONS = {"learned": EventConv, "sums": FixedSums}
