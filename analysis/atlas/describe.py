"""What sets each cluster apart, which clusters go together, and where readers outnumber answerers."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.special import rel_entr

from ...gnn.coembedding.links import degrees, membership, tally, transposed
from .bigraph import Demand, Side, Traits

TERMS_SHOWN, TERMS_IN_NAME = 5, 3
LEAST_LIFT, LEAST_COUNT, LEAST_SHARE = 1.3, 3, 0.02
NAMING_SHARE = 0.15


class Term(NamedTuple):
    """`share` of the cluster has the term, which is `lift` times the share of the whole graph."""

    text: str
    share: float
    lift: float


@dataclass(frozen=True)
class Cluster:
    """`own` describes its members and `linked` what they are linked to, each by kind of term."""

    id: str
    name: str
    size: int
    links: int
    own: dict[str, list[Term]]
    linked: dict[str, list[Term]]
    busiest: list[int]


class Flows(NamedTuple):
    """Row clusters x column clusters: the links, their share of the row's, and their ratio to chance."""

    links: np.ndarray
    share: np.ndarray
    lift: np.ndarray


class Need(NamedTuple):
    cluster: int
    readers: int
    answerers: int
    unanswered: int

    @property
    def readers_per_answerer(self) -> float:
        return self.readers / self.answerers if self.answerers else np.inf


def describe(side: Side, other: Side, links: sp.csr_array, clusters: np.ndarray) -> list[Cluster]:
    members, counts = transposed(membership(clusters)), degrees(links)
    own, linked = _profiles(members, side.traits), _profiles(members @ links, other.traits)
    found = []
    for cluster in range(len(own)):
        nodes = np.flatnonzero(clusters == cluster)
        found.append(
            Cluster(
                id=f"{side.letter}{cluster + 1}",
                name=_name(own[cluster], linked[cluster]) or f"mixed {side.noun}",
                size=len(nodes),
                links=int(counts[nodes].sum()),
                own=own[cluster],
                linked=linked[cluster],
                busiest=nodes[np.argsort(-counts[nodes], kind="stable")[:3]].tolist(),
            )
        )
    return found


def flows(links: sp.csr_array, row_clusters: np.ndarray, column_clusters: np.ndarray) -> Flows:
    counts = tally(transposed(membership(row_clusters)), links @ membership(column_clusters)).astype(int)
    share = counts / counts.sum(axis=1, keepdims=True)
    return Flows(counts, share, share / (counts.sum(axis=0) / counts.sum()))


def unmet_demand(demand: Demand, question_clusters: np.ndarray) -> list[Need]:
    """The clusters of questions, from that with the most readers for each answerer."""
    members = membership(question_clusters).T
    readers, answerers = (degrees(sp.csr_array(members @ doctors)) for doctors in demand)
    unanswered = members @ (degrees(demand.answerers) == 0).astype(int)
    needs = [
        Need(cluster, *map(int, row)) for cluster, row in enumerate(np.c_[readers, answerers, unanswered])
    ]
    return sorted(needs, key=lambda need: (-need.readers_per_answerer, -need.readers))


def _profiles(weights: sp.csr_array, traits: list[Traits]) -> list[dict[str, list[Term]]]:
    totals = weights.sum(axis=1)
    profiles = [{} for _ in totals]
    for kind in traits:
        counts = tally(weights, kind.node_terms)
        overall = counts.sum(axis=0) / totals.sum()
        for profile, row, total in zip(profiles, counts, totals, strict=True):
            if terms := _distinctive(kind.terms, row, row / total, overall):
                profile[kind.heading] = terms
    return profiles


def _distinctive(
    terms: np.ndarray, counts: np.ndarray, shares: np.ndarray, overall: np.ndarray
) -> list[Term]:
    """The terms that add most to the cluster's KL divergence from the whole graph."""
    enough = (counts >= LEAST_COUNT) & (shares >= min(LEAST_SHARE, shares.max(initial=0) / 4))
    candidates = np.flatnonzero(enough & (shares >= LEAST_LIFT * overall))
    best = candidates[np.argsort(-rel_entr(shares, overall)[candidates], kind="stable")[:TERMS_SHOWN]]
    return [Term(str(terms[i]), float(shares[i]), float(shares[i] / overall[i])) for i in best]


def _name(own: dict[str, list[Term]], linked: dict[str, list[Term]]) -> str:
    """By the first kind of term that covers a fair part of the cluster, or else the first that there is."""
    kinds = [terms[:TERMS_IN_NAME] for terms in (*own.values(), *linked.values())]
    telling = [terms for terms in kinds if sum(term.share for term in terms) >= NAMING_SHARE] or kinds
    return (
        ", ".join(term.text for term in telling[0] if term.share >= telling[0][0].share / 4) if kinds else ""
    )
