"""Fits a ranker to its examples. Under torchrun each process takes its share of every batch."""

import copy
from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from ...errors import NotFinite
from ...training import cluster
from .config import HybridConfig
from .examples import Examples
from .ranker import MEMBERS, Ranker

BATCH = 64
MIN_STEPS = 24  # between two validations
PATIENCE = 2
HAIR = 0.002  # a smaller gain in the loss is no reason to go on
VALIDATION_LISTS = 3000
AVERAGING = 0.98  # of the weights, from step to step


def list_losses(scores: Tensor, offsets: Tensor, labels: Tensor) -> Tensor:
    """For each list, the softmax loss of its hits. Every list weighs alike, as it does in the metrics."""
    scores = scores + offsets.clamp(min=-1e4)
    surprise = torch.where(labels, -scores.log_softmax(-2), 0)
    return (surprise.sum(-2) / labels.sum(-2).clamp(min=1)).sum(-1)


def finite(loss: Tensor) -> float:
    if not loss.isfinite():
        raise NotFinite("the loss is not finite, so training stopped; lower learning_rate")
    return loss.item()


class RankerTrainer:
    """Each member leaves out one fold, a stretch of time, and those folds together say when to stop."""

    def __init__(self, ranker: Ranker, examples: Examples, config: HybridConfig) -> None:
        self._ranker, self.examples, self._config = ranker, examples, config
        self._count = len(examples.anchors)
        self._folds = torch.arange(self._count, device=examples.anchors.device) * MEMBERS // self._count

    def fit(self) -> list[float]:
        """Leaves the best weights, and returns the validation loss of each epoch."""
        rows = torch.arange(0, self._count, -(-self._count // VALIDATION_LISTS))
        offsets, labels = self.examples.offsets[rows], self.examples.labels[rows]
        losses, best = [], {}
        for average in self._epochs(self._config.epochs):
            losses.append(finite(list_losses(self.out_of_fold(rows, average), offsets, labels).mean()))
            if losses[-1] == min(losses):
                best = copy.deepcopy(average.state_dict())
            good_since = next(epoch for epoch, loss in enumerate(losses) if loss <= min(losses) + HAIR)
            if cluster.agreed(len(losses) - good_since > PATIENCE):
                break
        self._ranker.load_state_dict(best)
        return losses

    def resume(self) -> None:
        """One more epoch, for a fitted ranker that has newer lists to learn from."""
        [average] = self._epochs(1)
        finite(average.size())
        self._ranker.load_state_dict(average.state_dict())

    @torch.no_grad()
    def out_of_fold(self, rows: Tensor, ranker: Ranker) -> Tensor:
        """Each list's scores by the member that left it out."""
        own = rows.tensor_split(cluster.size())[cluster.rank()]
        parts = [
            _scores(ranker, self.examples.take(some))[self._folds[some], torch.arange(len(some))]
            for some in own.split(BATCH)
        ]
        return torch.cat(cluster.gathered(torch.cat(parts).cpu())).to(self._folds.device)

    def _epochs(self, count: int) -> Iterator[Ranker]:
        """After each epoch, the moving average of the weights."""
        ranker, config = self._ranker, self._config
        groups = [
            {"params": [p for p in ranker.parameters() if p.dim() > 1]},
            {"params": [p for p in ranker.parameters() if p.dim() == 1], "weight_decay": 0},
        ]
        optimiser = torch.optim.AdamW(groups, config.learning_rate, weight_decay=config.weight_decay)
        average = AveragedModel(ranker, multi_avg_fn=get_ema_multi_avg_fn(AVERAGING))
        network = cluster.parallel(ranker)
        # Lists come newest first, and the newest are drawn most often, since a site changes.
        chances = torch.exp(-torch.arange(self._count) / self._count)
        for _ in range(count):
            for _ in range(max(MIN_STEPS, self._count // BATCH // 2)):
                optimiser.zero_grad()
                loss = self._loss(network, torch.multinomial(chances, min(BATCH, self._count)))
                (loss + config.shrinkage / self._count * ranker.size()).backward()
                optimiser.step()
                average.update_parameters(ranker)
            yield average.module  # pyright: ignore[reportReturnType]

    def _loss(self, network: nn.Module, rows: Tensor) -> Tensor:
        """The sum over members of their mean loss, scaled so that averaging the processes gives the whole."""
        members = torch.arange(MEMBERS, device=self._folds.device)[:, None]
        learns = (self._folds[rows] != members) | (self._count == 1)
        weights = learns / learns.sum(1, keepdim=True).clamp(min=1) * cluster.size()
        own = slice(cluster.rank(), None, cluster.size())
        batch = self.examples.take(rows[own])
        return (list_losses(_scores(network, batch), batch.offsets, batch.labels) * weights[:, own]).sum()


def _scores(network: nn.Module, batch: Examples) -> Tensor:
    """Members x lists x candidates x 2."""
    return network(batch.subgraphs.batch(batch.features)).view(MEMBERS, *batch.offsets.shape)
