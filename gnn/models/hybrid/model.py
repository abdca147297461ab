"""The default model, from a snapshot to trained weights."""

import copy
import logging
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Self

import numpy as np
import pandas as pd
import scipy.sparse as sp
import torch
from torch import Tensor, nn

from ...data.eligibility import Eligibility
from ...data.snapshot import Snapshot
from ...data.splits import window_seconds
from ...errors import GnnError
from ...features.fast_state import Events
from ...features.text import Vocabulary, term_counts
from ...training import cluster
from ..base import Context, Model, Scorer
from .candidates import fit_weights
from .config import HybridConfig
from .cuts import Cut, Cutter, plan_cuts
from .encoder import PAIR, Encoder, Residuals, fit_encoder
from .evidence import Evidence, Side
from .examples import Examples
from .features import DESIGN, PAIR_NAMES, placement
from .ranker import Ranker
from .scorer import Embedded, Head, HybridScorer
from .texts import Texts
from .training import RankerTrainer
from .visits import VisitSide

HEADS = (*PAIR, "visit")

log = logging.getLogger(__name__)


class Hybrid(Model):
    """A graph network over a small subgraph for each list, with a softmax over its candidates.

    It has three heads, each a `Ranker`: `doctor` lists questions for the horizon, `visit` for the next
    hour, and `question` lists experts. GraphSAGE on the whole graph adds to the first and last, if it helps.
    """

    Config = HybridConfig
    config: HybridConfig
    _vocabulary: Vocabulary
    _rankers: dict[str, Ranker]
    _encoder: Encoder
    _cuts: tuple[Cut, ...] = ()

    def fit(self, snapshot: Snapshot, context: Context) -> None:
        self._fit(snapshot, context, known=())

    def refit(self, snapshot: Snapshot, context: Context) -> Self:
        """Reuses the cuts, and goes on from the weights unless the settings have been changed."""
        model = type(self)(self.config)
        is_same = bool(self._cuts) and self.learned["settings"] == self.config.model_dump()
        model._fit(snapshot, context, self._cuts, start=self if is_same else None)
        return model

    def bind(self, snapshot: Snapshot, context: Context) -> Scorer:
        context = replace(context, horizon_days=self.learned["horizon_days"])
        texts = self._texts(snapshot, term_counts(snapshot, stem=self._design > 1), context)
        # Events after `now` must not change a score. Ranking still keeps their questions out of the lists.
        rules = Eligibility(snapshot, up_to_now=True)
        evidence = Evidence(snapshot, rules, texts, context, self.config.candidates, self._design)
        doctors, saved = evidence.from_doctors(), self._saved_features()
        pair = placement(saved["pair"], doctors.pair_columns)
        nodes = {kind: placement(saved[kind], [*evidence.signals[kind]]) for kind in PAIR}
        whole = torch.block_diag(pair, pair, *nodes.values())  # as in `Side.columns`
        embedded = None
        if self._encoder.is_trained:
            embedded = Embedded(self._encoder.placed(nodes).to(context.device), evidence)
        lists, experts = (
            Head(self._weighted(side), self._rankers[side.anchor].placed(whole).to(context.device), embedded)
            for side in (doctors, evidence.from_questions())
        )
        if not self.learned.get("visit lists"):
            return HybridScorer(lists, experts, embedded)
        visitors = evidence.from_visitors(VisitSide)
        ranker = self._rankers["visit"].placed(placement(self.learned["visit features"], visitors.columns))
        return HybridScorer(
            lists, experts, embedded, Head(self._weighted(visitors), ranker.to(context.device))
        )

    def state(self) -> dict[str, Tensor]:
        words = {f"vocabulary.{name}": torch.from_numpy(v) for name, v in vars(self._vocabulary).items()}
        return words | {_stored_name(name): tensor for name, tensor in self._network().state_dict().items()}

    def load_state(self, state: Mapping[str, Tensor]) -> None:
        self._vocabulary = Vocabulary(*(state[f"vocabulary.{n}"].numpy() for n in Vocabulary.__match_args__))
        if self._design > DESIGN:
            raise ValueError(f"it is of design {self._design}, from a later version")
        self._build()
        network = self._network()
        network.load_state_dict({name: state[_stored_name(name)] for name in network.state_dict()})

    @property
    def _design(self) -> int:
        return self.learned.get("design", 1)

    def _weighted(self, side: Side) -> Side:
        return replace(side, weights=self.learned["mixtures"][side.anchor]) if self._design > 1 else side

    def _texts(self, snapshot: Snapshot, counts: sp.csr_array, context: Context) -> Texts:
        return Texts.of(snapshot, counts, self._vocabulary, self.config.text_encoder, context)

    def _saved_features(self) -> dict[str, list[str]]:
        """The pair's names come twice, then the doctor's, then the question's."""
        names, widths = self.learned["features"], self.learned["widths"]
        first_of_question = len(names) - widths["question"]
        first_of_doctor = first_of_question - widths["doctor"]
        return {
            "pair": names[: first_of_doctor // 2],
            "doctor": names[first_of_doctor:first_of_question],
            "question": names[first_of_question:],
        }

    def _fit(
        self, snapshot: Snapshot, context: Context, known: tuple[Cut, ...], start: Self | None = None
    ) -> None:
        log.debug("Training on %s: %d process(es).", context.device, cluster.size())
        counts = term_counts(snapshot, stem=True)
        self._vocabulary = cluster.agreed(Vocabulary.fit(counts, seed=context.seed))
        texts = self._texts(snapshot, counts, context)
        self._cuts = self._collect(snapshot, texts, context, known)
        columns = self._cuts[0].columns
        self.learned = {
            "design": DESIGN,
            "settings": self.config.model_dump(),
            "horizon_days": context.horizon_days,
            "cuts": len(self._cuts),
            "features": columns["horizon"],
            "visit features": columns["visit"],
            "mixtures": {h: fit_weights(pd.concat(cut.likelihoods[h] for cut in self._cuts)) for h in PAIR},
            "widths": {kind: len(columns[kind]) for kind in PAIR} | {"text": texts.vectors.shape[1]},
        }
        self.history = list(start.history) if start else []
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(context.seed)
            self._build()
            trainers = {
                head: self._fit_ranker(head, context, start) for head in context.progress(HEADS, "Training")
            }
            if self.config.graph_encoder and (start is None or start._encoder.is_trained):
                self._fit_encoder(trainers, texts, context)
        self._network().cpu()  # `bind` takes copies to its own device

    def _collect(
        self, snapshot: Snapshot, texts: Texts, context: Context, known: tuple[Cut, ...]
    ) -> tuple[Cut, ...]:
        """Cuts, newest first. Those of an earlier fit still hold, so only later cuts are made."""
        window = window_seconds(snapshot, context.horizon_days)
        moments = plan_cuts(snapshot, window, self.config)
        quota = self.config.lists // len(moments)
        cutter = Cutter(snapshot, Events.of(snapshot), texts, window, quota, self.config, context)
        later = [moment for moment in moments if not known or moment > known[0].moment + window / 10]
        own = list(zip(later, [np.inf, *later], strict=False))[cluster.rank() :: cluster.size()]
        made = [cutter.cut(*each) for each in context.progress(own, "Replaying history")]
        cuts = [cut for some in cluster.gathered(made) for cut in some if cut.examples]
        if not any("doctor" in cut.examples for cut in (*cuts, *known)):
            raise GnnError(
                "the site is too young to train on: no doctor has yet come back to an existing question; "
                "import more activity, or use --model popularity"
            )
        return (*sorted(cuts, key=lambda cut: -cut.moment), *known)

    def _fit_ranker(self, head: str, context: Context, start: Self | None) -> RankerTrainer | None:
        parts = [cut.examples[head] for cut in self._cuts if head in cut.examples]
        if not parts:
            return None
        examples = Examples(*(part.to(context.device) for part in Examples.join(parts)))
        count = self.learned[f"{head} lists"] = len(examples.anchors)
        resumes = start is not None and 2 * start.learned.get(f"{head} lists", 0) > count
        ranker = copy.deepcopy(start._rankers[head]) if start and resumes else self._rankers[head]
        self._rankers[head] = ranker.to(context.device)
        trainer = RankerTrainer(ranker, examples, self.config)
        if resumes:
            trainer.resume()
        else:
            used = [self.config.pair_evidence or name not in PAIR_NAMES for name in self._feature_names(head)]
            ranker.standardise(examples.features, torch.tensor(used, device=context.device))
            self._record(f"{head} ranker", trainer.fit())
        return trainer

    def _fit_encoder(self, trainers: dict[str, RankerTrainer | None], texts: Texts, context: Context) -> None:
        """On what the rankers get wrong: their scores out of fold join the offsets."""
        residuals: list[dict[str, Examples]] = [{} for _ in self._cuts]
        for head in PAIR:
            if trainer := trainers[head]:
                scores = trainer.out_of_fold(torch.arange(self.learned[f"{head} lists"]), self._rankers[head])
                for cut, found in zip(self._cuts, residuals, strict=True):
                    if lists := cut.examples.get(head):
                        own, scores = scores[: len(lists.anchors)], scores[len(lists.anchors) :]
                        on_device = {
                            n: getattr(lists, n).to(context.device) for n in ("anchors", "others", "labels")
                        }
                        found[head] = lists._replace(
                            offsets=lists.offsets.to(context.device) + own, **on_device
                        )
        cuts = []
        for cut, examples in zip(self._cuts, residuals, strict=True):
            text = torch.from_numpy(texts.vectors[texts.ids.get_indexer(cut.graph.question_ids)])
            if examples:
                cuts.append(
                    Residuals(
                        cut.moment, cut.until, cut.graph.to(context.device), text.to(context.device), examples
                    )
                )
        self._record("encoder", fit_encoder(self._encoder.to(context.device), cuts, self.config))

    def _feature_names(self, head: str) -> list[str]:
        return self.learned["visit features" if head == "visit" else "features"]

    def _build(self) -> None:
        heads, messages = (HEADS, self.config.messages) if self._design > 1 else (PAIR, "none")
        messages = messages if self.config.pair_evidence else "none"
        self._rankers = {h: Ranker(len(self._feature_names(h)), self.config.hidden, messages) for h in heads}
        self._encoder = Encoder(self.learned["widths"], self.config)

    def _network(self) -> nn.Module:
        return nn.ModuleDict({"rankers": nn.ModuleDict(self._rankers), "encoder": self._encoder})

    def _record(self, stage: str, losses: Iterable[float]) -> None:
        self.history = [row for row in self.history if row["stage"] != stage]
        self.history += [{"stage": stage, "epoch": n, "validation_loss": x} for n, x in enumerate(losses, 1)]


def _stored_name(name: str) -> str:
    """The model format names a convolution's weights by their node type or relation alone."""
    return name.replace(".own.", ".").replace(".neighbours.", ".")
