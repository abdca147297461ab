"""The default model, from a snapshot to trained weights."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Self

import torch
from torch import Tensor, nn

from ...data.eligibility import Eligibility
from ...data.snapshot import Snapshot
from ...data.splits import window_seconds
from ...errors import GnnError
from ...features.text import Vocabulary, term_counts
from ..base import Context, Model, Scorer
from .config import HybridConfig
from .encoder import PAIR, Encoder, Residue, fit_encoder
from .evidence import Evidence
from .examples import Examples, Lesson, learn_from, plan_cuts
from .ranker import MEMBERS, Ranker, fit_ranker
from .scorer import HybridScorer
from .texts import Texts


class Hybrid(Model):
    """score(doctor, question) = ranker(evidence about the pair) + <GraphSAGE(doctor), GraphSAGE(question)>.

    Both parts learn from cuts in time, with a softmax over each list's candidates. There is one ranker
    for a doctor's questions and one for a question's doctors.
    """

    Config = HybridConfig
    config: HybridConfig
    _vocabulary: Vocabulary
    _rankers: dict[str, Ranker]
    _encoder: Encoder
    _lessons: tuple[Lesson, ...] = ()

    def fit(self, snapshot: Snapshot, context: Context) -> None:
        self._fit(snapshot, context, known=())

    def refit(self, snapshot: Snapshot, context: Context) -> Self:
        model = type(self)(self.config)
        model.learned = dict(self.learned)
        model._fit(snapshot, context, known=self._lessons)
        return model

    def bind(self, snapshot: Snapshot, context: Context) -> Scorer:
        context = replace(context, horizon_days=self.learned["horizon_days"])
        texts = Texts.of(snapshot, self._vocabulary, self.config.text_encoder, context)
        evidence = Evidence(snapshot, Eligibility(snapshot), texts, context, self.config.candidates)
        self._network().to(context.device)
        return HybridScorer(evidence, self._rankers, self._encoder)

    def state(self) -> dict[str, Tensor]:
        words = {f"vocabulary.{name}": torch.from_numpy(v) for name, v in vars(self._vocabulary).items()}
        return words | self._network().state_dict()

    def load_state(self, state: Mapping[str, Tensor]) -> None:
        weights = dict(state)
        self._vocabulary = Vocabulary(
            *(weights.pop(f"vocabulary.{n}").numpy() for n in Vocabulary.__match_args__)
        )
        self._build()
        self._network().load_state_dict(weights)

    def _fit(self, snapshot: Snapshot, context: Context, known: tuple[Lesson, ...]) -> None:
        self._vocabulary = Vocabulary.fit(term_counts(snapshot), seed=context.seed)
        texts = Texts.of(snapshot, self._vocabulary, self.config.text_encoder, context)
        self._lessons = self._collect(snapshot, texts, context, known)
        signals = self._lessons[0].graph.signals
        widths = {kind: signals[kind].shape[1] for kind in PAIR} | {"text": texts.vectors.shape[1]}
        self.learned |= {"horizon_days": context.horizon_days, "cuts": len(self._lessons), "widths": widths}
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(context.seed)
            self._build()
            self._network().to(context.device)
            residues = {kind: self._fit_ranker(kind, context) for kind in context.progress(PAIR, "Training")}
            if self.config.graph_encoder:
                self._fit_encoder(residues, texts, context)

    def _collect(
        self, snapshot: Snapshot, texts: Texts, context: Context, known: tuple[Lesson, ...]
    ) -> tuple[Lesson, ...]:
        """Lessons, newest first. Those of an earlier fit still hold, so only later cuts are made."""
        window = window_seconds(snapshot, context.horizon_days)
        moments = plan_cuts(snapshot, window, self.config)
        quota, lessons = self.config.lists // len(moments), []
        later = [moment for moment in moments if not known or moment > known[0].moment + window / 10]
        for moment in context.progress(later, "Replaying history"):
            lesson, self.learned["features"] = learn_from(
                snapshot, texts, moment, window, quota, self.config, context
            )
            lessons += [lesson] if lesson.examples else []
        if not any("doctor" in lesson.examples for lesson in (*lessons, *known)):
            raise GnnError(
                "the site is too young to train on: no doctor has yet come back to an existing question; "
                "import more activity, or use --model popularity"
            )
        return (*lessons, *known)

    def _fit_ranker(self, kind: str, context: Context) -> dict[int, Examples]:
        """Returns, by lesson, the examples with the ranker's scores in their offsets."""
        parts = {
            n: lesson.examples[kind] for n, lesson in enumerate(self._lessons) if kind in lesson.examples
        }
        if not parts:
            return {}
        examples = Examples(*(part.to(context.device) for part in Examples.join(list(parts.values()))))
        count, names = len(examples.anchors), self.learned["features"]
        first_node_feature = len(names) - sum(self.learned["widths"][each] for each in PAIR)
        used = (torch.arange(len(names)) >= first_node_feature) | self.config.pair_evidence
        ranker = self._rankers[kind]
        ranker.standardise(examples.features, used.to(context.device))
        folds = torch.arange(count, device=context.device) * MEMBERS // count
        scores, losses = fit_ranker(ranker, examples, folds, self.config)
        self._record(f"{kind} ranker", losses)
        self.learned[f"{kind} lists"] = count
        residue = examples._replace(offsets=examples.offsets + scores, features=examples.anchors)
        rows = torch.arange(count).split([len(part.anchors) for part in parts.values()])
        return dict(zip(parts, map(residue.take, rows), strict=True))

    def _fit_encoder(self, residues: dict[str, dict[int, Examples]], texts: Texts, context: Context) -> None:
        cuts = []
        for n, lesson in enumerate(self._lessons):
            rows = texts.ids.get_indexer(lesson.graph.question_ids)
            text = torch.from_numpy(texts.vectors[rows]).to(context.device)
            examples = {kind: residues[kind][n] for kind in lesson.examples}
            cuts.append(Residue(lesson.moment, lesson.until, lesson.graph, text, examples))
        self._record("encoder", fit_encoder(self._encoder, cuts, self.config))

    def _build(self) -> None:
        features = len(self.learned["features"])
        self._rankers = {kind: Ranker(features, self.config.hidden) for kind in PAIR}
        self._encoder = Encoder(self.learned["widths"], self.config)

    def _network(self) -> nn.Module:
        return nn.ModuleDict({"rankers": nn.ModuleDict(self._rankers), "encoder": self._encoder})

    def _record(self, stage: str, losses: Iterable[float]) -> None:
        self.history += [{"stage": stage, "epoch": n, "validation_loss": x} for n, x in enumerate(losses, 1)]
