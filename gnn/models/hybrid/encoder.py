"""GraphSAGE over the whole heterogeneous graph, trained on what the ranker gets wrong."""

import copy
import itertools
from collections.abc import Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...training.convolution import RelationalConv
from .config import HybridConfig
from .examples import Examples
from .graph import FIELD_BUCKETS, MESSAGES, CutGraph
from .training import finite, list_losses

PAIR = ("doctor", "question")
STEPS = 16  # between two validations
PATIENCE = 2
EPOCHS_PER_ROUND = 3  # the encoder gets one round of steps for this many of the `epochs` setting
SIGNAL_SCALE = 8  # signals are logarithms of up to about this size


class Encoder(nn.Module):
    """Residual layers of the shared convolution: h' = layer_norm(h + relu(convolution(h))).

    A pair's score is an inner product of the two embeddings, weighted for each side and task. Those
    weights start at zero, so that an encoder that learns nothing changes nothing.
    """

    def __init__(self, widths: dict[str, int], config: HybridConfig) -> None:
        super().__init__()
        width = config.width
        self.inputs = nn.ModuleDict(
            {k: nn.Linear(widths.get(k, 1), width) for k in (*PAIR, "topic", "publication")}
        )
        self.text = nn.Linear(widths["text"], width, bias=False)
        self.fields = nn.Parameter(torch.zeros(FIELD_BUCKETS, width))
        self.layers = nn.ModuleList(RelationalConv(MESSAGES, width, bias=False) for _ in range(config.layers))
        self.outputs = nn.ModuleDict({kind: nn.Linear(width, width) for kind in PAIR})
        self.heads = nn.ParameterDict({anchor: torch.zeros(width, 2) for anchor in PAIR})

    def forward(self, graph: CutGraph, text: Tensor) -> dict[str, Tensor]:
        """Embeddings of all doctors and questions. `text` has a unit vector for each question."""
        h = {kind: self.inputs[kind](x / SIGNAL_SCALE) for kind, x in graph.signals.items()}
        h["question"] = h["question"] + self.text(text) * text.shape[1] ** 0.5
        h["doctor"] = h["doctor"] + F.embedding_bag(graph.fields, self.fields, mode="sum")
        for depth, convolution in enumerate(self.layers, 1):
            is_last = depth == len(self.layers)
            heard = convolution(h, graph.block(PAIR if is_last else h))
            h = {kind: F.layer_norm(h[kind] + x.relu(), x.shape[1:]) for kind, x in heard.items()}
        return {kind: self.outputs[kind](h[kind]) for kind in PAIR}

    @property
    def is_trained(self) -> bool:
        return any(head.any() for head in self.heads.values())

    def placed(self, placements: dict[str, Tensor]) -> Self:
        """A copy that reads each kind's signals in other columns; see `features.placement`."""
        encoder = copy.deepcopy(self)
        for kind, placement in placements.items():
            linear = encoder.inputs.get_submodule(kind)
            linear.weight = nn.Parameter(linear.get_parameter("weight") @ placement.T)
        return encoder

    def score(self, embeddings: dict[str, Tensor], anchor: str, anchors: Tensor, others: Tensor) -> Tensor:
        """Anchors x candidates x 2."""
        other = PAIR[1 - PAIR.index(anchor)]
        queries = embeddings[anchor][anchors, :, None] * self.heads[anchor]
        return F.embedding(others, embeddings[other]) @ queries


class Residuals(NamedTuple):
    """A cut's graph and text, and its examples with the ranker's out-of-fold scores added to the offsets."""

    moment: float
    until: float
    graph: CutGraph
    text: Tensor
    examples: dict[str, Examples]


def fit_encoder(encoder: Encoder, cuts: Sequence[Residuals], config: HybridConfig) -> list[float]:
    """Validate on the newest cuts. Weights are kept only if they beat adding nothing by more than noise."""
    validation = cuts[: max(len(cuts) // 4, 1)]
    training = [cut for cut in cuts if cut.until <= validation[-1].moment]  # no event is in both
    optimiser = torch.optim.AdamW(
        encoder.parameters(), config.learning_rate / 2, weight_decay=config.weight_decay
    )
    order = itertools.chain.from_iterable(torch.randperm(len(training)).tolist() for _ in itertools.count())
    untrained = _validate(encoder, validation)
    losses, best = [finite(untrained.mean())], copy.deepcopy(encoder.state_dict())
    while training and len(losses) <= min(
        losses.index(min(losses)) + PATIENCE, config.epochs // EPOCHS_PER_ROUND
    ):
        for cut in itertools.islice(order, STEPS):
            optimiser.zero_grad()
            _losses(encoder, training[cut]).mean().backward()
            optimiser.step()
        gains = untrained - _validate(encoder, validation)
        losses.append(losses[0] - finite(gains.mean()))
        if losses[-1] == min(losses) and gains.mean() > 2 * gains.std(correction=0) / len(gains) ** 0.5:
            best = copy.deepcopy(encoder.state_dict())
    encoder.load_state_dict(best)
    return losses


@torch.no_grad()
def _validate(encoder: Encoder, cuts: Sequence[Residuals]) -> Tensor:
    return torch.cat([_losses(encoder, cut) for cut in cuts])


def _losses(encoder: Encoder, cut: Residuals) -> Tensor:
    embeddings = encoder(cut.graph, cut.text)
    return torch.cat(
        [
            list_losses(
                encoder.score(embeddings, kind, lists.anchors, lists.others), lists.offsets, lists.labels
            )
            for kind, lists in cut.examples.items()
        ]
    )
