"""One side's map: t-SNE on landmarks, and every other node beside its nearest landmarks."""

import numpy as np
from openTSNE import TSNEEmbedding
from openTSNE.affinity import PerplexityBasedNN
from openTSNE.nearest_neighbors import PrecomputedNeighbors
from sklearn.decomposition import PCA

from .similarity import Divergence

PERPLEXITY = 30
EXAGGERATION = 1.2  # a little more attraction than plain t-SNE leaves gaps between communities
FRESH_STEPS = ((12, 60), (EXAGGERATION, 140))  # (exaggeration, iterations)
ROUND_STEPS = ((4, 20), (EXAGGERATION, 60))
BLUR = 0.025  # of the map's spread: parts nodes that have the same links
PLACED_BY = 6
PIVOTS = 200
CANDIDATES = 300
BLOCK = 10_000


def choose_landmarks(degrees: np.ndarray, count: int | None, rng: np.random.Generator) -> np.ndarray:
    """A sample, in random order, that favours nodes with enough links to be placed reliably."""
    weights = np.minimum(degrees, 10) ** 2.0
    count = min(count or len(degrees), len(degrees))
    return rng.choice(len(degrees), count, replace=False, p=weights / weights.sum())


def lay_out(
    divergence: Divergence, landmarks: np.ndarray, previous: np.ndarray | None, rng: np.random.Generator
) -> np.ndarray:
    """Positions of all nodes, continuing from the `previous` map if there is one."""
    among = divergence.between(landmarks, landmarks)
    if previous is None:
        start = PCA(2, random_state=0).fit_transform(_jittered(divergence.left[landmarks], 1e-4, rng))
        fixed = _tsne(among, _jittered(1e-2 * start / start.std(), 1e-4, rng), FRESH_STEPS)
    else:
        fixed = _tsne(among, previous[landmarks], ROUND_STEPS)
    positions = np.empty((len(divergence.own), 2))
    positions[landmarks] = fixed
    others = np.setdiff1d(np.arange(len(positions)), landmarks)
    if len(others):
        positions[others] = _beside(fixed[_nearest_landmarks(divergence, others, landmarks, among)], rng)
    return _jittered(_outliers_pulled_in(positions), BLUR * fixed.std(), rng)


def _tsne(divergences: np.ndarray, start: np.ndarray, steps: tuple[tuple[float, int], ...]) -> np.ndarray:
    perplexity = min(PERPLEXITY, len(start) // 6 + 1)
    apart = divergences + np.diag(np.full(len(start), np.inf, np.float32))
    neighbours = _smallest(apart, min(3 * perplexity, len(start) - 1))
    distances = np.sqrt(np.take_along_axis(apart, neighbours, axis=1))  # openTSNE squares them
    affinities = PerplexityBasedNN(
        perplexity=perplexity, knn_index=PrecomputedNeighbors(neighbours, distances)
    )
    embedding = TSNEEmbedding(np.array(start, float), affinities, negative_gradient_method="bh", theta=0.8)
    for exaggeration, iterations in steps:
        embedding.optimize(iterations, exaggeration=exaggeration, momentum=0.8, inplace=True)
    return np.array(embedding)


def _nearest_landmarks(
    divergence: Divergence, nodes: np.ndarray, landmarks: np.ndarray, among: np.ndarray
) -> np.ndarray:
    """Looks only around the nearest of a few pivots, which saves most of the work on a large side."""
    blocks = np.array_split(nodes, len(nodes) // BLOCK + 1)
    pivots = np.concatenate(
        [divergence.between(block, landmarks[:PIVOTS]).argmin(axis=1) for block in blocks]
    )
    around = _smallest(among[:PIVOTS], min(CANDIDATES, len(landmarks)))
    nearest = np.empty((len(nodes), PLACED_BY), int)
    for pivot in np.unique(pivots):
        group, candidates = pivots == pivot, around[pivot]
        nearest[group] = candidates[
            _smallest(divergence.between(nodes[group], landmarks[candidates]), PLACED_BY)
        ]
    return nearest


def _beside(neighbours: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A spot among most of a node's neighbours [nodes, k, 2]; their mean could fall between communities."""
    gaps = np.linalg.norm(neighbours[:, :, None] - neighbours[:, None], axis=3)
    from_medoid = gaps[np.arange(len(gaps)), gaps.sum(axis=2).argmin(axis=1)]
    close = from_medoid <= np.median(from_medoid, axis=1, keepdims=True)
    weights = close * rng.exponential(size=close.shape)
    return np.einsum("nk,nkd->nd", weights / weights.sum(axis=1, keepdims=True), neighbours)


def _outliers_pulled_in(points: np.ndarray) -> np.ndarray:
    """Nothing holds an island to the rest, so it drifts further each round and would shrink the map."""
    centred = points - points.mean(axis=0)
    radii = np.linalg.norm(centred, axis=1, keepdims=True)
    rim = np.quantile(radii, 0.95)
    return centred * (0.3 + 0.7 * rim / np.maximum(radii, rim))


def _smallest(table: np.ndarray, count: int) -> np.ndarray:
    return np.argpartition(table, count - 1, axis=1)[:, :count]


def _jittered(values: np.ndarray, scale: float, rng: np.random.Generator) -> np.ndarray:
    return values + rng.normal(scale=scale, size=values.shape)
