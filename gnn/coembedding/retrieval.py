"""Are the communities real? The loop finds some in any graph, so only links that it never saw can tell."""

from dataclasses import dataclass
from multiprocessing.pool import ThreadPool
from typing import Literal, NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.cluster import MiniBatchKMeans
from sklearn.preprocessing import normalize

from ..data.progress import Progress, silent
from .fit import SMALLEST_SIDE, MapConfig, coembed
from .links import degrees, hold_out, membership, shuffled, sizes, tally, transposed
from .similarity import BACKGROUND_SHARE, svd_vectors

HELD_OUT_SHARE = 0.2
FEWEST_TESTED = 20
STANDARD_ERRORS = 3
WEAK_GAIN, CLEAR_GAIN = 0.03, 0.25

Verdict = Literal["clear", "weak", "none", "untested"]


class Retrieval(NamedTuple):
    """Shares of columns that their links lead back to their own cluster.

    `chance` is what the held-out guesses would score if dealt out at random, over the `tested` columns.
    """

    row_clusters: int
    column_clusters: int
    fitted: float
    held_out: float
    chance: float
    tested: int

    @property
    def gain(self) -> float:
        """Cohen's kappa: 0 at chance and 1 when perfect, so that it compares across numbers of clusters."""
        return (self.held_out - self.chance) / (1 - self.chance) if self.chance < 1 else 0.0

    @property
    def is_significant(self) -> bool:
        error = np.sqrt(self.chance * (1 - self.chance) / self.tested)
        return bool(self.held_out - self.chance > STANDARD_ERRORS * error)


@dataclass(frozen=True)
class Trial:
    coembedding: Retrieval
    svd_kmeans: Retrieval
    shuffled: Retrieval


def verdict(trial: Trial | None) -> Verdict:
    if trial is None:
        return "untested"
    gain = trial.coembedding.gain - max(trial.shuffled.gain, 0)
    if gain < WEAK_GAIN or not trial.coembedding.is_significant:
        return "none"
    return "clear" if gain >= CLEAR_GAIN else "weak"


def run_trial(links: sp.csr_array, config: MapConfig, progress: Progress = silent) -> Trial | None:
    """Map the graph again without some links, and a shuffled copy likewise. None if too few can be spared."""
    rng = np.random.default_rng(config.seed)
    real, fake = hold_out(links, HELD_OUT_SHARE, rng), hold_out(shuffled(links, rng), HELD_OUT_SHARE, rng)
    if not (_is_testable(*real) and _is_testable(*fake)):
        return None
    with ThreadPool(1) as pool:
        control = pool.apply_async(_score_coembedding, (*fake, config, progress, "Testing a shuffled graph"))
        ours = _score_coembedding(*real, config, progress, "Testing on held-out links")
        row_clusters = _svd_kmeans(real[0], ours.row_clusters, config.seed)
        column_clusters = _svd_kmeans(transposed(real[0]), ours.column_clusters, config.seed)
        return Trial(ours, retrieval(*real, row_clusters, column_clusters), control.get())


def retrieval(
    fitted: sp.csr_array, held_out: sp.csr_array, row_clusters: np.ndarray, column_clusters: np.ndarray
) -> Retrieval:
    """Describe a column by its rows' clusters, and send it to the column cluster of lowest KL divergence."""
    shares, unseen = (_shares(links, row_clusters) for links in (fitted, held_out))
    means = np.asarray(normalize(membership(column_clusters).T @ shares, norm="l1"))
    log_means = np.log((1 - BACKGROUND_SHARE) * means + BACKGROUND_SHARE * shares.mean(axis=0) + 1e-12)
    tested = unseen.any(axis=1)
    # KL(p, mean) = p·log p - p·log mean, and the first term is the same for every cluster.
    guesses, truth = (unseen[tested] @ log_means.T).argmax(axis=1), column_clusters[tested]
    guessed, true = (np.bincount(found, minlength=len(means)) / len(found) for found in (guesses, truth))
    return Retrieval(
        row_clusters=shares.shape[1],
        column_clusters=len(means),
        fitted=float(np.mean((shares @ log_means.T).argmax(axis=1) == column_clusters)),
        held_out=float(np.mean(guesses == truth)),
        chance=float(guessed @ true),
        tested=len(truth),
    )


def _is_testable(fitted: sp.csr_array, held_out: sp.csr_array) -> bool:
    tested = np.count_nonzero(degrees(transposed(held_out)))
    return min(sizes(fitted)) >= SMALLEST_SIDE and bool(tested >= FEWEST_TESTED)


def _score_coembedding(
    fitted: sp.csr_array, held_out: sp.csr_array, config: MapConfig, progress: Progress, label: str
) -> Retrieval:
    rows, columns = coembed(fitted, config, progress, label)
    return retrieval(fitted, held_out, rows.clusters, columns.clusters)


def _shares(links: sp.csr_array, row_clusters: np.ndarray) -> np.ndarray:
    return np.asarray(normalize(tally(transposed(links), membership(row_clusters)), norm="l1"))


def _svd_kmeans(links: sp.csr_array, count: int, seed: int) -> np.ndarray:
    kmeans = MiniBatchKMeans(count, n_init=5, random_state=seed)  # pyright: ignore[reportArgumentType]
    return np.unique(kmeans.fit_predict(normalize(svd_vectors(links, seed))), return_inverse=True)[1]
