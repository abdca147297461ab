import numpy as np
import pytest
import scipy.sparse as sp
import torch

from mednet.gnn.algebra.adjacency import Adjacency


@pytest.mark.parametrize("shape", [(30, 7), (7, 30), (1, 1), (0, 4), (4, 0)])
@pytest.mark.parametrize("density", [0, 0.2, 1])
def test_mean_and_its_gradient_match_dense_arithmetic(shape, density):
    random = np.random.default_rng(0)
    weights = (random.random(shape) * (random.random(shape) < density)).astype(np.float32)
    x = torch.tensor(random.normal(size=(shape[1], 5)), dtype=torch.float32, requires_grad=True)
    expected = torch.nn.functional.normalize(torch.from_numpy(weights), p=1) @ x

    found = Adjacency(sp.csr_array(weights), "cpu").mean(x)

    torch.testing.assert_close(found, expected)
    gradients = [torch.autograd.grad(mean.square().sum(), x)[0] for mean in (found, expected)]
    torch.testing.assert_close(*gradients)
