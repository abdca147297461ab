"""The study's losses. Each gives one value for each example: a real pair and its negatives."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from .pairs import Examples


def focal(logits: Tensor, examples: Examples, alpha: float, gamma: float) -> Tensor:
    """Lin et al. (2017): alpha (1 - p)^gamma times the cross-entropy, where p is the true label's chance.

    `logits` is [examples, columns]. With alpha 1 and gamma 0 this is binary cross-entropy.
    """
    margins = torch.cat([logits[:, :1], -logits[:, 1:]], dim=1)
    missed = (gamma * functional.logsigmoid(-margins)).exp()
    return _per_example(-alpha * missed * functional.logsigmoid(margins), examples)


def multi_label(logits: Tensor, examples: Examples, labels: np.ndarray) -> Tensor:
    """Binary cross-entropy on each output. `labels` is [examples, outputs]; negatives are all zeros."""
    targets = torch.zeros_like(logits)
    targets[:, 0] = torch.from_numpy(labels).to(logits)
    losses = functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
    return _per_example(losses.mean(2), examples)


def edge_type(logits: Tensor, examples: Examples, classes: np.ndarray) -> Tensor:
    """Cross-entropy over "no edge", whose logit is zero, and the outputs, of which `classes` are right."""
    targets = torch.zeros(logits.shape[:2], dtype=torch.long, device=logits.device)
    targets[:, 0] = torch.from_numpy(classes + 1)
    chances = functional.pad(logits, (1, 0)).log_softmax(2)
    return _per_example(-chances.gather(2, targets[:, :, None])[:, :, 0], examples)


def triplet(similarity: Tensor, examples: Examples, margin: float) -> Tensor:
    """How far the real pair is from leading each negative by the margin."""
    usable = torch.tensor(examples.usable[:, 1:], device=similarity.device)
    return ((margin + similarity[:, 1:] - similarity[:, :1]).relu() * usable).mean(1)


def _per_example(losses: Tensor, examples: Examples) -> Tensor:
    """The real pair weighs as much as all its negatives together."""
    weighted = losses * torch.tensor(examples.usable, device=losses.device)
    return (weighted[:, 0] + weighted[:, 1:].mean(1)) / 2
