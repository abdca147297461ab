import itertools
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mednet.gnn.data.caps import Caps
from mednet.gnn.ranking.routing import assign

COLUMNS = ["question_id", "doctor_id", "rank"]


def offers(scores):
    rows = [(f"q{q}", f"d{d}", 1, score) for (q, d), score in np.ndenumerate(scores)]
    return pd.DataFrame(rows, columns=[*COLUMNS, "score"])


def test_the_first_question_gives_way_when_the_second_needs_its_expert_more():
    routes = assign(offers([[0.9, 0.8], [0.7, 0.1]]), pd.DataFrame(columns=COLUMNS), 1, Caps(1))

    assert routes[COLUMNS].values.tolist() == [["q0", "d1", 1], ["q1", "d0", 1]]


def test_open_routes_use_up_room_and_are_not_made_again():
    existing = pd.DataFrame([("q0", "d0", 1), ("other", "d1", 1), ("another", "d1", 1)], columns=COLUMNS)

    routes = assign(offers([[0.9, 0.8, 0.2, 0.1]]), existing, per_question=2, caps=Caps(2))

    assert routes[COLUMNS].values.tolist() == [["q0", "d2", 2]]


@settings(max_examples=20)
@given(st.integers(0, 10**6), st.integers(1, 2), st.integers(1, 2))
def test_no_assignment_within_the_limits_is_larger_or_better(seed, per_question, cap):
    rows = offers(np.random.default_rng(seed).random((3, 3)))

    def worth(chosen):
        questions, doctors = Counter(row[0] for row in chosen), Counter(row[1] for row in chosen)
        fits = all(n <= per_question for n in questions.values()) and all(n <= cap for n in doctors.values())
        return (len(chosen), sum(row[3] for row in chosen)) if fits else (-1, 0)

    subsets = (each for size in range(10) for each in itertools.combinations(rows.values.tolist(), size))
    routes = assign(rows, pd.DataFrame(columns=COLUMNS), per_question, Caps(cap))

    assert worth(routes.values.tolist()) == pytest.approx(max(map(worth, subsets)))
