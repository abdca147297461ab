"""The stages of training: each head on its lists, and then GraphSAGE on what they get wrong."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from ..base import Context
from .config import HybridConfig
from .cuts import Cut
from .encoder import PAIR, Residuals, fit_encoder
from .examples import Examples
from .network import Network
from .texts import Texts
from .training import RankerTrainer


@dataclass(eq=False)
class Fitting:
    """Trains `network` in place, on the context's device. `losses` are those of validation, by stage."""

    network: Network
    cuts: Sequence[Cut]
    config: HybridConfig
    context: Context
    losses: dict[str, list[float]] = field(default_factory=dict)
    _trainers: dict[str, RankerTrainer] = field(default_factory=dict)

    def fit_head(self, head: str, start: Network | None) -> None:
        """`start` has weights to go on from."""
        ranker, device = self.network.ranker(head), self.context.device
        examples = Examples.join([cut.examples[head] for cut in self.cuts if head in cut.examples])
        examples = Examples(*(part.to(device) for part in examples))
        trainer = RankerTrainer(ranker, examples, self.config)
        if start:
            ranker.load_state_dict(start.ranker(head).state_dict())
            trainer.resume()
        else:
            ignored = () if self.config.pair_evidence else self.cuts[0].columns["pair"]
            used = [name not in ignored for name in self.network.features[head]]
            ranker.standardise(examples.features, torch.tensor(used, device=device))
            self.losses[f"{head} ranker"] = trainer.fit()
        if head in PAIR:
            self._trainers[head] = trainer

    def fit_encoder(self, texts: Texts) -> None:
        by_head, cuts = {head: dict(self._residuals(head)) for head in self._trainers}, []
        for cut in self.cuts:
            if examples := {head: lists[cut] for head, lists in by_head.items() if cut in lists}:
                text = torch.from_numpy(texts.vectors[texts.ids.get_indexer(cut.graph.question_ids)])
                graph, text = cut.graph.to(self.context.device), text.to(self.context.device)
                cuts.append(Residuals(cut.moment, cut.until, graph, text, examples))
        self.losses["encoder"] = fit_encoder(self.network.encoder, cuts, self.config)

    def history(self) -> list[dict[str, Any]]:
        return [
            {"stage": stage, "epoch": epoch, "validation_loss": loss}
            for stage, losses in self.losses.items()
            for epoch, loss in enumerate(losses, 1)
        ]

    def _residuals(self, head: str) -> Iterator[tuple[Cut, Examples]]:
        """Each cut's lists, with the head's scores out of fold added to their offsets."""
        trainer, cuts = self._trainers[head], [cut for cut in self.cuts if head in cut.examples]
        rows = torch.arange(len(trainer.examples.anchors))
        scores = trainer.out_of_fold(rows, self.network.ranker(head))
        lists = trainer.examples._replace(offsets=trainer.examples.offsets + scores)
        sizes = [len(cut.examples[head].anchors) for cut in cuts]
        parts = zip(*(part.split(sizes) for part in lists), strict=True)
        return zip(cuts, map(Examples._make, parts), strict=True)
