"""Training examples: at many cuts in time, the evidence from before and the events from just after."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from ...algebra.rows import chunks, found
from ...data.relations import TASKS, VIEWED
from ...data.snapshot import Snapshot, ends
from ...data.splits import time_split
from ..base import Context
from .config import HybridConfig
from .evidence import Evidence, Shortlist, Side
from .graph import CutGraph
from .texts import Texts

MIN_CUTS = 4
KEPT_CANDIDATES = 96
MAX_POSITIVES = 24
PLACE_OFFSET = 6.0  # a negative is kept with a weight of 1 / (its place in its source + this)
ALWAYS_KEPT = 1e6
MAX_CELLS = 5e7  # anchors x other nodes, for one side of one cut
EDGE_BUDGET = 2e7  # edges, summed over all cuts


class Examples(NamedTuple):
    """Lists x sampled candidates. The last axis of `offsets` and `labels` is view, answer.

    An offset is the log of how many candidates one stands for, and -inf if it is not eligible.
    """

    anchors: Tensor
    others: Tensor
    features: Tensor
    offsets: Tensor
    labels: Tensor

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(torch.cat, zip(*parts, strict=True)))

    def take(self, rows: Tensor) -> Self:
        return type(self)(*(part[rows] for part in self))


@dataclass(frozen=True, eq=False)
class Cut:
    """One cut: its examples by the kind of anchor, with indexes into its `graph`."""

    moment: float
    until: float
    examples: dict[str, Examples]
    graph: CutGraph


def plan_cuts(snapshot: Snapshot, window: float, config: HybridConfig) -> np.ndarray:
    """Moments, newest first: as many as fill the budget of lists. They overlap on a short history."""
    views = snapshot.evidence(VIEWED)
    doctors, questions = ends(views)
    times, created = views["first_at"].to_numpy(), snapshot.questions["created_at"].to_numpy()
    last = snapshot.now - window
    lists = len(np.unique(doctors[(times > last) & (created[questions] <= last)]))
    affordable = min(config.lists / max(lists, 1), EDGE_BUDGET / len(times), config.cuts)
    count = max(MIN_CUTS, round(affordable))
    span = last - np.quantile(times[np.isfinite(times)], 0.15)
    stride = np.clip(span / count, window / 8, window * 1.1)  # not a whole number of weeks
    return last - stride * np.arange(np.clip(span // stride, MIN_CUTS, count))


def make_cut(
    snapshot: Snapshot,
    texts: Texts,
    moment: float,
    window: float,
    quota: int,
    config: HybridConfig,
    context: Context,
) -> tuple[Cut, list[str]]:
    """The cut at one moment, with up to `quota` lists a side, and the names of its features."""
    split = time_split(snapshot, moment, window, upcoming=True)
    past, random = split.past, np.random.default_rng([context.seed, int(abs(moment))])
    evidence = Evidence(past, split.rules, texts.at(past), context, config.candidates)
    existing = split.rules.questions["view"] & (past.questions["created_at"].to_numpy() <= moment)
    truth = [split.truth[task] for task in TASKS]
    sides = {
        "doctor": (evidence.from_doctors(existing), [sp.csr_array(t.multiply(existing)) for t in truth]),
        "question": (evidence.from_questions(), [t.T.tocsr() for t in truth]),
    }
    examples = {}
    for kind, (side, wanted) in sides.items():
        limit = min(
            quota if kind == "doctor" else quota // (2 if wanted[1].nnz else 4),
            int(MAX_CELLS / len(side.prior)),
        )
        anchors = _anchors(wanted if kind == "doctor" or not wanted[1].nnz else wanted[1:], limit, random)
        parts = [_examples(side, rows, wanted, random) for rows in chunks(anchors, len(side.prior))]
        if parts:
            examples[kind] = Examples.join(parts)
    graph, examples = _with_graph(evidence, examples, random)
    return Cut(moment, moment + window, examples, graph), [feature.name for feature in evidence.columns]


def _anchors(wanted: Sequence[sp.csr_array], limit: int, random: np.random.Generator) -> np.ndarray:
    """Nodes with an event to find. Answers are rare, so up to half the places go to those who answered."""
    acted = [random.permutation(np.flatnonzero(truth.sum(1))) for truth in wanted]
    first = acted[-1][: limit // 2]
    rest = np.concatenate(acted)
    rest = rest[np.sort(np.unique(rest, return_index=True)[1])]
    return np.sort(np.concatenate([first, rest[~np.isin(rest, first)]])[:limit])


def _examples(
    side: Side, anchors: np.ndarray, wanted: Sequence[sp.csr_array], random: np.random.Generator
) -> Examples:
    on_device = side.shortlist(anchors)
    shortlist = Shortlist(*(part.cpu() for part in on_device))
    hits = np.stack([found(truth[anchors], shortlist.others.numpy()) for truth in wanted], -1)
    labels = torch.from_numpy(hits) & shortlist.open
    columns, offsets = _thin_out(shortlist, labels.any(-1), random)
    picked = torch.arange(len(anchors))[:, None], columns
    offsets = torch.where(shortlist.open[picked], offsets[..., None], -torch.inf)
    labels = labels[picked] & offsets.isfinite()
    features = side.inputs(anchors, on_device, columns.to(side.prior.device)).half().cpu()
    parts = shortlist.others[picked], features, offsets, labels
    return Examples(torch.from_numpy(anchors), *parts).take(labels.flatten(1).any(1))


def _thin_out(shortlist: Shortlist, positive: Tensor, random: np.random.Generator) -> tuple[Tensor, Tensor]:
    """Priority sampling (Duffield 2007): keep the hits and most of the hard negatives, without bias."""
    weights = shortlist.open.any(-1) / (shortlist.places + PLACE_OFFSET)
    weights = torch.where(positive & (positive.sum(1, keepdim=True) <= MAX_POSITIVES), ALWAYS_KEPT, weights)
    spare = max(KEPT_CANDIDATES + 1 - weights.shape[1], 0)
    weights = torch.nn.functional.pad(weights, (0, spare))
    priorities = weights / torch.from_numpy(1 - random.random(weights.shape, np.float32))
    priorities, columns = priorities.topk(KEPT_CANDIDATES + 1)
    kept = weights.gather(1, columns[:, :-1])
    offsets = torch.where(kept > 0, (priorities[:, -1:] / kept).clamp(min=1).log(), -torch.inf)
    return columns[:, :-1] * (kept > 0), offsets


def _with_graph(
    evidence: Evidence, examples: dict[str, Examples], random: np.random.Generator
) -> tuple[CutGraph, dict[str, Examples]]:
    """The cut's graph around the doctors in the examples, and the examples renumbered to match."""
    doctor_ends = {"doctor": "anchors", "question": "others"}
    needed = np.zeros(len(evidence.snapshot.doctors), bool)
    for kind, lists in examples.items():
        needed[getattr(lists, doctor_ends[kind]).numpy()] = True
    graph, doctors = CutGraph.sampled(evidence, needed, random)
    renumbered = torch.from_numpy(doctors.cumsum() - 1)
    return graph, {
        kind: lists._replace(**{doctor_ends[kind]: renumbered[getattr(lists, doctor_ends[kind])]})
        for kind, lists in examples.items()
        if len(lists.anchors)
    }
