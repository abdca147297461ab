"""For each question, the questions that are most like it: by readers and by words."""

from collections.abc import Iterable

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

NEIGHBOURS = 128
BLOCK = 512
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
    """TF-IDF cosine, without the commonest terms if they would cost too much."""
    frequency = np.bincount(tfidf.indices).astype(float)
    order = np.argsort(frequency, kind="stable")
    return nearest(tfidf[:, order[np.cumsum(frequency[order] ** 2) <= MAX_PRODUCTS]])


def nearest(rows: sp.csr_array) -> sp.csr_array:
    """The largest inner products of each row with the others."""
    columns, parts = rows.T.tocsr(), []
    for start in range(0, len(rows.indptr) - 1, BLOCK):
        block = rows[start : start + BLOCK] @ columns
        crowded = block.nnz > NEIGHBOURS * (len(block.indptr) - 1)
        parts.append(_strongest(torch.from_numpy(block.toarray())) if crowded else block)
    return _without_diagonal(parts)


def _strongest(block: Tensor) -> sp.csr_array:
    rows, width = block.shape
    k = min(NEIGHBOURS, width)
    values, columns = block.topk(k, sorted=False)
    parts = values.flatten().cpu().numpy(), columns.flatten().int().cpu().numpy()
    return sp.csr_array((*parts, np.arange(rows + 1, dtype=np.int32) * k), shape=(rows, width))


def _without_diagonal(parts: Iterable[sp.csr_array]) -> sp.csr_array:
    whole = sp.coo_array(sp.vstack(list(parts)))
    keep = (whole.row != whole.col) & (whole.data > 1e-5)
    return sp.csr_array((whole.data[keep], (whole.row[keep], whole.col[keep])), whole.shape, np.float32)
