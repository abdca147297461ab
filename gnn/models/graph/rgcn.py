"""R-GCN over doctors, questions and publications, with the study's two objectives."""

import math
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt, model_validator
from torch import Tensor
from torch.nn.functional import pad

from ...data.relations import ANSWERED, ASKED, Task
from ...training import losses
from ...training.graph import EVERY_RELATION
from ...training.pairs import PAIR_RELATIONS, Examples
from .config import GraphConfig, Share
from .inputs import Inputs
from .model import GraphModel
from .network import Ends
from .trainer import Loss, Stage, Trainer


class RgcnConfig(GraphConfig):
    layers: PositiveInt = 2
    width: PositiveInt = 64
    dropout: Share = 0.2
    epochs: PositiveInt = 5
    learning_rate: PositiveFloat = 0.002
    fanout: NonNegativeInt = 10
    objective: Literal["triplet", "edge-type"] = "triplet"
    margin: PositiveFloat = 0.5

    @model_validator(mode="after")
    def _has_a_decoder(self) -> Self:
        if self.objective == "triplet" and self.decoder != "dot":
            raise ValueError("the triplet objective has no decoder; set objective=edge-type")
        return self


class Rgcn(GraphModel):
    """`triplet`: a question should be closer, by cosine, to a doctor with an edge to it than to one without.
    The cosine is the score of both tasks.

    `edge-type`: classify a pair as unlinked, or by its strongest relation. A task's score is the log-odds
    of the relations that imply it.

    An epoch has edges / epochs examples, so that the whole run is about one pass over the graph.
    """

    Config = RgcnConfig
    relations = EVERY_RELATION
    heads: ClassVar = {"relation": len(PAIR_RELATIONS)}

    def train(self, trainer: Trainer, inputs: Inputs) -> list[Task]:
        config, is_triplet = self.config, self.config.objective == "triplet"
        stage = Stage(
            config.objective,
            labels=np.ones(len(inputs.pairs), dtype=bool),
            loss=self._triplet if is_triplet else self._edge_type(inputs),
            trained=list(self.network.children()),
            epochs=config.epochs,
            replaced="doctor" if is_triplet else "question",
            epoch_size=math.ceil(inputs.graph.edge_count / config.epochs),
        )
        if not trainer.run(stage):
            return []
        return ["view", "answer"] if inputs.pairs.has[ANSWERED].any() else ["view"]

    def table(self, task: Task, ends: Ends) -> Tensor:
        if self.config.objective == "triplet":
            return ends.doctors @ ends.questions.T
        logits = pad(self.network.head("relation").table(ends), (0, 0, 0, 0, 1, 0))
        implied = [False, *(r == ANSWERED if task == "answer" else r != ASKED for r in PAIR_RELATIONS)]
        return logits[implied].logsumexp(0) - logits[[not each for each in implied]].logsumexp(0)

    def _triplet(self, ends: Ends, examples: Examples) -> Tensor:
        similarity = (ends.doctors * ends.questions).sum(2)
        return losses.triplet(similarity, examples, self.config.margin)

    def _edge_type(self, inputs: Inputs) -> Loss:
        head, strongest = self.network.head("relation"), np.zeros(len(inputs.pairs), np.int64)
        for index, relation in enumerate(PAIR_RELATIONS):
            strongest[inputs.pairs.has[relation]] = index
        return lambda ends, examples: losses.edge_type(head(ends), examples, strongest[examples.pairs])
