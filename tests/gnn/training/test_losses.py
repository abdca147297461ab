import math

import numpy as np
import pytest
import torch

from mednet.gnn.training import losses
from mednet.gnn.training.pairs import Examples

ONE = Examples(None, None, None, np.array([[True, True]]), None)
NO_NEGATIVE = ONE._replace(usable=np.array([[True, False]]))


def logits(*chances):
    return torch.tensor([chances]).logit()


def test_focal_loss_follows_its_formula():
    positive, negative = -(0.2**2) * math.log(0.8), -(0.3**2) * math.log(0.7)
    assert losses.focal(logits(0.8, 0.3), ONE, 1, 2).item() == pytest.approx((positive + negative) / 2)
    assert losses.focal(logits(0.8, 0.3), NO_NEGATIVE, 3, 2).item() == pytest.approx(3 * positive / 2, 1e-5)


def test_multi_label_loss_is_the_mean_cross_entropy():
    found = losses.multi_label(logits([0.8, 0.4], [0.3, 0.1]), ONE, np.array([[1.0, 0.0]]))
    assert found.item() == pytest.approx(-math.log(0.8 * 0.6 * 0.7 * 0.9) / 4)


def test_edge_type_loss_counts_no_edge_as_a_class():
    found = losses.edge_type(torch.tensor([[[2.0, 5.0], [1.0, 2.0]]]).log(), ONE, np.array([1]))
    assert found.item() == pytest.approx(-math.log(5 / 8 * 1 / 4) / 2)


def test_triplet_loss_is_the_shortfall_from_the_margin():
    assert losses.triplet(torch.tensor([[0.6, 0.4]]), ONE, 0.5).item() == pytest.approx(0.3)
    assert losses.triplet(torch.tensor([[0.9, 0.1]]), ONE, 0.5).item() == 0
