"""The stemmed term counts of a changing graph's questions."""

import numpy as np
import scipy.sparse as sp

from ..data.live import Difference, LiveGraph
from ..data.relations import ABOUT
from ..data.snapshot import Snapshot
from .text import term_counts


class LiveTerms:
    """A question's words are read when they are first asked for, and again only once it has changed."""

    def __init__(self, graph: LiveGraph) -> None:
        self._graph, self._counts = graph, None
        self._changed = np.zeros(len(graph.nodes["question"]), bool)

    def take(self, difference: Difference) -> None:
        self._changed[difference.touched("question", [ABOUT])] = True

    def counts(self) -> sp.csr_array:
        if self._counts is None:
            self._counts = term_counts(self._graph.part([ABOUT]), stem=True)
        elif len(rows := np.flatnonzero(self._changed)):
            fresh = term_counts(only_questions(self._graph, self._changed), stem=True)
            self._counts = with_rows(self._counts, rows, fresh)
        self._changed[:] = False
        return self._counts


def with_rows(matrix: sp.csr_array, rows: np.ndarray, fresh: sp.csr_array) -> sp.csr_array:
    order = np.arange(len(matrix.indptr) - 1)
    order[rows] = len(order) + np.arange(len(rows))
    return sp.csr_array(sp.vstack([matrix, fresh], format="csr"))[order]


def only_questions(graph: LiveGraph, chosen: np.ndarray) -> Snapshot:
    """Those of a mask, with their topics."""
    return graph.part([ABOUT]).select(question=chosen)
