"""The co-embedding loop: each side is laid out by where its links land on the other side's map."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from ..data.progress import Progress, silent
from .clusters import find_clusters, unit_square
from .layout import choose_landmarks, lay_out
from .links import degrees, sizes, transposed
from .similarity import cosine_distance, profiles, svd_vectors, symmetric_kl

SMALLEST_SIDE = 10


@dataclass(frozen=True)
class MapConfig:
    """A graph with at most `exact_up_to` nodes a side uses all its points as anchors and landmarks."""

    rounds: int = 5
    bandwidth: float | None = None
    seed: int = 0
    exact_up_to: int = 1_000
    anchors: int = 128
    landmarks: int = 3_000


class SideMap(NamedTuple):
    """`frames` is [rounds + 1, nodes, 2], between 0 and 1, from the start to the last round."""

    frames: np.ndarray
    clusters: np.ndarray


class CoEmbedding(NamedTuple):
    rows: SideMap
    columns: SideMap


def coembed(
    links: sp.csr_array, config: MapConfig, progress: Progress = silent, label: str = "Mapping"
) -> CoEmbedding:
    """Map and cluster both sides of a graph that has no isolated node."""
    exact = max(sizes(links)) <= config.exact_up_to
    rows, columns = _Side(links, config, exact), _Side(transposed(links), config, exact)
    for _ in progress(range(config.rounds), label):
        rows.follow(columns)
        columns.follow(rows)
    return CoEmbedding(rows.clustered(), columns.clustered())


def map_vectors(vectors: np.ndarray, links: sp.csr_array, config: MapConfig) -> np.ndarray:
    """A map of any vectors for the rows of `links`, such as a model's embeddings, by cosine distance."""
    rng = np.random.default_rng(config.seed)
    landmarks = choose_landmarks(degrees(links), config.landmarks, rng)
    return unit_square(lay_out(cosine_distance(vectors - vectors.mean(axis=0)), landmarks, None, rng))


class _Side:
    def __init__(self, links: sp.csr_array, config: MapConfig, exact: bool) -> None:
        self.links, self.bandwidth = links, config.bandwidth
        self.rng = np.random.default_rng(config.seed)
        self.anchors = None if exact else config.anchors
        self.landmarks = choose_landmarks(degrees(links), None if exact else config.landmarks, self.rng)
        self.maps = [
            lay_out(cosine_distance(svd_vectors(links, config.seed)), self.landmarks, None, self.rng)
        ]

    def follow(self, other: "_Side") -> None:
        divergence = symmetric_kl(profiles(self.links, other.maps[-1], self.anchors, self.rng))
        self.maps.append(lay_out(divergence, self.landmarks, self.maps[-1], self.rng))

    def clustered(self) -> SideMap:
        frames = np.stack([unit_square(points) for points in self.maps]).astype(np.float32)
        return SideMap(frames, find_clusters(self.maps[-1], self.links, self.bandwidth))
