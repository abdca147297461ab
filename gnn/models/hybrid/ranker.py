"""A small ensemble that turns the evidence about a pair into a score for view and one for answer."""

import copy
from collections.abc import Iterator
from typing import Self

import torch
from torch import Tensor, nn

from ...errors import NotFinite
from .config import HybridConfig
from .examples import Examples

MEMBERS = 4
BATCH = 64
MIN_STEPS = 24  # between two validations
PATIENCE = 3
EVERY = slice(None)


class Ranker(nn.Module):
    """Each member is a linear model plus a two-layer perceptron; the two tasks share a common score."""

    def __init__(self, features: int, hidden: int) -> None:
        super().__init__()
        self.mean, self.scale = nn.Buffer(torch.zeros(features)), nn.Buffer(torch.ones(features))
        self.first = nn.Linear(features, MEMBERS * hidden)
        self.second = nn.Parameter(torch.randn(MEMBERS, hidden, hidden // 2) / hidden**0.5)
        self.third = nn.Parameter(torch.zeros(MEMBERS, hidden // 2, 3))
        self.direct = nn.Parameter(torch.zeros(MEMBERS, features, 3))

    def forward(self, features: Tensor, member: int | None = None) -> Tensor:
        """[..., features] to [..., 2]: one member's scores, or the mean of all."""
        members = EVERY if member is None else slice(member, member + 1)
        return self.finish(self.project(features, EVERY, members), members)

    def project(self, features: Tensor, columns: slice, members: slice = EVERY) -> Tensor:
        """What some columns add to the first layer and the linear model. A node's share can be reused."""
        scale = self.scale[columns]
        x = torch.addcmul(-self.mean[columns] * scale, features, scale).clamp_(-6, 6)
        first = self.first.weight.unflatten(0, (MEMBERS, -1))[members].flatten(0, 1)
        return x @ torch.cat([first.T, self.direct[members].mean(0)], 1)[columns]

    def finish(self, projected: Tensor, members: slice = EVERY) -> Tensor:
        rows, bias = projected.flatten(0, -2), self.first.bias.view(MEMBERS, -1)[members]
        hidden = (rows[:, :-3].unflatten(1, bias.shape) + bias).relu_().transpose(0, 1)
        scores = ((hidden @ self.second[members]).relu_() @ self.third[members]).mean(0) + rows[:, -3:]
        return (scores[:, :1] + scores[:, 1:]).view(*projected.shape[:-1], 2)

    def placed(self, placement: Tensor) -> Self:
        """A copy that reads its features in other columns; see `features.placement`."""
        ranker = copy.deepcopy(self)
        ranker.mean, ranker.scale = placement @ self.mean, placement @ self.scale
        ranker.first.weight = nn.Parameter(self.first.weight @ placement.T)
        ranker.direct = nn.Parameter(placement @ self.direct)
        return ranker

    def size(self) -> Tensor:
        """The sum of squared weights, where those next to the output count most."""
        inner = self.first.weight.square().sum() + self.second.square().sum()
        return self.direct.square().sum() + self.third.square().sum() + 0.1 * inner

    def standardise(self, features: Tensor, used: Tensor) -> None:
        """A feature that never varied in training is ignored later, since its weights learned nothing."""
        sample = features[:: max(len(features) // 2000, 1)].flatten(0, 1).float()
        spread = sample.std(0, correction=0)
        self.mean, self.scale = sample.mean(0), used * (spread > 1e-4) / spread.clamp(min=0.25)


def list_losses(scores: Tensor, offsets: Tensor, labels: Tensor) -> Tensor:
    """For each list, the softmax loss of its hits. Every list weighs alike, as it does in the metrics."""
    scores = scores + offsets.clamp(min=-1e4)
    surprise = torch.where(labels, -scores.log_softmax(1), 0)
    return (surprise.sum(1) / labels.sum(1).clamp(min=1)).sum(1)


def fit_ranker(
    ranker: Ranker, examples: Examples, folds: Tensor, config: HybridConfig
) -> tuple[Tensor, list[float]]:
    """Each member leaves out one fold, a stretch of time, and those folds together say when to stop.

    Returns every list's scores by the member that never saw it, and the validation loss of each epoch.
    """
    decayed = [ranker.first.weight, ranker.second, ranker.third, ranker.direct]
    groups = [{"params": decayed}, {"params": [ranker.first.bias], "weight_decay": 0}]
    optimiser = torch.optim.AdamW(groups, config.learning_rate, weight_decay=config.weight_decay)
    average = torch.optim.swa_utils.AveragedModel(
        ranker, multi_avg_fn=torch.optim.swa_utils.get_ema_multi_avg_fn(0.95)
    )
    batches = [_batches(folds != member) for member in range(MEMBERS)]
    losses, best = [], {}
    while len(losses) < config.epochs and (not losses or len(losses) - _best_epoch(losses) <= PATIENCE):
        for _ in range(max(MIN_STEPS, len(folds) // BATCH // 2)):
            optimiser.zero_grad()
            for member, rows in enumerate(map(next, batches)):
                batch = examples.take(rows)
                list_losses(ranker(batch.features, member), batch.offsets, batch.labels).mean().backward()
            (config.shrinkage / len(folds) * ranker.size()).backward()
            optimiser.step()
            average.update_parameters(ranker)
        scores = _out_of_fold(average.module, examples, folds)
        losses.append(finite(list_losses(scores, examples.offsets, examples.labels).mean()))
        if losses[-1] == min(losses):
            best = {"scores": scores, "state": {k: v.clone() for k, v in average.module.state_dict().items()}}
    ranker.load_state_dict(best["state"])
    return best["scores"], losses


def finite(loss: Tensor) -> float:
    if not loss.isfinite():
        raise NotFinite("the loss is not finite, so training stopped; lower learning_rate")
    return loss.item()


def _best_epoch(losses: list[float]) -> int:
    """The first epoch that came within a hair of the best."""
    return next(epoch for epoch, loss in enumerate(losses) if loss <= min(losses) + 0.002)


def _batches(usable: Tensor) -> Iterator[Tensor]:
    """Lists come newest first, and the newest are drawn most often, since a site changes."""
    chances = torch.exp(-torch.arange(len(usable)) / len(usable)) * (usable.cpu() if usable.any() else 1)
    while True:
        yield torch.multinomial(chances, min(BATCH, int(chances.count_nonzero())))


@torch.no_grad()
def _out_of_fold(ranker: nn.Module, examples: Examples, folds: Tensor) -> Tensor:
    scores = torch.zeros_like(examples.offsets)
    for member in folds.unique().tolist():
        for rows in (folds == member).nonzero().flatten().split(BATCH):
            scores[rows] = ranker(examples.features[rows], member)
    return scores
