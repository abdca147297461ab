import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mednet.gnn.data.assignment import Assignment

DOCTORS = [f"d{number}" for number in range(20_000)]
rankings = st.lists(st.sampled_from("abcdefghij"), unique=True)


def test_a_share_is_of_that_size_stays_the_same_and_is_drawn_anew_for_each_experiment():
    first, again, second = (Assignment(salt, 0.2, False).reaches(DOCTORS) for salt in "aab")

    assert abs(first.mean() - 0.2) < 0.01 and (first == again).all()
    assert abs(second[first].mean() - 0.2) < 0.02


@given(rankings, rankings, st.text())
def test_a_draft_has_all_of_both_and_credits_only_a_teams_best_against_a_rival(live, challenger, doctor):
    page = Assignment("salt", 1, True).draft(doctor, live, challenger)

    assert set(page) == {*live, *challenger}
    placed, balance = [], 0
    for question, team in page.items():
        best = [next((each for each in theirs if each not in placed), None) for theirs in (live, challenger)]
        assert question in {"live": best[:1], "challenger": best[1:], "both": best}[team]
        if balance == 0:
            assert (team == "both") == (best[0] == best[1] or None in best)
        balance += {"live": 1, "challenger": -1, "both": 0}[team]
        assert abs(balance) <= 1
        placed.append(question)
    assert balance == 0


def test_each_team_leads_a_page_as_often():
    draft = Assignment("salt", 1, True).draft
    leads = [next(iter(draft(doctor, ["a"], ["b"]))) == "a" for doctor in DOCTORS]

    assert abs(np.mean(leads) - 0.5) < 0.01
