"""What a graph model reads from one snapshot."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ...algebra.adjacency import Adjacency
from ...data.relations import ABOUT, Relation
from ...data.snapshot import Snapshot
from ...features.activity import Activity
from ...features.categories import Categories
from ...features.positions import Spectrum
from ...training.convolution import Features
from ...training.graph import MessageGraph
from ...training.pairs import Pairs
from ...training.sampling import NeighbourSampler, Nodes
from ...training.torch_sparse import LoaderSampler
from .config import GraphConfig
from .network import Network

SAMPLERS = {"native": NeighbourSampler, "torch-sparse": LoaderSampler}


class Inputs:
    """The graph and its features stay in the host's memory; a batch takes its rows to the device."""

    def __init__(
        self,
        snapshot: Snapshot,
        config: GraphConfig,
        relations: Sequence[Relation],
        vocabularies: Mapping[str, np.ndarray],
        device: torch.device,
    ) -> None:
        self.snapshot, self.config, self.device = snapshot, config, device
        self.pairs = Pairs(snapshot)
        self.graph = MessageGraph.of(snapshot, self.pairs, relations)
        fields = Categories(config.keywords, config.statuses)
        self._categories = {kind: fields.matrix(snapshot, kind, keys) for kind, keys in vocabularies.items()}

    def sampler(self, backend: str, fanout: int, random: np.random.Generator) -> NeighbourSampler:
        return SAMPLERS[backend](self.graph, self.config.layers, fanout, self.device, random)

    def spectrum(self, keep: np.ndarray | None = None) -> Spectrum:
        """Of all pairs, or of those kept."""
        views = self.pairs.matrix(np.ones(len(self.pairs), bool) if keep is None else keep)
        return Spectrum(views, self.snapshot.matrix(ABOUT), torch.device("cpu"))

    def features(self, network: Network, nodes: Nodes, positions: Tensor | None) -> Features:
        categories = {
            kind: Adjacency(self._categories[kind][rows], self.device, normalise=False)
            for kind, rows in nodes.items()
        }
        if positions is None or "question" not in nodes:
            return network.inputs(categories, None)
        return network.inputs(categories, positions[torch.from_numpy(nodes["question"])].to(self.device))

    def activity(self, questions: np.ndarray, moments: np.ndarray | float) -> Tensor:
        if not self.config.activity:
            return torch.empty(*questions.shape, 0, device=self.device)
        counts = self._activity.before(questions.ravel(), np.broadcast_to(moments, questions.shape).ravel())
        return torch.from_numpy(counts).unflatten(0, questions.shape).to(self.device)

    @cached_property
    def _activity(self) -> Activity:
        return Activity(self.snapshot)
