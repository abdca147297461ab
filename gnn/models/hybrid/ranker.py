"""The network: from a batch of subgraphs to each candidate's score for view and for answer."""

import copy
from collections.abc import Sequence
from typing import Self

import torch
from torch import Tensor, nn

from ...pyg import HeteroData
from .messages import CONVOLUTIONS
from .subgraphs import EdgeType

MEMBERS = 4
OUTPUTS = 3  # a score that the two tasks have in common, and what each adds to it
EVERY = slice(None)
STANDARDISING_LISTS = 2000


class Ranker(nn.Module):
    """Messages join a candidate's features, and a small ensemble scores them.

    Each member is a linear model plus a two-layer perceptron. They share the convolutions.
    """

    def __init__(self, features: int, hidden: int, messages: str, heard: Sequence[EdgeType]) -> None:
        super().__init__()
        convs = [CONVOLUTIONS[messages](kind) for kind in heard if messages in CONVOLUTIONS]
        self.convs = nn.ModuleList(convs)
        self.message_reasons = [conv.kind.reason for conv in convs for _ in range(conv.width)]
        self.message_width = len(self.message_reasons)
        inputs = features + self.message_width
        self.mean, self.scale = nn.Buffer(torch.zeros(inputs)), nn.Buffer(torch.ones(inputs))
        self.first = nn.Linear(inputs, MEMBERS * hidden)
        self.second = nn.Parameter(torch.randn(MEMBERS, hidden, hidden // 2) / hidden**0.5)
        self.third = nn.Parameter(torch.zeros(MEMBERS, hidden // 2, OUTPUTS))
        self.direct = nn.Parameter(torch.zeros(MEMBERS, inputs, OUTPUTS))
        self._fixed: Tensor | None = None

    def forward(self, data: HeteroData) -> Tensor:
        """Members x candidates x 2."""
        features = data["candidate"].x
        projected = self.project(features, slice(features.shape[1]))
        return self._members(torch.addmm(projected, self.hear(data), self._weights()[features.shape[1] :]))

    def hear(self, data: HeteroData) -> Tensor:
        """Candidates x `message_width`."""
        return torch.cat([data["candidate"].x[:, :0], *(conv(data) for conv in self.convs)], 1)

    def project(self, inputs: Tensor, columns: slice = EVERY) -> Tensor:
        """What some columns add to the first layer and the linear model. A node's share can be reused."""
        return self._standard(inputs, columns) @ self._weights()[columns]

    def swap(self, projected: Tensor, columns: list[int], old: Tensor, new: Tensor) -> Tensor:
        """Changes a projection, in place, to what other values in some columns would have given."""
        change = self._standard(new, columns).sub_(self._standard(old, columns))
        return projected.addmm_(change, self._weights()[columns])

    def finish(self, projected: Tensor) -> Tensor:
        """[..., 2]: the members' mean."""
        return self._members(projected.flatten(0, -2)).mean(0).view(*projected.shape[:-1], 2)

    def placed(self, placement: Tensor) -> Self:
        """A copy that reads its features in other columns; see `features.placement`."""
        ranker, placement = copy.deepcopy(self), torch.block_diag(placement, torch.eye(self.message_width))
        ranker.mean, ranker.scale = placement @ self.mean, placement @ self.scale
        ranker.first.weight = nn.Parameter(self.first.weight @ placement.T)
        ranker.direct = nn.Parameter(placement @ self.direct)
        return ranker

    def frozen(self) -> Self:
        """For scoring alone, from now on and on this device: the weights are joined once."""
        self._fixed = self._weights().detach()
        return self

    def first_member(self) -> Self:
        ranker, hidden = copy.deepcopy(self), self.second.shape[1]
        ranker._fixed = None
        ranker.first.weight, ranker.first.bias = (nn.Parameter(x[:hidden]) for x in self.first.parameters())
        ranker.second, ranker.third, ranker.direct = (
            nn.Parameter(x[:1]) for x in (self.second, self.third, self.direct)
        )
        return ranker

    def size(self) -> Tensor:
        """The sum of squared weights, where those next to the output count most."""
        inner = self.first.weight.square().sum() + self.second.square().sum()
        return self.direct.square().sum() + self.third.square().sum() + 0.1 * inner

    def standardise(self, features: Tensor, used: Tensor) -> None:
        """A feature that never varied in training is ignored later, since its weights learned nothing."""
        sample = features[:: max(len(features) // STANDARDISING_LISTS, 1)].flatten(0, 1).float()
        spread = sample.std(0, correction=0)
        self.mean[: len(used)] = sample.mean(0)
        self.scale[: len(used)] = used * (spread > 1e-4) / spread.clamp(min=0.25)

    def _standard(self, inputs: Tensor, columns: slice | list[int]) -> Tensor:
        scale = self.scale[columns]
        return torch.addcmul(-self.mean[columns] * scale, inputs, scale).clamp_(-6, 6)

    def _weights(self) -> Tensor:
        if self._fixed is not None:
            return self._fixed
        return torch.cat([self.first.weight.T, self.direct.transpose(0, 1).flatten(1)], 1)

    def _members(self, projected: Tensor) -> Tensor:
        members = len(self.second)
        hidden, linear = projected.split([len(self.first.bias), members * OUTPUTS], 1)
        hidden = (hidden + self.first.bias).relu_().unflatten(1, (members, -1)).transpose(0, 1)
        scores = (hidden @ self.second).relu_() @ self.third
        scores = scores + linear.unflatten(1, (members, OUTPUTS)).transpose(0, 1)
        return scores[..., :1] + scores[..., 1:]
