import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import binomtest

from mednet.gnn.evaluation.reliability import Shown, calibrate, predictions, reliability
from mednet.gnn.ranking.top import Top


def lists(seed, slope=1.0, weight=1.0):
    random = np.random.default_rng(seed)
    scores = -np.sort(random.normal(size=(4000, 20)).astype(np.float32))
    lively = random.normal(size=(4000, 2))
    hits = random.random(scores.shape) < expit(slope * np.arcsinh(scores) + lively[:, :1] - 3)
    weights = np.where(hits.any(1), 1.0, weight)
    top = Top(random.integers(500, size=scores.shape), scores)
    return Shown("view", top, lively, hits, weights, np.arange(4000), top.indexes)


def test_chances_match_the_rates_of_a_later_window_in_every_decile():
    table = reliability(predictions(calibrate([lists(0)]), lists(1)))

    assert list(table["decile"]) == list(range(1, 11))
    assert (table["predicted"] / table["observed"]).between(1 / 1.5, 1.5).all()


def test_a_list_that_stands_for_many_counts_as_many():
    sample = lists(0, weight=10)

    rows = predictions(calibrate([sample]), sample)

    assert rows["chance"] @ rows["weight"] == pytest.approx(sample.hits.sum(), rel=0.02)


def test_chances_never_rise_down_a_list_even_if_the_model_has_it_backwards():
    sample = lists(0, slope=-1)

    chances = calibrate([sample]).chances("view", sample.top, sample.liveliness)

    assert (np.diff(chances) <= 1e-12).all()


@pytest.mark.parametrize("weight", [1, 4])
def test_every_decile_has_its_counts_and_an_exact_interval(weight):
    """With a weight, only that share of the lists was looked at."""
    chances = np.repeat(np.arange(1, 11) * 0.0009, 1000)
    rows = pd.DataFrame({"task": "view", "chance": chances, "hit": np.arange(10_000) < 2, "weight": weight})

    table = reliability(rows.assign(owner=rows.index, entry=rows.index))

    assert list(table["events"]) == [2] + [0] * 9
    assert list(table["expected"]) == pytest.approx(np.arange(1, 11) * 0.9)
    for row in table.itertuples():
        assert (row.low, row.high) == pytest.approx(binomtest(row.events, 1000).proportion_ci(), abs=1e-8)


def test_events_among_equal_chances_spread_over_the_deciles_whatever_their_order():
    pairs = np.arange(2000)
    rows = {"task": "view", "chance": 0.1, "hit": pairs < 200, "weight": 1, "owner": pairs, "entry": pairs}

    assert reliability(pd.DataFrame(rows))["events"].between(8, 32).all()
