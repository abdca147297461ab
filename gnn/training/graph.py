"""The graph that messages pass over."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from ..data.relations import ANSWERED, ASKED, CITES, COMMENTED, VIEWED, WROTE, Relation
from ..data.snapshot import Snapshot, ends
from .pairs import Pairs

ENGAGED = Relation("doctor", "engaged", "question")
EVERY_RELATION = (VIEWED, ANSWERED, COMMENTED, ASKED, WROTE, CITES)


def both_ways(relations: Sequence[Relation]) -> list[Relation]:
    return [each for relation in relations for each in (relation, reverse(relation))]


def reverse(relation: Relation) -> Relation:
    return Relation(relation.target, f"rev_{relation.name}", relation.source)


class Edges(NamedTuple):
    """One direction of one relation, grouped by target. `pairs` holds rows of `Pairs`, or -1."""

    starts: np.ndarray
    sources: np.ndarray
    weights: np.ndarray
    pairs: np.ndarray

    @classmethod
    def of(
        cls, targets: np.ndarray, sources: np.ndarray, weights: np.ndarray, pairs: np.ndarray, size: int
    ) -> Self:
        shape = size, int(sources.max(initial=0)) + 1
        order = sp.csr_array((np.arange(len(targets)), (targets, sources)), shape=shape)
        weights, pairs = weights.astype(np.float32), pairs.astype(np.int32)
        rows = np.asarray(order.data, np.intp)
        return cls(order.indptr, order.indices.astype(np.int32), weights[rows], pairs[rows])


@dataclass(frozen=True, eq=False)
class MessageGraph:
    sizes: dict[str, int]
    edges: dict[Relation, Edges]

    @classmethod
    def of(cls, snapshot: Snapshot, pairs: Pairs, relations: Sequence[Relation]) -> Self:
        sizes = {kind: len(snapshot.nodes[kind]) for kind in node_kinds(relations)}
        edges = {}
        for relation in relations:
            sources, targets, *facts = _edge_list(snapshot, pairs, relation)
            edges[relation] = Edges.of(targets, sources, *facts, size=sizes[relation.target])
            edges[reverse(relation)] = Edges.of(sources, targets, *facts, size=sizes[relation.source])
        return cls(sizes, edges)

    @property
    def edge_count(self) -> int:
        """Not counting reverses."""
        return sum(len(each.sources) for each in self.edges.values()) // 2


def node_kinds(relations: Sequence[Relation]) -> list[str]:
    return sorted({kind for relation in relations for kind in (relation.source, relation.target)})


def _edge_list(snapshot: Snapshot, pairs: Pairs, relation: Relation) -> tuple[np.ndarray, ...]:
    """Sources, targets, weights and pair rows."""
    if relation == ENGAGED:  # viewing, answering and asking as parallel edges of one type
        weights = np.sum([pairs.has[each] for each in (VIEWED, ANSWERED, ASKED)], axis=0)
        return pairs.doctors, pairs.questions, weights, np.arange(len(pairs))
    edges = snapshot.evidence(relation)
    counts = edges["count"].to_numpy().clip(min=1) if "count" in edges else np.ones(len(edges))
    return *ends(edges), 1 + np.log(counts), pairs.of_edges.get(relation, np.full(len(edges), -1))
