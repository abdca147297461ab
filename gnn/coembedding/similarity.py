"""How far apart two nodes of one side are: by their vectors at the start, then by their profiles."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.cluster import KMeans
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from .links import degrees, sizes

SVD_RANK = 48
NEIGHBOUR_SHARE = 0.01
FEWEST_NEIGHBOURS = 5
BACKGROUND_SHARE = 0.05
SAMPLE = 4_000  # points that are enough to find a map's radius and anchors


class Divergence(NamedTuple):
    """A squared distance that is one matrix product: d(i, j) = own[i] + own[j] - left[i] · right[j]."""

    own: np.ndarray
    left: np.ndarray
    right: np.ndarray

    def between(self, these: np.ndarray, those: np.ndarray) -> np.ndarray:
        table = self.left[these] @ -self.right[those].T
        table += self.own[those]
        table += self.own[these, None]
        return np.maximum(table, 0, out=table)


def cosine_distance(vectors: np.ndarray) -> Divergence:
    unit = np.asarray(normalize(vectors), np.float32)
    return Divergence(np.full(len(unit), 0.5, np.float32), unit, unit)


def symmetric_kl(profiles: np.ndarray) -> Divergence:
    """KL(p, q) + KL(q, p) = p·log p + q·log q - (p·log q + log p·q)."""
    logs = np.log(profiles)
    own = np.einsum("ij,ij->i", profiles, logs)
    table, width = np.hstack([profiles, logs, profiles]), profiles.shape[1]
    return Divergence(own, table[:, : 2 * width], table[:, width:])


def svd_vectors(links: sp.csr_array, seed: int) -> np.ndarray:
    """The rows' cosine similarities XXᵀ = US²Uᵀ, as US², without ever forming them.

    A column that nearly every row has says little, and would hide the rest, so it counts for less.
    """
    popularity = links.sum(axis=0)
    weighted = normalize(links.multiply((popularity + popularity.mean()) ** -0.5).tocsr())
    rank = min(SVD_RANK, *sizes(links))
    vectors, strengths, _ = randomized_svd(weighted, rank, n_iter=5, random_state=seed)  # pyright: ignore[reportArgumentType]
    return vectors * strengths**2


def profiles(
    links: sp.csr_array, column_map: np.ndarray, anchors: int | None, rng: np.random.Generator
) -> np.ndarray:
    """For each row, where its columns lie on their map: a distribution over the anchors, or all points."""
    spread = kernels(column_map, anchors, rng)
    # Without some background, the regions that both rows leave empty would decide their distance.
    background = BACKGROUND_SHARE * spread.mean(axis=0)
    weights = ((1 - BACKGROUND_SHARE) / degrees(links)).astype(np.float32)
    return (links @ spread) * weights[:, None] + np.maximum(background, 1e-12)


def kernels(points: np.ndarray, anchors: int | None, rng: np.random.Generator) -> np.ndarray:
    """Each point spread over its neighbourhood by a Gaussian that sums to 1."""
    sample = rng.permutation(points)[:SAMPLE]
    sites, masses = (points, np.ones(len(points))) if anchors is None else _anchors(sample, anchors)
    logits = cdist(points, sites, "sqeuclidean").astype(np.float32)
    logits *= -0.5 / _radius(sample) ** 2
    logits += np.log(masses, dtype=np.float32)
    logits -= logits.max(axis=1, keepdims=True)
    return softmax(np.maximum(logits, -30, out=logits), axis=1)  # denormal floats are very slow


def _radius(points: np.ndarray) -> float:
    k = min(max(round(NEIGHBOUR_SHARE * len(points)), FEWEST_NEIGHBOURS), len(points) - 1)
    distances, _ = KDTree(points).query(points, k + 1)
    return float(max(np.median(np.asarray(distances)[:, -1]), 1e-3 * np.ptp(points), 1e-9))


def _anchors(points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Centres that stand for the points around them, and how many each stands for."""
    count = min(count, len(np.unique(points, axis=0)))
    found = KMeans(count, n_init=1, max_iter=10, random_state=0).fit(points)  # pyright: ignore[reportArgumentType]
    return found.cluster_centers_, np.maximum(np.bincount(found.predict(points), minlength=count), 1)
