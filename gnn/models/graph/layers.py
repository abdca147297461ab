"""The encoder of the study's models: a stack of convolutions."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ...data.relations import Relation
from ...pyg import HeteroData
from ...training.blocks import target_counts
from ...training.convolution import Features, RelationalConv, first_rows


class Encoder(nn.Module):
    """Convolutions with ReLU and dropout between them. With `skip`, the sum of all their outputs."""

    def __init__(
        self, relations: Sequence[Relation], width: int, layers: int, dropout: float, skip: bool
    ) -> None:
        super().__init__()
        self.convs = nn.ModuleList(RelationalConv(relations, width) for _ in range(layers))
        self.dropout, self.skip = dropout, skip

    def forward(self, x: Features, blocks: Sequence[HeteroData]) -> Features:
        outputs, wanted = [], target_counts(blocks[-1])
        for depth, block in enumerate(blocks):
            x = self.layer(depth, x, block)
            outputs.append({kind: first_rows(x[kind], count) for kind, count in wanted.items()})
        return self.combine(outputs)

    def layer(self, depth: int, x: Features, block: HeteroData) -> Features:
        return self.convs[depth]({k: self._between(each) for k, each in x.items()} if depth else x, block)

    def combine(self, outputs: Sequence[Features]) -> Features:
        """Unit vectors for doctors and questions, from each layer's output for them."""
        outputs = outputs if self.skip else outputs[-1:]
        return {
            kind: nn.functional.normalize(sum((x[kind] for x in outputs[1:]), outputs[0][kind]).float())
            for kind in ("doctor", "question")
        }

    def _between(self, x: Tensor) -> Tensor:
        if not self.training or not self.dropout:
            return x.relu()
        # As `nn.Dropout`, whose Bernoulli draws are much slower on a CPU than uniform ones.
        mask = torch.rand_like(x).ge_(self.dropout)
        return x.relu() * mask.div_(1 - self.dropout)
