"""The fast state under any change. Training only appends, but a live site's rows also come late and go."""

import numpy as np

from ..data.live import Difference, LiveGraph
from ..data.relations import VIEWED
from .fast_state import Events, FastState


def follow_events(state: FastState, graph: LiveGraph, difference: Difference) -> None:
    """Leaves the state as it would be if it were made from the whole graph."""
    before, after = Events.of(difference.before), Events.of(difference.after)
    old, new = (np.rec.fromarrays(list(each)).tolist() for each in (before, after))
    gone, come = before.take(_not_among(old, new)), after.take(_not_among(new, old))
    late = come.take(state.is_late(come))
    state.add(come)
    if len(doctors := np.union1d(gone.doctors, late.doctors)):
        _redo(state, graph, doctors, np.union1d(gone.questions, late.questions))


def _redo(state: FastState, graph: LiveGraph, doctors: np.ndarray, questions: np.ndarray) -> None:
    """From their own edges. What a doctor viewed before a question is also noted with that question."""
    state.redo_doctors(doctors, Events.of(graph.part(doctor=doctors)))
    state.redo_questions(questions, Events.of(graph.part(question=questions)))
    readers = np.union1d(doctors, state.readers.flat(questions)[0]["doctor"])
    views = Events.of(graph.part(doctor=readers)).only(VIEWED)
    state.redo_previous(views, np.isin(views.doctors, doctors) | np.isin(views.questions, questions))


def _not_among(events: list[tuple], others: list[tuple]) -> np.ndarray:
    known = set(others)
    return np.array([event not in known for event in events], bool)
