"""What the graph models share: fitting, saving, and embedding a whole snapshot."""

import copy
import logging
from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from ...data.relations import Relation, Task
from ...data.snapshot import Snapshot
from ...errors import GnnError
from ...features.activity import log_answer_rates
from ...features.categories import Categories
from ...features.keys import keys_of, rows_of
from ...training import cluster
from ...training.convolution import Features
from ...training.graph import node_kinds
from ..base import Context, Model, Scorer
from .batches import Batches
from .inputs import Inputs
from .network import Ends, Network
from .trainer import Trainer

log = logging.getLogger(__name__)


class GraphModel(Model):
    """Has no weight for any one doctor, so it embeds a doctor or question that it never saw like any other.

    Beside the network it saves hashes of the categories, and the basis of positions by hashed question id.
    """

    relations: ClassVar[tuple[Relation, ...]]
    heads: ClassVar[Mapping[str, int]]

    network: Network
    _tables: dict[str, Tensor]

    @abstractmethod
    def train(self, trainer: Trainer, inputs: Inputs) -> list[Task]:
        """Run the stages, and name the tasks that had anything to learn from."""

    @abstractmethod
    def table(self, task: Task, ends: Ends) -> Tensor:
        """Scores, doctors x questions."""

    def fit(self, snapshot: Snapshot, context: Context) -> None:
        fields = Categories(self.config.keywords, self.config.statuses)
        self._tables = {
            f"vocabulary.{kind}": torch.from_numpy(fields.vocabulary(snapshot, kind))
            for kind in node_kinds(self.relations)
        }
        inputs = self._inputs(snapshot, context)
        if self.config.positions:
            basis = cluster.agreed(inputs.spectrum().basis(self.config.width, context.seed))
            self._tables |= {"basis": basis, "questions": torch.from_numpy(keys_of(snapshot.questions.index))}
        batches = Batches(inputs, self._positions(inputs), context)
        self._log_path(batches, context)
        with torch.random.fork_rng([context.device] if context.device.type == "cuda" else []):
            torch.manual_seed(context.seed)
            self.network = self._network().to(context.device)
            torch.manual_seed(context.seed + cluster.rank())
            trainer = Trainer(self.network, batches, context)
            self.learned = {"tasks": self.train(trainer, inputs)}
        self.history = trainer.history
        if not self.learned["tasks"]:
            raise GnnError("the site has no views of others' questions to train on; import more activity")

    @torch.no_grad()
    def bind(self, snapshot: Snapshot, context: Context) -> Scorer:
        inputs = self._inputs(snapshot, context)
        bound = copy.copy(self)  # with weights of its own, so that a later bind cannot move them away
        bound.network = copy.deepcopy(self.network).to(context.device).eval()
        embedded = bound._embed(inputs)
        activity = inputs.activity(np.arange(len(snapshot.questions)), snapshot.now + 1)
        ends = Ends(embedded["doctor"].to(context.device), embedded["question"].to(context.device), activity)
        rates = torch.from_numpy(log_answer_rates(snapshot) * self.config.activity).to(context.device)
        trained = self.learned["tasks"]
        return GraphScorer(
            ends, rates, lambda task, some: bound.table(task if task in trained else "view", some)
        )

    def state(self) -> dict[str, Tensor]:
        return self._tables | self.network.state_dict(prefix="network.")

    def load_state(self, state: Mapping[str, Tensor]) -> None:
        weights = {name: tensor for name, tensor in state.items() if name.startswith("network.")}
        self._tables = {name: tensor for name, tensor in state.items() if name not in weights}
        self.network = self._network()
        self.network.load_state_dict({name.removeprefix("network."): each for name, each in weights.items()})

    @property
    def _vocabularies(self) -> dict[str, np.ndarray]:
        return {kind: self._tables[f"vocabulary.{kind}"].numpy() for kind in node_kinds(self.relations)}

    def _network(self) -> Network:
        categories = {kind: len(keys) for kind, keys in self._vocabularies.items()}
        return Network(self.config, self.relations, categories, self.heads)

    def _inputs(self, snapshot: Snapshot, context: Context) -> Inputs:
        return Inputs(snapshot, self.config, self.relations, self._vocabularies, context.device)

    def _positions(self, inputs: Inputs) -> Tensor | None:
        if not self.config.positions:
            return None
        rows = rows_of(keys_of(inputs.snapshot.questions.index), self._tables["questions"].numpy())
        basis = torch.nn.functional.pad(self._tables["basis"], (0, 0, 0, 1))  # row -1, for new questions
        return inputs.spectrum().positions(basis[torch.from_numpy(rows)])

    def _embed(self, inputs: Inputs) -> Features:
        """Layer by layer over all neighbours. Only one chunk at a time is on the device.

        Always on the native backend, so that a model trained with the extra is published without it.
        """
        encoder, positions = self.network.encoder, self._positions(inputs)
        sampler = inputs.sampler("native", 0, np.random.default_rng(0))
        outputs: list[Features] = []

        def layer(depth: int, kind: str) -> Tensor:
            chunks = []
            for nodes, block in sampler.whole(kind):
                if depth:
                    x = {
                        k: outputs[-1][k][torch.from_numpy(rows)].to(inputs.device)
                        for k, rows in nodes.items()
                    }
                else:
                    x = inputs.features(self.network, nodes, positions)
                chunks.append(encoder.layer(depth, x, block)[kind].cpu())
            return torch.cat(chunks)

        for depth in range(self.config.layers):
            kinds = ("doctor", "question") if depth == self.config.layers - 1 else inputs.graph.sizes
            outputs.append({kind: layer(depth, kind) for kind in kinds})
        return encoder.combine(outputs)

    def _log_path(self, batches: Batches, context: Context) -> None:
        precision = "mixed" if batches.is_mixed else "full"
        facts = context.device, self.config.backend, precision, cluster.size()
        log.info("Training on %s: backend %s, %s precision, %d process(es).", *facts)


@dataclass(frozen=True, eq=False)
class GraphScorer(Scorer):
    ends: Ends
    log_answer_rates: Tensor
    table: Callable[[Task, Ends], Tensor]

    @torch.no_grad()
    def score(self, task: Task, doctors: np.ndarray, questions: np.ndarray) -> Tensor:
        asked = _rows(self.ends.questions, questions), _rows(self.ends.activity, questions)
        return self.table(task, Ends(_rows(self.ends.doctors, doctors), *asked))

    def score_experts(self, task: Task, questions: np.ndarray, doctors: np.ndarray) -> Tensor:
        """A score says which question a doctor would choose; an expert must also be likely to act at all."""
        return self.score(task, doctors, questions).T + _rows(self.log_answer_rates, doctors)

    def embeddings(self) -> dict[str, Tensor]:
        return {"doctor": self.ends.doctors, "question": self.ends.questions}


def _rows(table: Tensor, rows: np.ndarray) -> Tensor:
    is_all = np.array_equal(rows, np.arange(len(table)))
    return table if is_all else table[torch.tensor(rows, device=table.device)]
