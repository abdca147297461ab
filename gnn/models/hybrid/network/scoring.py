"""The network: from a batch of subgraphs to each candidate's score for view and for answer."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from .messages import CONVOLUTIONS, EdgeType
from .subgraphs import Batch

MEMBERS = 4
OUTPUTS = 3  # a score that the two tasks have in common, and what each adds to it
LIMIT = 6  # standard deviations
ROWS_AT_ONCE = 512  # the activations then stay in the processor's cache


class Perceptron(NamedTuple):
    """Trained members as one, which scores in a few large steps."""

    shift: Tensor
    scale: Tensor
    first: Tensor  # two rows for the linear model, and then the hidden units
    bias: Tensor
    second: Tensor
    third: Tensor

    def __call__(self, inputs: Tensor) -> Tensor:
        """Candidates x 2, from their features and any messages."""
        if inputs.is_cpu and len(inputs) > ROWS_AT_ONCE:
            return torch.cat([self(part) for part in inputs.split(ROWS_AT_ONCE)])
        standard = torch.addcmul(self.shift, inputs, self.scale).clamp_(-LIMIT, LIMIT)
        projected = torch.addmm(self.bias, self.first, standard.T)
        hidden = torch.bmm(self.second, projected[2:].relu_().unflatten(0, (MEMBERS, -1))).relu_()
        return torch.addmm(projected[:2], self.third, hidden.flatten(0, 1)).T


class ScoringNetwork(nn.Module):
    """Messages join a candidate's features, and a small ensemble scores them.

    Each member is a linear model plus a two-layer perceptron. They share the convolutions.
    """

    def __init__(self, features: int, hidden: int, messages: str, edge_types: Sequence[EdgeType]) -> None:
        super().__init__()
        convs = [CONVOLUTIONS[messages](kind) for kind in edge_types if messages in CONVOLUTIONS]
        self.convs = nn.ModuleList(convs)
        self.message_reasons = [conv.kind.reason for conv in convs for _ in range(conv.width)]
        inputs = features + len(self.message_reasons)
        self.mean, self.scale = nn.Buffer(torch.zeros(inputs)), nn.Buffer(torch.ones(inputs))
        self.first = nn.Linear(inputs, MEMBERS * hidden)
        self.second = nn.Parameter(torch.randn(MEMBERS, hidden, hidden // 2) / hidden**0.5)
        self.third = nn.Parameter(torch.zeros(MEMBERS, hidden // 2, OUTPUTS))
        self.direct = nn.Parameter(torch.zeros(MEMBERS, inputs, OUTPUTS))

    @property
    def device(self) -> torch.device:
        return self.mean.device

    def forward(self, batch: Batch) -> Tensor:
        """Members x candidates x 2."""
        width, units = batch.candidates.shape[1], self.first.out_features
        weights = torch.cat([self.first.weight, self.direct.mT.flatten(0, 1)]).T
        scale = self.scale[:width]
        features = torch.addcmul(-self.mean[:width] * scale, batch.candidates, scale).clamp_(-LIMIT, LIMIT)
        # Apart from the messages, so that no gradient is computed for the features.
        projected = features @ weights[:width]
        projected.addmm_(self.messages(batch).clamp(-LIMIT, LIMIT), weights[width:])
        hidden = (projected[:, :units] + self.first.bias).relu_().unflatten(1, (MEMBERS, -1)).transpose(0, 1)
        linear = projected[:, units:].unflatten(1, (MEMBERS, OUTPUTS)).transpose(0, 1)
        return _by_task(torch.baddbmm(linear, (hidden @ self.second).relu_(), self.third))

    def messages(self, batch: Batch) -> Tensor:
        """What each candidate receives."""
        found = (conv(batch.edges[conv.kind], batch.candidates) for conv in self.convs)  # pyright: ignore[reportArgumentType]
        return torch.cat([batch.candidates[:, :0], *found], 1)

    @torch.no_grad()
    def merged(self, with_messages: bool = True) -> Perceptron:
        """The mean of the members."""
        inputs = slice(len(self.mean) - len(self.message_reasons) * (not with_messages))
        return Perceptron(
            shift=-(self.mean * self.scale)[inputs],
            scale=self.scale[inputs],
            first=torch.cat([_by_task(self.direct.mean(0)).T, self.first.weight])[:, inputs].contiguous(),
            bias=nn.functional.pad(self.first.bias, (2, 0))[:, None],
            second=self.second.mT.contiguous(),
            third=_by_task(self.third.flatten(0, 1)).T.contiguous() / MEMBERS,
        )

    def size(self) -> Tensor:
        """The sum of squared weights, where those next to the output count most."""
        inner = self.first.weight.square().sum() + self.second.square().sum()
        return self.direct.square().sum() + self.third.square().sum() + 0.1 * inner

    def standardise(self, sample: Tensor, is_used: Tensor) -> None:
        """A feature that never varied in training is ignored later, since its weights learned nothing."""
        spread = sample.std(0, correction=0)
        self.mean[: len(is_used)] = sample.mean(0)
        self.scale[: len(is_used)] = is_used * (spread > 1e-4) / spread.clamp(min=0.25)


def _by_task(outputs: Tensor) -> Tensor:
    return outputs[..., :1] + outputs[..., 1:]
