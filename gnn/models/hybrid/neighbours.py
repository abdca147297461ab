"""For each question, the questions that are most like it: by readers and by words."""

import numpy as np
import scipy.sparse as sp

from ...algebra.rows import chunks, largest_products

NEIGHBOURS = 128
MAX_PRODUCTS = 2e8  # bounds the cost of one questions x questions product
SHRINK = 3
HEAVY_READER_DAMPING = 0.25  # a reader of n questions counts n^-0.25 for each


def typical_readers(history: sp.csr_array, recent: sp.csr_array) -> sp.csr_array:
    """The rows that say which questions go together: all of them, or as many fresh ones as are affordable."""
    sizes = np.diff(history.indptr).astype(float)
    order = np.argsort(-recent.sum(1) / (sizes + 1) ** 1.5, kind="stable")
    affordable = order[np.cumsum(sizes[order] ** 2) <= MAX_PRODUCTS]
    return history[np.sort(affordable[sizes[affordable] > 1])]


def read_together(readers: sp.csr_array) -> sp.csr_array:
    """Cosine similarity of questions' readers, where a doctor who reads everything counts for less."""
    read = np.diff(readers.indptr).astype(np.float32)
    weighted = readers.multiply(read[:, None] ** -HEAVY_READER_DAMPING).tocsr()
    lengths = np.sqrt(weighted.power(2).sum(0) + SHRINK * weighted.power(2).sum() / max(weighted.nnz, 1))
    return nearest(weighted.multiply(1 / np.maximum(lengths, 1e-6)).T.tocsr())


def worded_alike(tfidf: sp.csr_array) -> sp.csr_array:
    """By the cosine of TF-IDF."""
    return nearest(_affordable(tfidf))


def nearest(rows: sp.csr_array) -> sp.csr_array:
    """The largest inner products of each row with the others."""
    found = sp.coo_array(largest_products(rows, rows.T.tocsr(), NEIGHBOURS, least=1e-5))
    keep = found.row != found.col
    return sp.csr_array((found.data[keep], (found.row[keep], found.col[keep])), found.shape, np.float32)


def with_changed(neighbours: sp.csr_array, tfidf: sp.csr_array, changed: np.ndarray) -> sp.csr_array:
    """`worded_alike` for a few `changed` questions, which also join the lists that they are near to."""
    rows, old, tfidf = np.flatnonzero(changed), sp.coo_array(neighbours), _affordable(tfidf)
    weakest = np.full(len(changed), np.inf, np.float32)
    np.minimum.at(weakest, old.row, old.data)
    weakest[np.diff(neighbours.indptr) < NEIGHBOURS - 1] = 0
    kept, by_term = ~(changed[old.row] | changed[old.col]), tfidf.T.tocsr()
    own = sp.coo_array(largest_products(tfidf[rows], by_term, NEIGHBOURS, least=1e-5))
    entries = [(old.data[kept], old.row[kept], old.col[kept]), (own.data, rows[own.row], own.col)]
    for some in chunks(rows, len(changed)):
        others = sp.coo_array(tfidf[some] @ by_term)
        near = (others.data >= weakest[others.col]) & ~changed[others.col]
        entries.append((others.data[near], others.col[near], some[others.row[near]]))
    values, *ends = map(np.concatenate, zip(*entries, strict=True))
    apart = ends[0] != ends[1]
    return sp.csr_array((values[apart], [end[apart].astype(np.int32) for end in ends]), old.shape, np.float32)


def _affordable(tfidf: sp.csr_array) -> sp.csr_array:
    """Without the commonest terms, if they would cost too much."""
    frequency = np.bincount(tfidf.indices).astype(float)
    order = np.argsort(frequency, kind="stable")
    return tfidf[:, order[np.cumsum(frequency[order] ** 2) <= MAX_PRODUCTS]]
