"""Which few of all questions, or of all doctors, are worth ranking."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ...algebra.rows import largest
from . import features
from .features import Feature

Blocks = dict[Feature, Tensor]  # anchors x all nodes of the other side
Sources = dict[str, tuple[Tensor, int]]  # scores, and how many to take

BY_CONTENT = (
    features.WORDS,
    features.WORDS_ANSWERED,
    features.TOPIC_READ,
    features.ASKER,
    features.CITES_YOU,
    features.SPECIALTY_WORDS,
)
PERSONAL = (features.READERS, features.REGRESSION, *BY_CONTENT)
SOUGHT_BY = (*PERSONAL, features.SPECIALTY_NAMED, features.SEEN_VIEWED, features.READERS_LATELY)
SEEN_SHARE = 0.075
PRIOR_TILT = 0.25  # the power of the prior by which personal evidence is weighted
IMAGINED_LISTS = 0.5  # for each source, so that none is ever ruled out
EM_STEPS = 50
TINY = 1e-20


class Candidates(NamedTuple):
    """Anchors x candidates. `open` says, for view and for answer, whether the pair is eligible."""

    others: Tensor
    places: Tensor  # the position of each candidate in the source that found it
    open: Tensor


def choose(sources: Sources, free: Tensor, unseen: Tensor) -> Candidates:
    """Each source in turn adds its best nodes among those that are still `free`.

    The first is `seen`. It alone may offer what is not `unseen`, and only to be answered.
    """
    free, found = free.float(), []
    for name, (scores, count) in sources.items():
        is_seen = name == "seen"
        values, others = largest(scores * free, min(count, free.shape[1]))
        free.scatter_(1, others, free.gather(1, others) * (values <= 0))
        if is_seen:
            free *= unseen
        places = torch.arange(others.shape[1], device=others.device).expand_as(others)
        found.append((others, places, torch.stack([(values > 0) & (not is_seen), values > 0], -1)))
    return Candidates(*(torch.cat(parts, 1) for parts in zip(*found, strict=True)))


@dataclass(frozen=True, eq=False)
class Mixture:
    """The chance of the next event as a weighted sum of simple guesses: sorted pages, and personal evidence.

    The weights are fitted to each site, so its candidates come from wherever its readers do go.
    """

    pages: dict[str, Tensor]  # each sums to one
    prior: Tensor

    def scores(self, weights: Mapping[str, float], blocks: Blocks, unseen: Tensor) -> Tensor:
        total = torch.zeros(unseen.shape, device=unseen.device)
        for name, guess, scale in self._guesses(blocks, unseen, PERSONAL):
            total.addcmul_(guess, scale * weights.get(name, 0))
        for _, guess, scale in self._guesses(blocks, unseen, (features.SPECIALTY_NAMED,)):
            total.addcmul_(guess, scale * blocks[features.SPECIALTY_NAMED].amax(1, keepdim=True))
        return total.mul_(self.prior**PRIOR_TILT).add_(self.for_everyone(weights))

    def for_everyone(self, weights: Mapping[str, float]) -> Tensor:
        return torch.stack([page * weights.get(name, 0) for name, page in self.pages.items()]).sum(0) + TINY

    def likelihoods(self, blocks: Blocks, unseen: Tensor, hits: Tensor) -> pd.DataFrame:
        """For each hit, the chance that each guess gave it. The index is the hit's share of its list."""
        rows, columns = hits.nonzero().T
        chances = {name: page[columns] for name, page in self.pages.items()}
        for name, guess, scale in self._guesses(blocks, unseen, PERSONAL):
            chances[name] = guess[rows, columns] * scale[rows, 0] * self.prior[columns] ** PRIOR_TILT
        shares = (1 / hits.sum(1))[rows].cpu().numpy()
        return pd.DataFrame({name: values.cpu().numpy() for name, values in chances.items()}, shares)

    def _guesses(
        self, blocks: Blocks, unseen: Tensor, wanted: tuple[Feature, ...]
    ) -> Iterator[tuple[str, Tensor, Tensor]]:
        """Evidence squared, which favours the strong, and what scales each row to one once it is tilted."""
        tilt, kept = self.prior**PRIOR_TILT, unseen.float()
        for feature in wanted:
            if feature in blocks:
                guess = (blocks[feature] * kept).clamp_(min=0).square_()
                yield feature.name, guess, 1 / (guess @ tilt)[:, None].clamp_(min=TINY)


def fit_weights(likelihoods: pd.DataFrame) -> dict[str, float]:
    """The mixture's weights of greatest likelihood, by expectation and maximisation."""
    chances, shares = likelihoods.fillna(0).to_numpy(float), likelihoods.index.to_numpy(float)
    counts = np.full(chances.shape[1], IMAGINED_LISTS)
    for _ in range(EM_STEPS):
        owed = chances * counts
        counts = shares @ (owed / (owed.sum(1, keepdims=True) + TINY)) + IMAGINED_LISTS
    return dict(zip(likelihoods.columns, (counts / counts.sum()).tolist(), strict=True))


def fixed_sources(blocks: Blocks, prior: Tensor, anchors: int, size: int) -> Sources:
    """Design 1 has no mixture: each source has a set share of the places."""

    def blend(*wanted: Feature) -> Tensor:
        total = (prior * 1e-4).repeat(anchors, 1)
        for block in (blocks[feature] for feature in wanted if feature in blocks):
            total.addcmul_(block, 1 / block.amax(1, keepdim=True).clamp(min=1e-9))
        return total

    return {
        "prior": (prior, round(size * 0.275)),
        "readers": (blend(features.REGRESSION, features.READERS_LATELY), round(size * 0.35)),
        "content": (blend(*BY_CONTENT).clamp_(min=1e-9).mul_(prior**PRIOR_TILT), round(size * 0.3)),
    }
