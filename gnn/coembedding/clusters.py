"""Mean-Shift on a grid, with the bandwidth that suits the map."""

import numpy as np
import scipy.sparse as sp
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import gaussian_filter
from scipy.spatial import KDTree
from scipy.special import rel_entr

from .links import membership, tally, transposed

GRID = 200
BANDWIDTHS = np.geomspace(0.02, 0.15, 11)  # shares of the map's width
SMALLEST_SHARE = 0.005
SMALLEST_SIZE = 3


def find_clusters(points: np.ndarray, links: sp.csr_array, bandwidth: float | None = None) -> np.ndarray:
    """The cluster of each row of `links`, numbered from the largest.

    No one bandwidth suits both three communities and forty, so the most `cohesion` decides.
    """
    if bandwidth is not None:
        return mean_shift(points, bandwidth)
    column_rows = transposed(links)
    candidates = (mean_shift(points, bandwidth) for bandwidth in BANDWIDTHS)
    return max(candidates, key=lambda clusters: cohesion(column_rows, clusters))


def mean_shift(points: np.ndarray, bandwidth: float) -> np.ndarray:
    """Every point climbs the map's Gaussian density, and those that reach one peak are a cluster."""
    rows, columns = (unit_square(points) * (GRID - 1)).round().astype(int).T
    cells = np.ravel_multi_index((rows, columns), (GRID, GRID))
    counts = np.bincount(cells, minlength=GRID**2).reshape(GRID, GRID).astype(float)
    peaks = _peaks(gaussian_filter(counts, bandwidth * GRID, mode="constant"))
    return _by_size(_without_specks(peaks[cells], points))


def cohesion(column_rows: sp.csr_array, clusters: np.ndarray) -> float:
    """How surprising it is, in nats, that rows with a column in common share a cluster so often.

    Modularity takes the difference of the same two rates, and so merges small communities.
    """
    counts = tally(column_rows, membership(clusters))
    counts = counts[counts.sum(axis=1) > 1]
    if not len(counts):
        return 0.0
    together = ((counts * (counts - 1)).sum(axis=1) / (counts.sum(axis=1) - 1)).sum() / counts.sum()
    chance = ((counts.sum(axis=0) / counts.sum()) ** 2).sum()
    surprise = rel_entr([together, 1 - together], [chance, 1 - chance]).sum()
    return float(surprise) if together > chance else 0.0


def unit_square(points: np.ndarray) -> np.ndarray:
    """The map, centred and scaled to fit between 0 and 1."""
    low, high = points.min(axis=0), points.max(axis=0)
    return (points - (low + high) / 2) / max((high - low).max(), 1e-12) + 0.5


def _peaks(density: np.ndarray) -> np.ndarray:
    """For each cell, the cell where steepest ascent ends."""
    around = sliding_window_view(np.pad(density, 1, constant_values=-1), (3, 3)).reshape(-1, 9)
    down, across = np.divmod(around.argmax(axis=1), 3)
    uphill = np.arange(GRID**2) + (down - 1) * GRID + (across - 1)
    for _ in range(GRID.bit_length() + 1):  # each pass doubles the length of the climb
        uphill = uphill[uphill]
    return uphill


def _without_specks(clusters: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The points of a tiny cluster join that of the nearest other point."""
    sizes = np.bincount(clusters)
    kept = sizes[clusters] >= min(max(SMALLEST_SHARE * len(points), SMALLEST_SIZE), sizes.max())
    if not kept.all():
        clusters[~kept] = clusters[kept][KDTree(points[kept], balanced_tree=False).query(points[~kept])[1]]
    return clusters


def _by_size(clusters: np.ndarray) -> np.ndarray:
    return np.argsort(np.argsort(-np.bincount(clusters), kind="stable"))[clusters]
