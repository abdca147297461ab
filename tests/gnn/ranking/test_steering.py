import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mednet.gnn.ranking.steering import Steer

SCORES = -np.arange(40.0)
QUESTIONS = st.integers(0, len(SCORES) - 1)


def arranged(steer, size=10, scores=SCORES):
    ranking = np.flatnonzero(scores > -np.inf)
    return steer.arranged(ranking[steer.sunk(ranking)][:size], scores)


def test_each_showing_after_the_second_doubles_a_place_also_of_a_followed_question():
    assert [list(arranged(Steer(passes={0: count}))).index(0) + 1 for count in (2, 3, 4, 5)] == [1, 2, 4, 8]
    for share in (0.25, 1):
        followed = {("followed", "gout"): np.array([30])}
        assert next(iter(arranged(Steer((), followed, share)))) == 30
        assert 30 not in arranged(Steer((), followed, share, passes={30: 9}))


def test_followed_topics_take_turns_within_their_share():
    entries = arranged(
        Steer(
            (), {("followed", "busy"): np.arange(20, 30), ("followed", "quiet"): np.array([39])}, share=0.25
        ),
        size=12,
    )
    assert [reason[1] for reason in entries.values() if reason] == ["busy", "quiet", "busy"]


@given(
    pins=st.lists(QUESTIONS, max_size=3, unique=True),
    topic=st.sets(QUESTIONS),
    share=st.floats(0.25, 1),
    passes=st.dictionaries(QUESTIONS, st.integers(1, 50)),
    forbidden=st.sets(QUESTIONS, max_size=20),
)
def test_a_list_stays_full_and_eligible_with_its_pins_first(pins, topic, share, passes, forbidden):
    scores = np.where(np.isin(np.arange(len(SCORES)), list(forbidden)), -np.inf, SCORES)
    entries = list(
        arranged(
            Steer(pins, {("followed", "gout"): np.array(sorted(topic), int)}, share, passes), scores=scores
        )
    )
    allowed = [pin for pin in pins if pin not in forbidden]
    assert len(entries) == 10 and not forbidden & set(entries) and entries[: len(allowed)] == allowed
