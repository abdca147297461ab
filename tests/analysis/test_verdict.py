"""Simulated experiments, looked at every day, on sites where a few doctors read most."""

from functools import cache

import numpy as np
import pytest

from mednet.analysis.experiments.verdict import Values, is_unbalanced, multiplier
from mednet.gnn.data.assignment import Assignment

QUESTIONS, PAGE, KINDS_OF_DOCTOR = [str(number) for number in range(40)], 10, 3000
ATTENTION = 1 / np.sqrt(np.arange(1, PAGE + 1))


@cache
def rates(live_noise, challenger_noise, has_taste=True):
    """For each kind of doctor, a visit's openings: on either model's page, and by either team."""
    draws, draft, found = np.random.default_rng(0), Assignment("salt", 1, True).draft, []
    for doctor in range(KINDS_OF_DOCTOR):
        taste = draws.normal(size=len(QUESTIONS))
        appeal = 0.3 / (1 + np.exp(2 - 2 * taste)) if has_taste else np.full(len(QUESTIONS), 0.1)
        pages = [
            np.argsort(-taste + noise * draws.normal(size=len(taste)))[:PAGE]
            for noise in (live_noise, challenger_noise)
        ]
        mixed = list(draft(str(doctor), *([QUESTIONS[at] for at in page] for page in pages)).items())[:PAGE]
        chances = ATTENTION * appeal[[int(id) for id, _ in mixed]]
        teams = [chances @ [team == name for _, team in mixed] for name in ("live", "challenger")]
        found.append([*(ATTENTION @ appeal[page] for page in pages), *teams])
    return np.array(found)


def experiment(draws, rates, doctors, share=None):
    """Arms if a `share` is given. One doctor in a hundred comes a hundred times as often."""
    visits = (1 + draws.poisson(0.5, doctors)) * np.where(draws.random(doctors) < 0.01, 100, 1)
    live, challenger, *teams = draws.poisson(rates[draws.integers(len(rates), size=doctors)].T * visits)
    if share is None:
        return Values.of_teams(*teams)
    is_challenged = draws.random(doctors) < share
    return Values.of_arms(np.where(is_challenged, challenger, live), is_challenged, share)


def first_verdict(values, a_day):
    for doctors in range(a_day, len(values.values) + 1, a_day):
        if (finding := values.finding(doctors)) in ("live", "challenger"):
            return finding, doctors
    return None, np.inf


def test_the_multiplier_is_that_of_the_paper():
    assert multiplier(np.array([500, 5000, 50_000])) == pytest.approx([3.855, 3.035, 3.242], abs=1e-3)


@pytest.mark.parametrize("share", [None, 0.5, 0.05])
def test_equal_models_seldom_give_a_winner(share, record_property):
    draws, equal = np.random.default_rng(1), rates(1, 1)

    winners = [first_verdict(experiment(draws, equal, 6000, share), a_day=200)[0] for _ in range(500)]

    record_property("false winners", false := 500 - winners.count(None))
    assert false <= 18  # a true rate of 5% would give more nine times in ten


def test_random_clicks_favour_neither_team_however_unlike_the_models(record_property):
    values = experiment(np.random.default_rng(2), rates(0.1, 5, has_taste=False), 200_000)

    record_property("lead", lead := values.look(200_000).lead)
    assert abs(lead) < 0.005 and values.finding(200_000) == "undecided"


def test_a_planted_winner_is_found_and_by_interleaving_with_fewer_doctors(record_property):
    draws, better, needed = np.random.default_rng(3), rates(1.1, 0.8), {}
    for name, share in ("interleaving", None), ("arms", 0.5):
        runs = [first_verdict(experiment(draws, better, 40_000, share), a_day=400) for _ in range(30)]
        assert {finding for finding, _ in runs} == {"challenger"}
        needed[name] = float(np.median([doctors for _, doctors in runs]))

    record_property("doctors", needed)
    assert needed["interleaving"] < needed["arms"]


def test_unbalanced_arms_get_no_verdict_however_clear_the_lead():
    is_challenged = np.random.default_rng(4).random(2000) < 0.44

    assert Values.of_arms(3 * is_challenged, is_challenged, 0.44).finding(2000) == "challenger"
    assert Values.of_arms(3 * is_challenged, is_challenged, 0.5).finding(2000) == "unbalanced"


def alarms(true_share, planned_share, experiments):
    """For each experiment, whether any of 60 looks, 100 doctors apart, finds it unbalanced."""
    reached = np.random.default_rng(5).binomial(100, true_share, (experiments, 60)).cumsum(1)
    return is_unbalanced(reached, 100 * np.arange(1, 61), planned_share).any(1)


@pytest.mark.parametrize("share", [0.5, 0.05])
def test_under_one_sound_experiment_in_a_thousand_is_ever_called_unbalanced(share, record_property):
    record_property("false alarms", false := int(alarms(share, share, 20_000).sum()))
    assert false < 20


def test_an_imbalance_that_some_look_at_a_sound_experiment_would_show_is_no_alarm():
    is_challenged = np.arange(2000) % 50 < 23  # 46%: p = 0.0004, if it were the only look

    assert Values.of_arms(3 * is_challenged, is_challenged, 0.5).finding(2000) == "challenger"


@pytest.mark.parametrize(("share", "logged"), [(0.5, 0.8), (0.05, 0.5)])
def test_an_arm_that_loses_some_of_its_impressions_is_found(share, logged):
    assert alarms(share * logged / (share * logged + 1 - share), share, 1000).mean() > 0.99


def test_it_needs_as_many_more_doctors_as_it_says_if_the_lead_holds():
    votes = np.tile([1, -1, 0, 0, 1, -1, 1, 0, 0, 0], 1000)
    total = 200 + Values(votes[:200]).more_needed()

    assert [Values(votes).finding(int(total * part)) for part in (0.9, 1.1)] == ["undecided", "challenger"]
    assert Values(np.tile([1, -1], 100)).more_needed() is None
