import itertools
import math

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

from mednet.gnn.algebra.rows import found
from mednet.gnn.evaluation.metrics import METRICS, coverage, interval, personalisation

ITEMS, DEPTH = 12, 6
items = st.integers(0, ITEMS - 1)
cases = st.lists(
    st.tuples(st.lists(items, unique=True, max_size=DEPTH), st.sets(items, min_size=1)), min_size=1
)


def by_loop(ranked, wanted, k):
    places = [place for place, item in enumerate(ranked[:k], 1) if item in wanted]
    ideal = sum(1 / math.log2(place + 1) for place in range(1, min(len(wanted), k) + 1))
    return {
        "precision": len(places) / k,
        "recall": len(places) / len(wanted),
        "ndcg": sum(1 / math.log2(place + 1) for place in places) / ideal,
        "mrr": 1 / places[0] if places else 0,
    }


@given(cases, st.integers(1, DEPTH + 2))
def test_each_metric_agrees_with_a_plain_loop_and_padding_is_no_hit(cases, k):
    lists = np.array([ranked + [-1] * (DEPTH - len(ranked)) for ranked, _ in cases])
    truth = sp.csr_array([[item in wanted for item in range(ITEMS)] for _, wanted in cases])

    for name, metric in METRICS.items():
        expected = [by_loop(ranked, wanted, k)[name] for ranked, wanted in cases]
        assert metric(found(truth, lists), truth.sum(1), k) == pytest.approx(expected)


@given(st.lists(st.lists(items, unique=True, min_size=3, max_size=3), min_size=2))
def test_coverage_and_personalisation_agree_with_plain_loops(lists):
    overlaps = [len(set(a) & set(b)) / 3 for a, b in itertools.combinations(lists, 2)]

    assert personalisation(np.array(lists)) == pytest.approx(1 - np.mean(overlaps))
    assert coverage(np.array(lists), ITEMS) == len(set(itertools.chain(*lists))) / ITEMS


def test_an_interval_is_about_two_standard_errors_each_way():
    values = np.random.default_rng(0).normal(size=400)

    assert interval(values) == pytest.approx(values.mean() + np.array([-0.098, 0.098]), abs=0.02)
