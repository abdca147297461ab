import numpy as np
import pytest
import scipy.sparse as sp

from mednet.gnn.algebra.rows import dense_product


@pytest.mark.parametrize("seed", range(5))
def test_the_dense_product_is_scipys(seed):
    random = np.random.default_rng(seed)
    rows, middle, columns = random.integers(0, 12, 3)
    first, second = (
        sp.csr_array(random.standard_normal(shape, np.float32) * (random.random(shape) < 0.3))
        for shape in ((rows, middle), (middle, columns))
    )

    np.testing.assert_allclose(dense_product(first, second), (first @ second).toarray(), atol=1e-5)
