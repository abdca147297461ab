"""Scores as a product of matrices that is never formed whole."""

from functools import cached_property

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from ..algebra.adjacency import multiply, to_torch
from ..algebra.rows import dense_product

Factor = sp.csr_array | Tensor


class Product:
    """Doctors x questions, as two or more sparse or dense factors. Dense ones are on the device."""

    def __init__(self, *factors: Factor, device: torch.device) -> None:
        self._factors, self._device = factors, device
        self._transposes: dict[int, Tensor] = {}

    def rows(self, indexes: np.ndarray) -> Tensor:
        first, second = self._factors[:2]
        if isinstance(first, Tensor):
            result = self._times(first[torch.tensor(indexes, device=self._device)], 1)
        elif isinstance(second, Tensor):
            result = multiply(to_torch(first[indexes], self._device), second)
        else:
            result = torch.from_numpy(dense_product(first[indexes], second)).to(self._device)
        for position in range(2, len(self._factors)):
            result = self._times(result, position)
        return result

    @cached_property
    def transposed(self) -> "Product":
        factors = (each.T if isinstance(each, Tensor) else each.T.tocsr() for each in reversed(self._factors))
        return Product(*factors, device=self._device)

    def _times(self, left: Tensor, position: int) -> Tensor:
        factor = self._factors[position]
        if isinstance(factor, Tensor):
            return left @ factor
        if position not in self._transposes:
            self._transposes[position] = to_torch(factor.T.tocsr(), self._device)
        return multiply(self._transposes[position], left.T).T
