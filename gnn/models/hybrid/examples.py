"""Lists to learn from, with the events that followed them."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from ...algebra.rows import chunks, found
from .candidates import Candidates
from .evidence import Side
from .subgraphs import Subgraphs

KEPT_CANDIDATES = 96
MAX_POSITIVES = 24
PLACE_OFFSET = 6.0  # a negative is kept with a weight of 1 / (its place in its source + this)
ALWAYS_KEPT = 1e6


class Examples(NamedTuple):
    """Lists x sampled candidates. The last axis of `offsets` and `labels` is view, answer.

    An offset is the log of how many candidates one stands for, and -inf if it is not eligible.
    """

    anchors: Tensor
    others: Tensor
    features: Tensor
    offsets: Tensor
    labels: Tensor
    events: Tensor
    sources: Tensor
    edges: Tensor

    @classmethod
    def of(cls, *parts: Tensor) -> Self:
        """On the host, in half precision, and without the lists that hold no hit."""
        examples = cls(*(part.cpu().half() if part.is_floating_point() else part.cpu() for part in parts))
        return examples._replace(offsets=examples.offsets.float()).take(examples.labels.flatten(1).any(1))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(torch.cat, zip(*parts, strict=True)))

    @property
    def subgraphs(self) -> Subgraphs:
        return Subgraphs(self.events, self.sources, self.edges)

    def take(self, rows: Tensor) -> Self:
        return type(self)(*(part[rows] for part in self))


def horizon_examples(
    side: Side, anchors: np.ndarray, wanted: Sequence[sp.csr_array], random: np.random.Generator
) -> list[Examples]:
    """`wanted` is anchors' side x other side, for view and for answer."""
    return [_examples(side, rows, wanted, random) for rows in chunks(anchors, len(side.prior))]


def _examples(
    side: Side, anchors: np.ndarray, wanted: Sequence[sp.csr_array], random: np.random.Generator
) -> Examples:
    shortlist = side.shortlist(anchors)
    candidates = Candidates(*(part.cpu() for part in shortlist[:3]))
    hits = np.stack([found(truth[anchors], candidates.others.numpy()) for truth in wanted], -1)
    labels = torch.from_numpy(hits) & candidates.open
    columns, offsets = _thin_out(candidates, labels.any(-1), random)
    picked = torch.arange(len(anchors))[:, None], columns
    offsets = torch.where(candidates.open[picked], offsets[..., None], -torch.inf)
    others, labels = candidates.others[picked], labels[picked] & offsets.isfinite()
    features = side.inputs(anchors, shortlist, columns.to(side.prior.device))
    return Examples.of(torch.from_numpy(anchors), others, features, offsets, labels, *side.subgraphs(anchors, others))


def _thin_out(candidates: Candidates, positive: Tensor, random: np.random.Generator) -> tuple[Tensor, Tensor]:
    """Priority sampling (Duffield 2007): keep the hits and most of the hard negatives, without bias."""
    weights = candidates.open.any(-1) / (candidates.places + PLACE_OFFSET)
    weights = torch.where(positive & (positive.sum(1, keepdim=True) <= MAX_POSITIVES), ALWAYS_KEPT, weights)
    spare = max(KEPT_CANDIDATES + 1 - weights.shape[1], 0)
    weights = torch.nn.functional.pad(weights, (0, spare))
    priorities = weights / torch.from_numpy(1 - random.random(weights.shape, np.float32))
    priorities, columns = priorities.topk(KEPT_CANDIDATES + 1)
    kept = weights.gather(1, columns[:, :-1])
    offsets = torch.where(kept > 0, (priorities[:, -1:] / kept).clamp(min=1).log(), -torch.inf)
    return columns[:, :-1] * (kept > 0), offsets
