"""The default model, from a snapshot to trained weights."""

import logging
import threading
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import pandas as pd
import scipy.sparse as sp
import torch
from torch import Tensor

from ...data.eligibility import Eligibility
from ...data.live import DATED, LiveGraph
from ...data.relations import RELATIONS
from ...data.snapshot import Snapshot
from ...features.fast_state import FastState
from ...features.live_terms import LiveTerms
from ...features.text import Vocabulary, term_counts
from ...training import cluster
from ..base import Context, Model, Scorer
from ..following import Followable, Following
from .candidates import fit_weights
from .config import HybridConfig
from .cuts import Cut, make_cuts
from .encoder import PAIR
from .evidence import Evidence
from .features import DESIGN
from .fitting import Fitting
from .following import HybridFollowing, SlowState
from .network import Network
from .scorer import HybridScorer, knows_visits
from .texts import Texts

log = logging.getLogger(__name__)

DRAWING = threading.Lock()  # torch has one generator, and two refits may run side by side


class Hybrid(Model, Followable):
    """A graph network over a small subgraph for each list, with a softmax over the list's candidates.

    It learns from cuts in time for the horizon, and from the events between them for the visit.
    """

    Config = HybridConfig
    config: HybridConfig
    _vocabulary: Vocabulary
    _network: Network
    _cuts: tuple[Cut, ...] = ()

    def fit(self, snapshot: Snapshot, context: Context) -> None:
        self._fit(snapshot, context, known=())

    def refit(self, snapshot: Snapshot, context: Context) -> Self:
        """Reuses the cuts, and goes on from the weights."""
        model = type(self)(self.config)
        model._fit(snapshot, context, self._cuts, start=self if self._cuts else None)
        return model

    def bind(self, snapshot: Snapshot, context: Context) -> Scorer:
        return self._bind(snapshot, term_counts(snapshot, stem=self._design > 1), context)

    def follow(self, graph: LiveGraph, terms: LiveTerms, context: Context) -> Following | None:
        if not knows_visits(self.learned):
            return None
        state = FastState.of(graph.part(DATED))  # first, as making it takes much memory for a moment
        started = replace(graph.part(RELATIONS), now=graph.started)
        slow = SlowState(self._bind(started, terms.counts(), context).for_visit())
        return HybridFollowing(
            graph, terms, state, slow, partial(self._texts, context=replace(context, cache=None))
        )

    def _texts(self, snapshot: Snapshot, counts: sp.csr_array, context: Context) -> Texts:
        return Texts.of(snapshot, counts, self._vocabulary, self.config.text_encoder, context)

    def _bind(self, snapshot: Snapshot, counts: sp.csr_array, context: Context) -> HybridScorer:
        context = replace(context, horizon_days=self.learned["horizon_days"])
        texts = self._texts(snapshot, counts, context)
        # Events after `now` must not change a score. Ranking still keeps their questions out of the lists.
        rules = Eligibility(snapshot, up_to_now=True)
        evidence = Evidence(snapshot, rules, texts, context, self.config.candidates, self._design)
        return HybridScorer(evidence, self._network, self.learned, own_field=self.config.pair_evidence)

    def state(self) -> dict[str, Tensor]:
        words = {f"vocabulary.{name}": torch.from_numpy(v) for name, v in vars(self._vocabulary).items()}
        return words | self._network.stored()

    def load_state(self, state: Mapping[str, Tensor]) -> None:
        if self._design > DESIGN:
            raise ValueError(f"it is of design {self._design}, from a later version")
        self._vocabulary = Vocabulary(*(state[f"vocabulary.{n}"].numpy() for n in Vocabulary.__match_args__))
        self._network = Network(self.config, self.learned)
        self._network.restore(state)

    @property
    def _design(self) -> int:
        return self.learned.get("design", 1)

    def _fit(
        self, snapshot: Snapshot, context: Context, known: tuple[Cut, ...], start: Self | None = None
    ) -> None:
        if start is None and (context.device.type != "cpu" or cluster.size() > 1):
            log.info("Training on %s: %d process(es).", context.device, cluster.size())
        counts = term_counts(snapshot, stem=True)
        self._vocabulary = cluster.agreed(Vocabulary.fit(counts, seed=context.seed))
        texts = self._texts(snapshot, counts, context)
        self._cuts = make_cuts(snapshot, texts, self.config, context, known)
        self.learned = _facts(self._cuts, texts, context)
        with DRAWING, torch.random.fork_rng(devices=[]):
            torch.manual_seed(context.seed)
            self._network = Network(self.config, self.learned).to(context.device)
            fitting = Fitting(self._network, self._cuts, self.config, context)
            for head in context.progress(list(self._network.features), "Training"):
                if lists := self.learned.get(f"{head} lists"):
                    knows_most = start and 2 * start.learned.get(f"{head} lists", 0) > lists
                    fitting.fit_head(head, start._network if start and knows_most else None)
            if self.config.graph_encoder and (start is None or start._network.encoder.is_trained):
                fitting.fit_encoder(texts)
        earlier = [row for row in (start.history if start else []) if row["stage"] not in fitting.losses]
        self.history = earlier + fitting.history()
        self._network.cpu()  # `bind` takes copies to its own device


def _facts(cuts: Sequence[Cut], texts: Texts, context: Context) -> dict[str, Any]:
    columns, lists = cuts[0].columns, Counter[str]()
    for cut in cuts:
        lists.update({f"{head} lists": len(examples.anchors) for head, examples in cut.examples.items()})
    return {
        "design": DESIGN,
        "horizon_days": context.horizon_days,
        "cuts": len(cuts),
        **lists,
        "features": columns["horizon"],
        "visit features": columns["visit"],
        "widths": {kind: len(columns[kind]) for kind in PAIR} | {"text": texts.vectors.shape[1]},
        "mixtures": {kind: fit_weights(pd.concat(cut.likelihoods[kind] for cut in cuts)) for kind in PAIR},
    }
