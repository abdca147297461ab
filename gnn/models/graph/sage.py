"""GraphSAGE on the doctor-question graph, with the two tasks learned in turn or together."""

from typing import ClassVar, Literal

import numpy as np
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat
from torch import Tensor
from torch.nn.functional import logsigmoid

from ...data.relations import ANSWERED, ASKED, VIEWED, Task
from ...training import losses
from ...training.graph import ENGAGED
from ...training.pairs import Examples
from .config import GraphConfig
from .inputs import Inputs
from .model import GraphModel
from .network import Ends
from .trainer import Loss, Stage, Trainer


class TwoStageConfig(GraphConfig):
    focal_alpha: PositiveFloat = 1
    focal_gamma: NonNegativeFloat = 2
    answer_stage: Literal["frozen", "fine-tuned"] = "frozen"
    answer_epochs: NonNegativeInt = 10


class TwoStageSage(GraphModel):
    """Stage 1 trains the encoder and a view head with focal loss. Stage 2 trains an answer head with
    binary cross-entropy, on the frozen encoder or while fine-tuning it.
    """

    Config = TwoStageConfig
    relations = (ENGAGED,)
    heads: ClassVar = {"view": 1, "answer": 1}

    def train(self, trainer: Trainer, inputs: Inputs) -> list[Task]:
        config, network = self.config, self.network
        shared = [network.categories, network.encoder]
        view_loss = self._focal("view", config.focal_alpha, config.focal_gamma)
        trained = [*shared, network.head("view")]
        if not trainer.run(Stage("view", _labels(inputs, "view"), view_loss, trained, config.epochs)):
            return []
        network.head("answer").load_state_dict(network.head("view").state_dict())  # answers are few
        trained = [*(shared if config.answer_stage == "fine-tuned" else []), network.head("answer")]
        labels, loss = _labels(inputs, "answer"), self._focal("answer", alpha=1, gamma=0)
        stage = Stage("answer", labels, loss, trained, config.answer_epochs, avoid=(ANSWERED, ASKED))
        return ["view", "answer"] if trainer.run(stage) else ["view"]

    def table(self, task: Task, ends: Ends) -> Tensor:
        return self.network.head(task).table(ends)[0]

    def _focal(self, task: Task, alpha: float, gamma: float) -> Loss:
        head = self.network.head(task)
        return lambda ends, examples: losses.focal(head(ends)[..., 0], examples, alpha, gamma)


class SingleStageSage(GraphModel):
    """Two outputs per pair, trained together on none (0, 0), viewed (1, 0) and answered (1, 1).

    An answer's score is the product of the two probabilities, as a logarithm.
    """

    Config = GraphConfig
    relations = (ENGAGED,)
    heads: ClassVar = {"both": 2}

    def train(self, trainer: Trainer, inputs: Inputs) -> list[Task]:
        head, answered = self.network.head("both"), _labels(inputs, "answer")

        def loss(ends: Ends, examples: Examples) -> Tensor:
            labels = np.column_stack([np.ones(len(examples.pairs)), answered[examples.pairs]])
            return losses.multi_label(head(ends), examples, labels)

        trained = list(self.network.children())
        if not trainer.run(Stage("both", _labels(inputs, "view"), loss, trained, self.config.epochs)):
            return []
        return ["view", "answer"] if answered.any() else ["view"]

    def table(self, task: Task, ends: Ends) -> Tensor:
        logits = self.network.head("both").table(ends)
        return logits[0] if task == "view" else logsigmoid(logits).sum(0)


def _labels(inputs: Inputs, task: Task) -> np.ndarray:
    """A doctor's own question is never recommended, so it is no label."""
    return inputs.pairs.has[VIEWED if task == "view" else ANSWERED] & ~inputs.pairs.has[ASKED]
