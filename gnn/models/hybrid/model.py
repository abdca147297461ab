"""The default model, from a snapshot to trained weights."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import pandas as pd
import torch
from torch import Tensor, nn

from ...data.snapshot import Snapshot
from ...errors import GnnError
from ...state.state import State, state_of
from ...training import cluster
from ..base import Context, Model, Scorer
from ..following import Followable
from .config import HybridConfig
from .evidence.reader import TextReader
from .evidence.words import Words
from .heads import HEADS, Head
from .kernel.pair_features import PAIR_FEATURES
from .network.scoring import ScoringNetwork
from .scorer import HybridScorer
from .stored import DESIGN, upgraded
from .training.mixture import fit_weights
from .training.replay import Cut, make_cuts
from .training.trainer import HeadTrainer

log = logging.getLogger(__name__)


class Hybrid(Model, Followable):
    """A graph network over a small subgraph for each list, with a softmax over the list's candidates.

    It learns from cuts in time for the horizon, and from the events between them for the visit.
    """

    Config = HybridConfig
    config: HybridConfig
    _reader: TextReader
    _networks: dict[str, ScoringNetwork]
    _cuts: tuple[Cut, ...] = ()

    def fit(self, snapshot: Snapshot, context: Context) -> None:
        self._fit(snapshot, context, start=None)

    def refit(self, snapshot: Snapshot, context: Context) -> Self:
        """Reuses the cuts, and goes on from the weights."""
        model = type(self)(self.config)
        model._fit(snapshot, context, start=self if self._cuts else None)
        return model

    def bind(self, snapshot: Snapshot, context: Context) -> Scorer:
        return self.follow(state_of(snapshot), context)

    def follow(self, state: State, context: Context) -> Scorer:
        context = replace(context, horizon_days=self.learned["horizon_days"])
        words = Words(state, self._reader.bound(context))
        return HybridScorer(state, words, self._networks, self.learned, self.config.candidates, context)

    def state(self) -> dict[str, Tensor]:
        words = {name: torch.from_numpy(array) for name, array in self._reader.arrays().items()}
        return words | nn.ModuleDict(self._networks).state_dict(prefix="networks.")

    def load_state(self, state: Mapping[str, Tensor]) -> None:
        self.learned, weights = upgraded(self.learned, state, self.config)
        arrays = {name: tensor.numpy() for name, tensor in weights.items()}
        self._reader = TextReader.of_arrays(
            arrays, self.config.text_encoder, self.learned["stem"], self.learned["encoder"]
        )
        self._networks = {
            head.name: self._network(head) for head in HEADS if head.name in self.learned["features"]
        }
        for head, network in self._networks.items():
            network.load_state_dict(
                {name: weights[f"networks.{head}.{name}"] for name in network.state_dict()}
            )

    def _fit(self, snapshot: Snapshot, context: Context, start: Self | None) -> None:
        if start is None and (context.device.type != "cpu" or cluster.size() > 1):
            log.info("Training on %s: %d process(es).", context.device, cluster.size())
        self._reader = cluster.agreed(TextReader.fit(snapshot, self.config.text_encoder, context))
        reader = self._reader.bound(context)
        if reader.encoder_name and not reader.encoder:
            raise GnnError("only the first process has the text encoder; give it to all, or to none")
        self._cuts = make_cuts(snapshot, reader, self.config, context, start._cuts if start else ())
        self.learned = _facts(self._cuts, self.config, context) | {"encoder": reader.encoder_name}
        self.history = list(start.history if start else ())
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(context.seed)
            self._networks = {head.name: self._network(head) for head in HEADS}
            for head in context.progress(HEADS, "Training"):
                self._fit_head(head, context.device, start)

    def _fit_head(self, head: type[Head], device: torch.device, start: Self | None) -> None:
        if not (examples := [example for cut in self._cuts for example in cut.examples[head.name]]):
            return
        network = self._networks[head.name].to(device)
        trainer = HeadTrainer(network, examples, self.config)
        if start and 2 * start.learned["lists"][head.name] > len(examples):
            network.load_state_dict(start._networks[head.name].state_dict())
            if len(examples) > start.learned["lists"][head.name]:
                trainer.resume()
        else:
            is_used = [self.config.pair_evidence or feature not in PAIR_FEATURES for feature in head.features]
            self.history = [row for row in self.history if row["stage"] != head.name]
            for epoch, loss in enumerate(trainer.fit(is_used), 1):
                self.history.append({"stage": head.name, "epoch": epoch, "validation_loss": loss})
        network.cpu()  # a scorer takes a copy to its own device

    def _network(self, head: type[Head]) -> ScoringNetwork:
        return ScoringNetwork(
            len(head.features), self.config.hidden, self.learned["messages"], head.edge_types
        )


def _facts(cuts: Sequence[Cut], config: HybridConfig, context: Context) -> dict[str, Any]:
    lists = Counter[str]()
    for cut in cuts:
        lists.update({head: len(examples) for head, examples in cut.examples.items()})
    return {
        "design": DESIGN,
        "horizon_days": context.horizon_days,
        "cuts": len(cuts),
        "lists": dict(lists),
        "features": {head.name: [feature.name for feature in head.features] for head in HEADS},
        "mixtures": {
            kind: fit_weights(pd.concat(cut.likelihoods[kind] for cut in cuts))
            for kind in cuts[0].likelihoods
        },
        "messages": config.messages if config.pair_evidence else "none",
        "own_field": config.pair_evidence,
        "stem": True,
    }
