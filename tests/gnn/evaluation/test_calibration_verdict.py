"""The report's verdict on probabilities, on simulated sites where the true ones are known."""

import numpy as np
import pandas as pd
import pytest

from mednet.gnn.evaluation.reliability import Agreement, agreement, reliability
from mednet.gnn.reports.calibration import calibration, sentence, verdict

LIST_SIZE = 20


def entries(seed, doctors, questions=1000, moods=0.8, fashions=0.5, idle_weight=1):
    """With their true probabilities. Unforeseen `moods` and `fashions` scale a doctor's or a question's."""
    random, owner = np.random.default_rng(seed), np.repeat(np.arange(doctors), LIST_SIZE)
    entry = random.integers(questions, size=len(owner))
    chance = 0.02 * random.lognormal(0, 0.8, len(owner))
    mood, fashion = (random.gamma(sd**-2, sd**2, n) for sd, n in ((moods, doctors), (fashions, questions)))
    hit = random.random(len(owner)) < chance * mood[owner] * fashion[entry]
    has_acted = np.bincount(owner, hit) > 0
    is_sampled = has_acted | (random.random(doctors) < 1 / idle_weight)
    weight = np.where(has_acted, 1, idle_weight)[owner]
    rows = {"task": "view", "chance": chance, "hit": hit, "weight": weight, "owner": owner, "entry": entry}
    return pd.DataFrame(rows)[is_sampled[owner]]


def judged(rows):
    [row] = calibration(reliability(rows).assign(model="m"), ["m"]).itertuples()
    return row


@pytest.mark.parametrize(
    ("factor", "power", "wanted", "words"),
    [
        (1, 1, "about right", "For every 100 events that it predicts"),
        (2, 1, "too high", "likely range"),
        (0.5, 1, "too low", "likely range"),
        (1, 1.7, "too extreme", "Its higher ones are too high"),
        (1, 0.4, "too flat", "Its higher ones are too low"),
    ],
)
def test_true_probabilities_pass_and_wrong_ones_fail_with_the_direction_and_size(
    factor, power, wanted, words
):
    rows = entries(0, 2500, idle_weight=3)
    bent = rows["chance"] ** power
    row = judged(
        rows.assign(chance=factor * bent * (rows["chance"] @ rows["weight"]) / (bent @ rows["weight"]))
    )

    assert row.verdict == wanted and words in sentence(row)
    assert row.overall_low < 1 / factor < row.overall_high < 1.5 * row.overall_low
    assert f"{100 * row.overall_ratio:.0f} happened" in sentence(row)


@pytest.mark.parametrize("bunching", [{"moods": 2.5, "fashions": 0.01}, {"moods": 0.01, "questions": 30}])
def test_events_that_bunch_in_doctors_or_questions_seldom_raise_an_alarm(bunching):
    """Taken as independent, they would raise many."""
    alarms = np.zeros(2)
    for seed in range(40):
        rows = entries(seed, 800, **bunching)
        rows = rows.assign(observed=rows["hit"].astype(float), predicted=rows["chance"])
        found, expected = agreement(rows), rows["chance"].sum()
        alarms += not found.low < 1 < found.high, abs(rows["hit"].sum() - expected) > 2.4 * expected**0.5

    assert alarms[0] <= 2 and alarms[1] >= 6


def test_few_events_are_too_little_data_unless_very_many_were_predicted():
    few, many = entries(0, 10), entries(0, 1000)
    one_busy_doctor = few.assign(hit=few["owner"] == 0)

    for rows in (few, one_busy_doctor, few.assign(hit=False), few.assign(chance=0.0), few[:1]):
        row = judged(rows)
        assert row.verdict == "too little data" and f"lists: {rows['hit'].sum()}." in sentence(row)
    assert judged(many.assign(hit=False)).verdict == "too high"


def test_a_pass_needs_a_narrow_interval_and_a_failure_an_error_that_matters():
    wanted = {(1, 0.6, 1.6): "too little data", (1.04, 1.02, 1.06): "about right", (1.2, 1.1, 1.3): "too low"}
    assert {each: verdict(*[Agreement(*each)] * 3) for each in wanted} == wanted
