"""Neighbour aggregation as one sparse matrix product, forwards and backwards."""

import warnings
from collections.abc import Callable
from typing import Any, cast

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor


class Adjacency:
    """A weighted graph, targets x sources, on a device.

    Rows are divided by their sums once, here, and the transpose is kept for the backward pass. Nothing
    the size of edges x width is ever allocated, as it is by message passing over an `edge_index`.
    With `normalise=False` the weights are taken as they are, so that `mean` is a weighted sum.
    """

    def __init__(self, matrix: sp.csr_array, device: torch.device | str, normalise: bool = True) -> None:
        matrix = sp.csr_array(matrix, dtype=np.float32)
        self._on_host = row_normalised(matrix) if normalise else matrix
        self._transposed: Tensor | None = None
        self.matrix = to_torch(self._on_host, device)

    def mean(self, x: Tensor) -> Tensor:
        """[sources, width] to [targets, width]. A target without neighbours gets zeros."""
        return sparse_product(self.matrix, x, self.transposed)

    def transposed(self) -> Tensor:
        """Made on first use, since scoring never needs it."""
        if self._transposed is None:
            self._transposed = to_torch(self._on_host.T.tocsr(), self.matrix.device)
        return self._transposed


def sparse_product(matrix: Tensor, x: Tensor, transposed: Callable[[], Tensor]) -> Tensor:
    """`matrix @ x`, whose gradient is `transposed() @ gradient`: torch would transpose at every step."""
    return cast(Tensor, _Product.apply(x, matrix, transposed))


def row_normalised(matrix: sp.csr_array) -> sp.csr_array:
    sums = matrix.sum(axis=1)
    scale = np.repeat(1 / np.where(sums > 0, sums, 1), np.diff(matrix.indptr))
    return sp.csr_array((matrix.data * scale, matrix.indices, matrix.indptr), shape=matrix.shape)


def to_torch(matrix: sp.csr_array, device: torch.device | str) -> Tensor:
    index = np.int32 if matrix.nnz < 2**31 else np.int64
    parts = (matrix.indptr.astype(index, copy=False), matrix.indices.astype(index, copy=False), matrix.data)
    starts, columns, weights = (torch.from_numpy(np.ascontiguousarray(part)) for part in parts)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
        warnings.filterwarnings("ignore", "Sparse invariant checks are implicitly disabled")
        return torch.sparse_csr_tensor(
            starts, columns, weights, matrix.shape, device=device, check_invariants=False
        )


def multiply(matrix: Tensor, x: Tensor) -> Tensor:
    """Sparse times dense, without a gradient, in the matrix's precision: long sums suffer in 16 bits."""
    x = x.to(matrix.dtype).contiguous()
    if x.numel() == 0 or matrix.shape[0] == 0:
        return x.new_zeros(matrix.shape[0], x.shape[1])
    with torch.autocast(x.device.type, enabled=False):
        if x.is_cuda:
            return matrix @ x
        # The same product; on a CPU this kernel is several times faster than the sparse one.
        columns, starts, weights = matrix.col_indices(), matrix.crow_indices(), matrix.values()
        return torch.nn.functional.embedding_bag(
            columns, x.detach(), starts, mode="sum", per_sample_weights=weights, include_last_offset=True
        )


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, matrix: Tensor, transposed: Callable[[], Tensor]) -> Tensor:
        ctx.transposed = transposed
        return multiply(matrix, x)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return multiply(ctx.transposed(), gradients[0]), None, None
