"""The binary matrix of a bipartite graph: building, trimming, splitting and shuffling it."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp


class Core(NamedTuple):
    """What is left of a graph, with the indexes that its rows and columns had."""

    links: sp.csr_array
    rows: np.ndarray
    columns: np.ndarray


def link_matrix(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sp.csr_array:
    """A pair that is given twice is one link."""
    ends = rows.astype(np.int32), columns.astype(np.int32)
    links = sp.csr_array((np.ones(len(rows), np.float32), ends), shape=shape)
    links.data[:] = 1
    return links


def transposed(links: sp.csr_array) -> sp.csr_array:
    return sp.csr_array(links.T)


def sizes(links: sp.csr_array) -> tuple[int, int]:
    return len(links.indptr) - 1, np.shape(links)[1]  # pyright: ignore[reportArgumentType, reportCallIssue]


def degrees(links: sp.csr_array) -> np.ndarray:
    return np.diff(links.indptr)


def core(links: sp.csr_array, min_links: int = 1) -> Core:
    """The largest subgraph in which every node has at least `min_links` links."""
    rows, columns = map(np.arange, sizes(links))
    while True:
        keep_rows, keep_columns = degrees(links) >= min_links, links.sum(axis=0) >= min_links
        if keep_rows.all() and keep_columns.all():
            return Core(links, rows, columns)
        links, rows, columns = links[keep_rows][:, keep_columns], rows[keep_rows], columns[keep_columns]


def hold_out(
    links: sp.csr_array, share: float, rng: np.random.Generator
) -> tuple[sp.csr_array, sp.csr_array]:
    """The links to fit and those held out, both on the nodes that keep a link to fit."""
    rows, columns = links.nonzero()
    held = rng.permutation(len(rows)) < share * len(rows)
    fitted = core(link_matrix(rows[~held], columns[~held], sizes(links)))
    held_out = link_matrix(rows[held], columns[held], sizes(links))
    return fitted.links, held_out[fitted.rows][:, fitted.columns]


def shuffled(links: sp.csr_array, rng: np.random.Generator) -> sp.csr_array:
    """A graph with the same degrees, but for links that fall on each other, and no communities."""
    rows, columns = links.nonzero()
    return link_matrix(rows, rng.permutation(columns), sizes(links))


def tally(weights: sp.csr_array, marks: sp.csr_array) -> np.ndarray:
    """Their product, dense: for few enough clusters or terms."""
    return sp.csr_array(weights @ marks).toarray().astype(float)


def membership(clusters: np.ndarray) -> sp.csr_array:
    """Nodes x clusters, one-hot."""
    return link_matrix(np.arange(len(clusters)), clusters, (len(clusters), int(clusters.max()) + 1))
