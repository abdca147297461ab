"""What everyone's reading says of the questions: which go together, and who they draw."""

from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp
import torch
from sklearn.preprocessing import normalize

from ....algebra.ease import ease_weights
from ....algebra.rows import largest_products
from ....algebra.subspace import Gram
from ....compiled import compiled
from ....state.ragged import row
from ....state.state import GraphArrays
from ....state.timelines import ASK, VIEW
from ..kernel.site import (
    MAX_PRODUCTS,
    NEIGHBOURS,
    PEER_UNIT,
    Neighbours,
    add_scaled,
    days_ago,
    log_age,
    normalise,
)

SHRINK = 3
HEAVY_READER_DAMPING = 0.25  # a reader of n questions counts n^-0.25 for each
TASTE_RANK, TASTE_ITERATIONS = 128, 3
RIDGE = 5  # times the mean of the diagonal
# EASE inverts a matrix as wide as the fewer of its readers and questions. 20,000 questions take 1.6 GB.
MAX_INVERSE, MAX_REGRESSED, MAX_REGRESSED_OF_MANY = 6000, 20_000, 4000


class Readership(NamedTuple):
    """Up to a moment. `touched` is doctors x questions, and has what each has read or asked."""

    touched: sp.csr_array
    freshness: np.ndarray  # of each doctor's reading
    usual_age: float
    usual_fame: float

    @classmethod
    def of(cls, graph: GraphArrays, moment: float, horizon_days: float) -> Self:
        starts, questions, freshness, views, ages = _read(graph, moment, horizon_days / 3)
        parts = np.ones(len(questions), np.float32), questions, starts
        touched, count = sp.csr_array(parts, (len(freshness), len(views))), max(views.sum(), 1)
        return cls(touched, freshness, float(ages / count), float(views @ np.log1p(views) / count))

    def typical_readers(self) -> sp.csr_array:
        """The rows that say which questions go together: all, or as many fresh ones as are affordable."""
        sizes = np.diff(self.touched.indptr).astype(float)
        order = np.argsort(-self.freshness / (sizes + 1) ** 1.5, kind="stable")
        affordable = order[np.cumsum(sizes[order] ** 2) <= MAX_PRODUCTS]
        return self.touched[np.sort(affordable[sizes[affordable] > 1])]

    def directions(self, vectors: np.ndarray) -> np.ndarray:
        """For each doctor, of the sum of their questions' vectors. There are many, so they are in bytes."""
        return _directions(self.touched.indptr, self.touched.indices, vectors)


def read_together(readers: sp.csr_array) -> Neighbours:
    """By the cosine of their readers, where a doctor who reads everything counts for less."""
    weighted = _damped(readers)
    squares = weighted.power(2).sum(0)
    lengths = np.sqrt(squares + SHRINK * squares.sum() / max(weighted.nnz, 1))
    columns = weighted.multiply(1 / np.maximum(lengths, 1e-6)).tocsr()
    best = largest_products(
        columns.T.tocsr(), columns, NEIGHBOURS, least=1e-5, threads=torch.get_num_threads()
    )
    is_filled = np.arange(NEIGHBOURS) < np.diff(best.indptr)[:, None]
    nodes, weights = np.full(is_filled.shape, -1, np.int32), np.zeros(is_filled.shape, np.float32)
    nodes[is_filled], weights[is_filled] = best.indices[: best.nnz], best.data[: best.nnz]
    weights[nodes == np.arange(len(nodes))[:, None]] = 0
    return Neighbours(nodes, weights)


def regression(readers: sp.csr_array, device: torch.device) -> tuple[np.ndarray, np.ndarray]:
    """EASE (Steck 2019) predicts each question from a doctor's others. Gives its weights and questions."""
    counts = readers.sum(0)
    limit = MAX_REGRESSED if len(readers.indptr) <= MAX_INVERSE else MAX_REGRESSED_OF_MANY
    kept = np.sort(np.argsort(-counts, kind="stable")[: min((counts > 1).sum(), limit)])
    if not len(kept):
        return np.zeros((0, 0), np.float32), kept
    damped = _damped(readers)[:, kept]
    weights = ease_weights(damped, RIDGE * float(damped.power(2).sum()) / len(kept), device)
    return np.ascontiguousarray(weights.cpu().numpy()), kept


def tastes(readers: sp.csr_array, device: torch.device) -> np.ndarray:
    """Questions x rank: the leading directions of the degree-normalised reading."""
    degrees = np.diff(readers.indptr)[:, None], readers.sum(0) + 1
    gram = Gram(readers.multiply(degrees[0] ** -0.5).multiply(degrees[1] ** -0.5), device)
    span = gram.leading_span(TASTE_RANK, seed=0, iterations=TASTE_ITERATIONS)
    return np.ascontiguousarray(normalize(gram.times(span).cpu().numpy()))


def _damped(readers: sp.csr_array) -> sp.csr_array:
    return readers.multiply(
        np.diff(readers.indptr).astype(np.float32)[:, None] ** -HEAVY_READER_DAMPING
    ).tocsr()


@compiled
def _read(
    graph: GraphArrays, moment: float, fading_days: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, float]:
    history, count = graph.events.history, len(graph.created_at)
    starts, questions = np.zeros(len(history.sizes) + 1, np.int32), np.empty(history.sizes.sum(), np.int32)
    freshness, views, last_doctor = np.zeros(len(history.sizes)), np.zeros(count), np.full(count, -1)
    end, ages = 0, 0.0
    for doctor in range(len(history.sizes)):
        for event in row(history, doctor):
            if event.time > moment:
                break
            if event.kind == VIEW:
                views[event.node] += 1
                ages += log_age(event.time, graph.created_at[event.node])
            if event.kind in (VIEW, ASK) and last_doctor[event.node] != doctor:
                last_doctor[event.node], questions[end] = doctor, event.node
                freshness[doctor] += 1 / (1 + days_ago(moment, event.time) / fading_days)
                end += 1
        starts[doctor + 1] = end
    return starts, questions[:end], freshness, views, ages


@compiled
def _directions(starts: np.ndarray, questions: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    directions = np.zeros((len(starts) - 1, vectors.shape[1]), np.int8)
    total = np.empty(vectors.shape[1], np.float32)
    for doctor in range(len(directions)):
        total[:] = 0
        for question in questions[starts[doctor] : starts[doctor + 1]]:
            add_scaled(total, vectors[question], 1.0)
        normalise(total)
        for at in range(len(total)):
            directions[doctor, at] = np.rint(PEER_UNIT * total[at])
    return directions
