"""Trains a network in stages, on mini-batches whose labels are hidden from their own messages."""

import copy
import logging
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ...data.relations import Relation
from ...errors import GnnError, NotFinite
from ...training import cluster
from ...training.pairs import PAIR_RELATIONS, Examples
from ..base import Context
from .batches import TRAINING_FOLDS, Batch, Batches
from .network import Ends, Network

Loss = Callable[[Ends, Examples], Tensor]
# Multiples of the learning rate: a head has few weights, and a category is seldom touched.
RATES = {"encoder": 1, "categories": 3, "heads": 10}

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Stage:
    """`labels` flags the rows of `Pairs` to learn from, and `loss` gives one value for each example.

    A negative has another node of the kind `replaced`, and none of the relations `avoid`.
    """

    name: str
    labels: np.ndarray
    loss: Loss
    trained: Sequence[nn.Module]
    epochs: int
    avoid: Sequence[Relation] = PAIR_RELATIONS
    replaced: str = "question"
    epoch_size: int | None = None


class Trainer:
    def __init__(self, network: Network, batches: Batches, context: Context) -> None:
        self.network, self.batches, self.context = network, batches, context
        self.config = batches.inputs.config
        self.history: list[dict[str, Any]] = []
        self._pieces = 1

    def run(self, stage: Stage) -> bool:
        """Leaves the weights of the best validation loss; false if there was nothing to learn from."""
        if not stage.epochs or not self.batches.can_train(stage.labels):
            return False
        optimiser = self._optimiser(stage)
        objective = cluster.parallel(_Objective(self.network, self.batches, stage))
        best, best_loss, stale = None, math.inf, 0
        for epoch in self.context.progress(range(1, stage.epochs + 1), f"Training ({stage.name})"):
            training = self._train(stage, objective, optimiser)
            validation = self._validate(stage)
            self._record(stage, epoch, training, validation, optimiser.param_groups[0]["lr"])
            loss = training if validation is None else validation
            stale = 0 if loss < best_loss else stale + 1
            if not stale:
                best, best_loss = copy.deepcopy(self.network.state_dict()), loss
            elif stale == self.config.stop_after:
                break
            elif stale % self.config.halve_after == 0:
                for group in optimiser.param_groups:
                    group["lr"] /= 2
        self.network.load_state_dict(best or {})
        return True

    def _optimiser(self, stage: Stage) -> torch.optim.Optimizer:
        self.network.requires_grad_(False)
        for module in stage.trained:
            module.requires_grad_(True)
        groups = [
            {
                "params": self.network.get_submodule(part).parameters(),
                "lr": self.config.learning_rate * factor,
            }
            for part, factor in RATES.items()
        ]
        return torch.optim.AdamW(groups, weight_decay=self.config.weight_decay, fused=True)

    def _train(self, stage: Stage, objective: nn.Module, optimiser: torch.optim.Optimizer) -> float:
        self.network.train(self.network.encoder in stage.trained)  # a frozen encoder drops nothing
        losses = []
        for batch in self._epoch(stage):
            losses.append(self._gradients(objective, batch))
            self._check(stage, losses[-1])
            optimiser.step()
        return float(np.mean(losses))

    def _epoch(self, stage: Stage) -> Iterator[Batch]:
        count, size = len(TRAINING_FOLDS), self.config.batch_size
        if stage.epoch_size:
            count = max(3 * count, math.ceil(stage.epoch_size / size))
            size = math.ceil(stage.epoch_size / count)
        for fold, labels in self.batches.labels(stage.labels, count, size):
            yield self.batches.batch(fold, labels, stage.replaced, stage.avoid)

    def _gradients(self, objective: nn.Module, batch: Batch) -> float:
        """After running out of memory, this and all later batches are taken in twice as many pieces."""
        while True:
            self.network.zero_grad()
            try:
                return sum(cluster.gathered(self._loss(objective, batch, backward=True)))
            except torch.OutOfMemoryError:
                self._shrink(batch)
            torch.cuda.empty_cache()

    def _loss(self, objective: nn.Module, batch: Batch, backward: bool) -> float:
        """This process's share of the batch's mean loss."""
        total, count = 0.0, self._pieces * cluster.size()
        for piece in range(cluster.rank(), count, cluster.size()):
            loss = objective(batch, piece, count) / len(batch.examples.pairs)
            if backward:
                (loss * cluster.size()).backward()  # the processes' gradients are then averaged
            total += loss.item()
        return total

    def _shrink(self, batch: Batch) -> None:
        if cluster.size() > 1 or self._pieces >= len(batch.examples.pairs):
            raise GnnError("the device ran out of memory; lower batch_size, fanout or width") from None
        self._pieces *= 2
        log.warning("The device ran out of memory; taking each batch in %d pieces.", self._pieces)

    @torch.no_grad()
    def _validate(self, stage: Stage) -> float | None:
        batch = self.batches.validation(stage.labels, stage.replaced, stage.avoid)
        if batch is None:
            return None
        objective = _Objective(self.network.eval(), self.batches, stage)
        loss = sum(cluster.gathered(self._loss(objective, batch, backward=False)))
        self._check(stage, loss)
        return loss

    def _check(self, stage: Stage, loss: float) -> None:
        if not math.isfinite(loss):
            raise NotFinite(f"the loss of the {stage.name} stage is not finite; lower learning_rate")

    def _record(self, stage: Stage, epoch: int, loss: float, validation: float | None, rate: float) -> None:
        figures = {"loss": loss, "validation_loss": validation, "learning_rate": rate}
        self.history.append({"stage": stage.name, "epoch": epoch, **figures})
        log.debug("%s", self.history[-1])


class _Objective(nn.Module):
    """The summed loss of one piece of a batch, as a module that DistributedDataParallel can wrap."""

    def __init__(self, network: Network, batches: Batches, stage: Stage) -> None:
        super().__init__()
        self.network, self._batches, self._stage = network, batches, stage

    def forward(self, batch: Batch, piece: int, count: int) -> Tensor:
        # A process with no example of its own still takes part, with weight zero.
        spare = piece >= len(batch.examples.pairs)
        examples = batch.examples.part(0 if spare else piece, count)
        ends = self._batches.encode(self.network, batch, examples)
        return self._stage.loss(ends, examples).sum() * (not spare)
