"""Labels in folds, and the embeddings of one batch of them."""

from collections.abc import Iterator, Sequence
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...data.relations import Relation
from ...features.positions import aligned
from ...training import cluster
from ...training.pairs import Examples, Negatives
from ..base import Context
from .inputs import Inputs
from .network import Ends, Network

VALIDATION = 0
TRAINING_FOLDS = range(1, 7)


class Batch(NamedTuple):
    fold: int
    examples: Examples


class Batches:
    """Deals the pairs into seven folds, of which one validates.

    A batch takes its labels from one fold, and reads positions that were computed without that fold.
    Positions from the whole graph would hold the answers, and the network would learn to trust them.
    """

    def __init__(self, inputs: Inputs, positions: Tensor | None, context: Context) -> None:
        self.inputs, self._seed = inputs, context.seed
        # Every process draws the same batches, and its own neighbours.
        self._random = np.random.default_rng([context.seed, 0])
        neighbours = np.random.default_rng([context.seed, 1, cluster.rank()])
        self._sampler = inputs.sampler(inputs.config.backend, inputs.config.fanout, neighbours)
        self._negatives = Negatives(inputs.snapshot, inputs.pairs, context.horizon)
        folds = [VALIDATION, *TRAINING_FOLDS]
        self._folds = (self._random.permutation(len(inputs.pairs)) + 1) % len(folds)
        self._positions = [
            None if positions is None else self._positions_without(fold, positions)
            for fold in context.progress(folds, "Preparing folds")
        ]

    def can_train(self, wanted: np.ndarray) -> bool:
        return bool((wanted & (self._folds != VALIDATION)).any())

    def labels(self, wanted: np.ndarray, count: int, size: int) -> Iterator[tuple[int, np.ndarray]]:
        """`count` random batches of up to `size` labels, from each training fold in turn."""
        pools = {fold: np.flatnonzero(wanted & (self._folds == fold)) for fold in TRAINING_FOLDS}
        for fold in islice(cycle(fold for fold, pool in pools.items() if len(pool)), count):
            yield fold, _some(pools[fold], size, self._random)

    def batch(self, fold: int, labels: np.ndarray, replaced: str, avoid: Sequence[Relation]) -> Batch:
        count = self.inputs.config.negatives
        return Batch(fold, self._negatives.around(labels, count, replaced, avoid, self._random))

    def validation(self, wanted: np.ndarray, replaced: str, avoid: Sequence[Relation]) -> Batch | None:
        """The same examples each time, so that the losses of two epochs compare."""
        config, random = self.inputs.config, np.random.default_rng([self._seed, 2])
        labels = _some(np.flatnonzero(wanted & (self._folds == VALIDATION)), config.batch_size, random)
        if not len(labels):
            return None
        return Batch(VALIDATION, self._negatives.around(labels, config.negatives, replaced, avoid, random))

    def encode(self, network: Network, batch: Batch, examples: Examples) -> Ends:
        """Both ends of some of a batch's examples, with all of the batch's labels hidden."""
        inputs = self.inputs
        subgraph = self._sampler.around(examples.doctors, examples.questions, hidden=batch.examples.pairs)
        with torch.autocast(inputs.device.type, torch.bfloat16, enabled=self.is_mixed):
            x = inputs.features(network, subgraph.nodes, self._positions[batch.fold])
            embeddings = network.encoder(x, subgraph.blocks)

        def rows(kind: str, nodes: np.ndarray) -> Tensor:
            index = torch.from_numpy(subgraph.rows[kind].ravel()).to(inputs.device)
            return embeddings[kind].index_select(0, index).unflatten(0, nodes.shape)

        activity = inputs.activity(examples.questions, examples.moments[:, None])
        return Ends(rows("doctor", examples.doctors), rows("question", examples.questions), activity)

    @property
    def is_mixed(self) -> bool:
        """Whether the encoder's dense products run in bfloat16. Sums, heads and losses never do."""
        if self.inputs.config.precision == "auto":
            return self.inputs.device.type == "cuda" and torch.cuda.is_bf16_supported(False)
        return self.inputs.config.precision == "mixed"

    def _positions_without(self, fold: int, reference: Tensor) -> Tensor:
        spectrum = self.inputs.spectrum(self._folds != fold)
        return aligned(spectrum.positions(spectrum.basis(reference.shape[1], self._seed)), reference)


def _some(pool: np.ndarray, size: int, random: np.random.Generator) -> np.ndarray:
    return pool if len(pool) <= size else np.sort(random.choice(pool, size, replace=False))
