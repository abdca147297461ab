"""Tables too large to hold, row by row: in chunks, their largest entries, and which of those are hits."""

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sparse_dot_topn import sp_matmul_topn

from ..compiled import compiled, inner

CHUNK_CELLS = 4_000_000
CHUNK_ROWS = 512

Compressed = tuple[np.ndarray, np.ndarray, np.ndarray]  # a CSR matrix


def chunks(rows: np.ndarray, width: int, cells: int | None = None) -> list[np.ndarray]:
    size = int(np.clip((cells or CHUNK_CELLS) // max(width, 1), 1, CHUNK_ROWS))
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def dense_product(first: sp.csr_array, second: sp.csr_array) -> np.ndarray:
    """`(first @ second).toarray()`, several times as fast where most of that is filled."""
    product = np.zeros((len(first.indptr) - 1, second.shape[1]), np.float32)  # pyright: ignore[reportOptionalSubscript]
    _multiply(
        (first.indptr, first.indices, first.data), (second.indptr, second.indices, second.data), product
    )
    return product


@compiled
def _multiply(first: Compressed, second: Compressed, product: np.ndarray) -> None:
    for row, totals in enumerate(product):
        add_product(first, row, second, totals)


@inner
def add_product(first: Compressed, row: int, second: Compressed, totals: np.ndarray) -> None:
    """Adds one row of `first @ second` to `totals`."""
    (starts, middles, weights), (their_starts, columns, values) = first, second
    for entry in range(starts[row], starts[row + 1]):
        weight, middle = np.float32(weights[entry]), middles[entry]
        for at in range(np.uint64(their_starts[middle]), np.uint64(their_starts[middle + 1])):
            totals[np.uint32(columns[at])] += weight * np.float32(values[at])


def largest_products(
    first: sp.sparray, second: sp.sparray, k: int, least: float, threads: int
) -> sp.csr_array:
    """Of `first @ second`, the k largest entries of each row that are above `least`, best first."""
    left, right = (sp.csr_matrix(each, dtype=np.float32) for each in (first, second))
    return sp.csr_array(sp_matmul_topn(left, right, k, threshold=least, sort=True, n_threads=threads))


def found(truth: sp.csr_array, lists: np.ndarray) -> np.ndarray:
    """Which entries of each list are in the same row of `truth`; padding never is."""
    rows, columns = truth.nonzero()
    width = np.int64(truth.shape[1])  # pyright: ignore[reportOptionalSubscript]
    cells = pd.Index((np.arange(len(lists))[:, None] * width + lists).ravel(), copy=False)
    return cells.isin(rows * width + columns).reshape(lists.shape) & (lists >= 0)
