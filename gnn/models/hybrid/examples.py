"""Lists to learn from, with the events that followed them."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from ...algebra.rows import found
from .candidates import Candidates
from .evidence import Side
from .subgraphs import Subgraphs

KEPT_CANDIDATES = 96
PLACE_OFFSET = 6.0  # a negative is kept with a weight of 1 / (its place in its source + this)
ALWAYS_KEPT = 1e6


class Sample(NamedTuple):
    """The candidates that are kept for training, and their `slots` among all."""

    slots: Tensor
    others: Tensor
    offsets: Tensor
    labels: Tensor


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
    readers: Tensor

    @classmethod
    def of(cls, anchors: np.ndarray, sample: Sample, features: Tensor, subgraphs: Subgraphs) -> Self:
        """On the host, in half precision, and without the lists that hold no hit."""
        graphs = (part.half() if part.is_floating_point() else part for part in subgraphs)
        parts = features.half().cpu(), sample.offsets, sample.labels, *graphs
        return cls(torch.from_numpy(anchors), sample.others, *parts).take(sample.labels.flatten(1).any(1))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(torch.cat, zip(*parts, strict=True)))

    @property
    def subgraphs(self) -> Subgraphs:
        return Subgraphs(self.events, self.sources, self.edges, self.readers)

    def take(self, rows: Tensor) -> Self:
        return type(self)(*(part[rows] for part in self))


def horizon_examples(
    side: Side, anchors: np.ndarray, wanted: Sequence[sp.csr_array], random: np.random.Generator
) -> Examples:
    """`wanted` is the anchors' side x the other side, for view and for answer."""
    shortlist = side.shortlist(anchors)
    candidates = Candidates(*(part.cpu() for part in shortlist[:3]))
    hits = np.stack([found(truth[anchors], candidates.others.numpy()) for truth in wanted], -1)
    sample = thin_out(candidates, torch.from_numpy(hits), KEPT_CANDIDATES, random)
    features = side.inputs(anchors, shortlist, sample.slots.to(side.prior.device))
    return Examples.of(anchors, sample, features, side.subgraphs(anchors, sample.others))


def thin_out(candidates: Candidates, hits: Tensor, size: int, random: np.random.Generator) -> Sample:
    """Priority sampling (Duffield 2007): keep the hits and most of the hard negatives, without bias."""
    positive = (hits & candidates.open).any(-1)
    weights = candidates.open.any(-1) / (candidates.places + PLACE_OFFSET)
    weights = torch.where(positive & (positive.sum(1, keepdim=True) <= size // 4), ALWAYS_KEPT, weights)
    weights = torch.nn.functional.pad(weights, (0, max(size + 1 - weights.shape[1], 0)))
    priorities = weights / torch.from_numpy(1 - random.random(weights.shape, np.float32))
    priorities, slots = priorities.topk(size + 1)
    kept = weights.gather(1, slots[:, :-1])
    picked = torch.arange(len(slots))[:, None], slots[:, :-1] * (kept > 0)
    eligible = candidates.open[picked] & (kept > 0)[..., None]
    offsets = (priorities[:, -1:] / kept).clamp(min=1).log()[..., None].where(eligible, -torch.inf)
    return Sample(picked[1], candidates.others[picked], offsets, hits[picked] & eligible)
