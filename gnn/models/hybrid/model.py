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
from .encoder import PAIR, Encoder, Residuals, fit_encoder
from .evidence import Evidence
from .examples import Cut, Examples, make_cut, plan_cuts
from .features import placement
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
    _cuts: tuple[Cut, ...] = ()

    def fit(self, snapshot: Snapshot, context: Context) -> None:
        self._fit(snapshot, context, known=())

    def refit(self, snapshot: Snapshot, context: Context) -> Self:
        model = type(self)(self.config)
        model.learned = dict(self.learned)
        model._fit(snapshot, context, known=self._cuts)
        return model

    def bind(self, snapshot: Snapshot, context: Context) -> Scorer:
        context = replace(context, horizon_days=self.learned["horizon_days"])
        texts = Texts.of(snapshot, self._vocabulary, self.config.text_encoder, context)
        # Events after `now` must not change a score. Ranking still keeps their questions out of the lists.
        rules = Eligibility(snapshot, up_to_now=True)
        evidence = Evidence(snapshot, rules, texts, context, self.config.candidates)
        rankers, encoder = self._placed_for(evidence)
        _network(rankers, encoder).to(context.device)
        return HybridScorer(evidence, rankers, encoder)

    def state(self) -> dict[str, Tensor]:
        words = {f"vocabulary.{name}": torch.from_numpy(v) for name, v in vars(self._vocabulary).items()}
        weights = _network(self._rankers, self._encoder).state_dict()
        return words | {_stored_name(name): tensor for name, tensor in weights.items()}

    def load_state(self, state: Mapping[str, Tensor]) -> None:
        self._vocabulary = Vocabulary(*(state[f"vocabulary.{n}"].numpy() for n in Vocabulary.__match_args__))
        self._build()
        network = _network(self._rankers, self._encoder)
        network.load_state_dict({name: state[_stored_name(name)] for name in network.state_dict()})

    def _placed_for(self, evidence: Evidence) -> tuple[dict[str, Ranker], Encoder]:
        """Copies of the networks that find each feature by its name, wherever this release puts it."""
        saved = self._saved_features()
        computed = {"pair": evidence.pair_columns, **{kind: [*evidence.signals[kind]] for kind in PAIR}}
        placements = {part: placement(saved[part], computed[part]) for part in saved}
        pair, doctor, question = placements.values()
        whole = torch.block_diag(pair, pair, doctor, question)  # as in `Evidence.columns`
        rankers = {kind: ranker.placed(whole) for kind, ranker in self._rankers.items()}
        return rankers, self._encoder.placed({"doctor": doctor, "question": question})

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

    def _fit(self, snapshot: Snapshot, context: Context, known: tuple[Cut, ...]) -> None:
        self._vocabulary = Vocabulary.fit(term_counts(snapshot), seed=context.seed)
        texts = Texts.of(snapshot, self._vocabulary, self.config.text_encoder, context)
        self._cuts = self._collect(snapshot, texts, context, known)
        signals = self._cuts[0].graph.signals
        widths = {kind: signals[kind].shape[1] for kind in PAIR} | {"text": texts.vectors.shape[1]}
        self.learned |= {"horizon_days": context.horizon_days, "cuts": len(self._cuts), "widths": widths}
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(context.seed)
            self._build()
            network = _network(self._rankers, self._encoder).to(context.device)
            residuals = {kind: self._fit_ranker(kind, context) for kind in context.progress(PAIR, "Training")}
            if self.config.graph_encoder:
                self._fit_encoder(residuals, texts, context)
        network.cpu()  # `bind` takes copies to its own device

    def _collect(
        self, snapshot: Snapshot, texts: Texts, context: Context, known: tuple[Cut, ...]
    ) -> tuple[Cut, ...]:
        """Cuts, newest first. Those of an earlier fit still hold, so only later cuts are made."""
        window = window_seconds(snapshot, context.horizon_days)
        moments = plan_cuts(snapshot, window, self.config)
        quota, cuts = self.config.lists // len(moments), []
        later = [moment for moment in moments if not known or moment > known[0].moment + window / 10]
        for moment in context.progress(later, "Replaying history"):
            cut, self.learned["features"] = make_cut(
                snapshot, texts, moment, window, quota, self.config, context
            )
            cuts += [cut] if cut.examples else []
        if not any("doctor" in cut.examples for cut in (*cuts, *known)):
            raise GnnError(
                "the site is too young to train on: no doctor has yet come back to an existing question; "
                "import more activity, or use --model popularity"
            )
        return (*cuts, *known)

    def _fit_ranker(self, kind: str, context: Context) -> dict[int, Examples]:
        """Returns, by cut, the examples with the ranker's scores in their offsets."""
        parts = {n: cut.examples[kind] for n, cut in enumerate(self._cuts) if kind in cut.examples}
        if not parts:
            return {}
        examples = Examples(*(part.to(context.device) for part in Examples.join(list(parts.values()))))
        count, names = len(examples.anchors), self.learned["features"]
        first_node_feature = 2 * len(self._saved_features()["pair"])
        used = (torch.arange(len(names)) >= first_node_feature) | self.config.pair_evidence
        ranker = self._rankers[kind]
        ranker.standardise(examples.features, used.to(context.device))
        folds = torch.arange(count, device=context.device) * MEMBERS // count
        scores, losses = fit_ranker(ranker, examples, folds, self.config)
        self._record(f"{kind} ranker", losses)
        self.learned[f"{kind} lists"] = count
        residual = examples._replace(offsets=examples.offsets + scores, features=examples.anchors)
        rows = torch.arange(count).split([len(part.anchors) for part in parts.values()])
        return dict(zip(parts, map(residual.take, rows), strict=True))

    def _fit_encoder(self, residuals: dict[str, dict[int, Examples]], texts: Texts, context: Context) -> None:
        cuts = []
        for n, cut in enumerate(self._cuts):
            rows = texts.ids.get_indexer(cut.graph.question_ids)
            text = torch.from_numpy(texts.vectors[rows]).to(context.device)
            examples = {kind: residuals[kind][n] for kind in cut.examples}
            cuts.append(Residuals(cut.moment, cut.until, cut.graph, text, examples))
        self._record("encoder", fit_encoder(self._encoder, cuts, self.config))

    def _build(self) -> None:
        features = len(self.learned["features"])
        self._rankers = {kind: Ranker(features, self.config.hidden) for kind in PAIR}
        self._encoder = Encoder(self.learned["widths"], self.config)

    def _record(self, stage: str, losses: Iterable[float]) -> None:
        self.history += [{"stage": stage, "epoch": n, "validation_loss": x} for n, x in enumerate(losses, 1)]


def _network(rankers: dict[str, Ranker], encoder: Encoder) -> nn.Module:
    return nn.ModuleDict({"rankers": nn.ModuleDict(rankers), "encoder": encoder})


def _stored_name(name: str) -> str:
    """The model format names a convolution's weights by their node type or relation alone."""
    return name.replace(".own.", ".").replace(".neighbours.", ".")
