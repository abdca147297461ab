from math import log2

import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from mednet.etl.publish import changed_lists
from mednet.gnn.data.lists import LIST_COLUMNS

SCORED = st.dictionaries(st.sampled_from("abcde"), st.floats(0.2, 0.5), min_size=3, max_size=4)


def frame(scores, doctor="ann", reason="topic"):
    rows = [(doctor, "view", rank, id, scores[id], reason, None) for rank, id in enumerate(scores, start=1)]
    return pd.DataFrame(rows, columns=LIST_COLUMNS)


def is_changed(stored, fresh, tolerance):
    return not changed_lists(stored, fresh, tolerance).empty


def by_the_rule(stored, fresh, tolerance):
    def dcg(ids):
        return sum(fresh.get(id, 0) / log2(1 + rank) for rank, id in enumerate(ids, start=1))

    low, high = sorted([sum(stored.values()), sum(fresh.values())])
    too_far = abs(dcg(stored) - dcg(fresh)) > tolerance * dcg(fresh) or high > low * (1 + 5 * tolerance)
    return too_far or len(stored) != len(fresh)


@settings(max_examples=25)
@given(st.lists(st.tuples(SCORED, SCORED), min_size=1, max_size=6), st.sampled_from([0.031, 0.107, 0.303]))
def test_it_agrees_with_a_plain_loop(pairs, tolerance):
    stored, fresh = (pd.concat(frame(pair[side], str(n)) for n, pair in enumerate(pairs)) for side in (0, 1))
    expected = {str(n) for n, pair in enumerate(pairs) if by_the_rule(*pair, tolerance)}
    assert set(changed_lists(stored, fresh, tolerance)["doctor_id"]) == expected


def test_near_ties_may_swap_and_a_clear_winner_may_not():
    stored = frame({"a": 0.30, "b": 0.29})
    assert not is_changed(stored, frame({"b": 0.30, "a": 0.29}), 0.1)
    assert is_changed(stored, frame({"b": 0.55, "a": 0.04}), 0.1)


def test_zero_tolerance_notices_any_edit():
    stored = frame({"a": 0.3})
    assert not is_changed(stored, frame({"a": 0.3}), 0)
    assert is_changed(stored, frame({"a": 0.3001}), 0)
    assert is_changed(stored, frame({"a": 0.3}, reason="similar"), 0)


def test_lists_that_appear_vanish_or_have_no_scores():
    assert is_changed(frame({}), frame({"a": 0.3}), 0.1)
    assert is_changed(frame({"a": 0.3}), frame({}), 0.1)
    assert is_changed(frame({"a": 0.0}), frame({"b": 0.0}), 0.1)
    assert not is_changed(frame({}), frame({}), 0.1)
