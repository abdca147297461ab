"""The fast state is the same however its events arrive, and is what plain loops make of them."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mednet.gnn.data.relations import ANSWERED, DAY, VIEWED
from mednet.gnn.features import fast_state
from mednet.gnn.features.fast_state import HALF_LIVES, KINDS, Events, FastState
from support.models import busy_site
from support.tiny import START

DOCTORS, QUESTIONS = np.arange(5), np.arange(9)


@pytest.fixture(scope="module", autouse=True)
def short_rings():
    with pytest.MonkeyPatch.context() as patch:
        for name in ("EVENTS_KEPT", "ANSWERS_KEPT", "READERS_KEPT"):
            patch.setattr(fast_state, name, 3)
        yield


def random_events(seed, count):
    """With many at the same moment."""
    random = np.random.default_rng(seed)
    acts = np.array(list(np.ndindex(len(DOCTORS), len(QUESTIONS), 3)), np.int32)
    doctors, questions, kinds = random.permutation(acts)[:count].T
    return Events(doctors, questions, kinds, START + np.sort(random.integers(0, 60, count)) * DAY / 20)


def fed(events, bounds, doctors=DOCTORS, questions=QUESTIONS):
    state = FastState(len(doctors), len(questions))
    for rows in np.split(np.arange(len(events.times)), bounds):
        state.add(events.take(rows))
    return state


def everything(state, doctors=DOCTORS, questions=QUESTIONS):
    """All that can be read from a state."""
    nodes, found = {"doctor": doctors, "question": questions}, [state.now]
    for kind, counts in (*state.views.items(), *state.answers.items()):
        found += [counts.at(state.now, nodes[kind]), counts.latest]
    for ring, owners in (
        (state.last_events, doctors),
        (state.last_answers, doctors),
        (state.readers, questions),
    ):
        records, filled = ring.newest_first(owners)
        found += [filled, *(records[name] for name in records.dtype.names)]
    return [*found, state.all_views.at(state.now, np.array([0])), *state.read_together(questions, questions)]


def assert_same(first, second):
    for one, other in zip(first, second, strict=True):
        np.testing.assert_allclose(one, other, rtol=1e-6 if np.max(other) < START else 0)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(0, 1000), st.integers(0, 135), st.lists(st.integers(0, 135), max_size=6).map(sorted))
def test_events_give_the_same_state_one_by_one_in_any_batches_and_at_once(seed, count, bounds):
    events = random_events(seed, count)
    at_once = everything(fed(events, []))

    assert_same(everything(fed(events, range(1, count))), at_once)
    assert_same(everything(fed(events, bounds)), at_once)


def test_a_state_streamed_on_from_a_cut_equals_one_built_from_the_later_snapshot():
    site = busy_site()
    nodes, events = (np.arange(len(site.doctors)), np.arange(len(site.questions))), Events.of(site)

    streamed = fed(events, range(len(events.times) // 2, len(events.times)), *nodes)

    assert_same(everything(streamed, *nodes), everything(FastState.of(site), *nodes))


def test_the_state_is_what_plain_loops_give():
    events = random_events(0, 100)
    state, rows = fed(events, []), list(zip(*events, strict=True))
    views = [(d, q, at) for d, q, kind, at in rows if KINDS[kind] == VIEWED]
    before = {(d, q): [-1, *(p for e, p, _ in views[:n] if e == d)][-1] for n, (d, q, _) in enumerate(views)}
    readers = [[d for d, read, _ in views if read == q][-3:] for q in QUESTIONS]
    first, second = QUESTIONS[:6], QUESTIONS[2:]

    shared, onward, back = state.read_together(first, second)

    assert shared.tolist() == [[len({*readers[a]} & {*readers[b]}) for b in second] for a in first]
    assert onward.tolist() == [[sum(before[d, b] == a for d in readers[b]) for b in second] for a in first]
    assert back.tolist() == [[sum(before[d, a] == b for d in readers[a]) for b in second] for a in first]
    assert min(shared.sum(), onward.sum(), back.sum()) > 0
    expected = [
        [sum(0.5 ** ((state.now - at) / life) for _, read, at in views if read == q) for q in QUESTIONS]
        for life in HALF_LIVES
    ]
    np.testing.assert_allclose(state.views["question"].at(state.now, QUESTIONS), expected, rtol=1e-6)
    answered = [q for d, q, kind, _ in rows if d == 0 and KINDS[kind] == ANSWERED]
    assert state.last_answers.newest_first(DOCTORS)[0]["question"][0].tolist() == answered[:-4:-1]
