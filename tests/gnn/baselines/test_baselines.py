"""Each baseline against its definition, written out in dense arithmetic."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
import torch

from mednet.gnn.algebra.adjacency import to_torch
from mednet.gnn.baselines import ials, tuned
from mednet.gnn.baselines.product import Product
from mednet.gnn.data.relations import DAY, VIEWED
from support.models import busy_site, fitted, scores

SITE = busy_site()
X = SITE.matrix(VIEWED).toarray().astype(float)


def view_scores(name, site=SITE, **settings):
    return scores(fitted(name, site, **settings), site).loc["view"].to_numpy()


@pytest.mark.parametrize("doctors", [80, 30], ids=["primal", "dual"])
def test_ease(doctors):
    site = SITE.select(doctor=np.arange(80) < doctors)
    inverse = np.linalg.inv(X[:doctors].T @ X[:doctors] + 5 * np.eye(60))
    weights = np.eye(60) - inverse / inverse.diagonal()
    np.testing.assert_allclose(view_scores("ease", site, ridge=5), X[:doctors] @ weights, atol=1e-4)


def test_ease_keeps_to_its_share_of_the_questions():
    assert (np.abs(view_scores("ease", max_questions=10)).max(0) > 1e-5).sum() == 10


def test_item_knn():
    both = X.T @ X
    similar = both / (np.sqrt(np.outer(both.diagonal(), both.diagonal())) + 3) * (1 - np.eye(60))
    np.testing.assert_allclose(view_scores("item-knn", shrink=3, half_life_days=1e9), X @ similar, atol=1e-4)


def test_item_knn_prunes_neighbours_and_long_histories():
    pruned, short = (view_scores("item-knn", **{name: 1}) > 1e-5 for name in ("neighbours", "max_history"))
    assert pruned.any() and (pruned.sum(1) <= X.sum(1)).all()
    assert not short.any()  # one view each makes no pair


def test_ials_steps_reach_each_rows_least_squares_solution():
    other = torch.tensor(np.random.default_rng(0).normal(size=(60, 3)), dtype=torch.float32)
    own, y = torch.zeros(80, 3), other.double().numpy()

    ials._improve(own, other, to_torch(SITE.matrix(VIEWED), "cpu"), ridge=2, confidence=10)

    expected = [np.linalg.solve(y.T * (1 + 9 * row) @ y + 2 * np.eye(3), 10 * row @ y) for row in X]
    np.testing.assert_allclose(own, expected, atol=1e-3)


def test_specialty_popularity_counts_colleagues():
    specialty = SITE.doctors["specialty"].to_numpy()
    found = view_scores("specialty-popularity", half_life_days=1e9, overall_weight=0.5)
    np.testing.assert_allclose(found, (specialty[:, None] == specialty) @ X + (X.sum(0) + 1) / 2, atol=1e-3)


def test_validation_chooses_a_short_half_life_where_questions_fade(monkeypatch):
    monkeypatch.setattr(tuned, "ENOUGH_CASES", 300)  # more than one window has
    site = busy_site(doctors=300)
    views, asked = site.edges[VIEWED], site.questions["created_at"].to_numpy()
    soon = asked[views["target"]] + np.random.default_rng(0).exponential(3 * DAY, len(views))
    fading = replace(site, edges={**site.edges, VIEWED: views.assign(first_at=soon)})

    model = fitted("popularity", fading, half_life_days=[3650, 2])

    assert model.learned["chosen"]["view"] == {"half_life_days": 2}
    assert model.refit(site, None).learned == model.learned


@pytest.mark.parametrize("kinds", ["ss", "sd", "ds", "dd", "sss", "sds"])
def test_a_product_gives_its_rows_and_its_columns(kinds):
    random = np.random.default_rng(0)
    dense = [random.random((4 + i, 5 + i), np.float32).round() for i in range(len(kinds))]
    factors = [
        sp.csr_array(m) if k == "s" else torch.from_numpy(m) for m, k in zip(dense, kinds, strict=True)
    ]
    product, some = Product(*factors, device=torch.device("cpu")), np.array([3, 0])

    np.testing.assert_allclose(product.rows(some), np.linalg.multi_dot(dense)[some])
    np.testing.assert_allclose(product.transposed.rows(some), np.linalg.multi_dot(dense).T[some])
