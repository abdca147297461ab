"""Bipartite graphs whose communities are known."""

import numpy as np

from mednet.gnn.coembedding.links import core, link_matrix


def planted(communities, rows=400, columns=200, links_per_row=10, loyalty=0.85, seed=0):
    """The links, and the true community of each row and column. One community is a graph with none."""
    rng = np.random.default_rng(seed)
    readers = np.repeat(np.arange(rows), 2 + rng.poisson(links_per_row - 2, rows))
    loyal = rng.random(len(readers)) < loyalty
    community = np.where(loyal, readers % communities, rng.integers(communities, size=len(readers)))
    popular_first = (rng.random(len(readers)) ** 1.5 * (columns // communities)).astype(int)
    kept = core(link_matrix(readers, popular_first * communities + community, (rows, columns)))
    return kept.links, kept.rows % communities, kept.columns % communities
