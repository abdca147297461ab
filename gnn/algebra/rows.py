"""Tables too large to hold, row by row: in chunks, their largest entries, and which of those are hits."""

import numpy as np
import pandas as pd
import scipy.sparse as sp
import torch
from sparse_dot_topn import sp_matmul_topn
from torch import Tensor

CHUNK_CELLS = 4_000_000
CHUNK_ROWS = 512
SMALLEST_GROUP = 8


def chunks(rows: np.ndarray, width: int, cells: int | None = None) -> list[np.ndarray]:
    size = int(np.clip((cells or CHUNK_CELLS) // max(width, 1), 1, CHUNK_ROWS))
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def largest(scores: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """As `scores.topk(k)`, but faster on wide rows: the top k lie in the k groups with the largest maxima."""
    rows, width = scores.shape
    size = int((width / max(k, 1)) ** 0.5)
    if size < SMALLEST_GROUP:
        return scores.topk(k)
    groups, every = width // size, torch.arange(width, device=scores.device)
    best = scores[:, : groups * size].unflatten(1, (size, groups)).amax(1).topk(k, sorted=False).indices
    members = (best[:, None] + groups * every[:size, None]).flatten(1)
    columns = torch.cat([members, every[groups * size :].expand(rows, -1)], 1)
    values, places = scores.gather(1, columns).topk(k)
    return values, columns.gather(1, places)


def largest_products(first: sp.sparray, second: sp.sparray, k: int, least: float = 0) -> sp.csr_array:
    """Of `first @ second`, the k largest entries of each row that are above `least`, best first."""
    left, right = (sp.csr_matrix(each, dtype=np.float32) for each in (first, second))
    return sp.csr_array(sp_matmul_topn(left, right, k, threshold=least, sort=True))


def found(truth: sp.csr_array, lists: np.ndarray) -> np.ndarray:
    """Which entries of each list are in the same row of `truth`; padding never is."""
    rows, columns = truth.nonzero()
    width = np.int64(truth.shape[1])  # pyright: ignore[reportOptionalSubscript]
    cells = pd.Index((np.arange(len(lists))[:, None] * width + lists).ravel(), copy=False)
    return cells.isin(rows * width + columns).reshape(lists.shape) & (lists >= 0)
