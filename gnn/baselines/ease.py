"""EASE: each question's readers as a ridge regression on the readers of all the others."""

import numpy as np
import scipy.sparse as sp
from pydantic import PositiveFloat, PositiveInt

from ..algebra.ease import ease_weights
from ..data.relations import DAY, VIEWED
from ..data.snapshot import Snapshot
from ..models.base import Context, ModelConfig
from .product import Product
from .tuned import Baseline, Choices, Solver


class EaseConfig(ModelConfig):
    ridge: Choices[PositiveFloat] = (100, 30, 500)
    max_questions: PositiveInt = 20_000


class Ease(Baseline):
    """With X the doctors x questions views, scores are X W, where W is `ease_weights(X)`.

    W is dense, so it covers the `max_questions` that were read most lately.
    """

    Config = EaseConfig

    def solver(self, snapshot: Snapshot, context: Context) -> Solver:
        views, device = snapshot.matrix(VIEWED), context.device
        liveliest = np.argsort(-snapshot.matrix(VIEWED, 90 * DAY).sum(0), kind="stable")
        kept = np.sort(liveliest[views.sum(0)[liveliest] > 0][: self.config.max_questions])
        history = views[:, kept]
        read = history[np.diff(history.indptr) > 0]
        placement = sp.csr_array(sp.eye_array(len(liveliest)), dtype=np.float32)[kept]
        return lambda ridge: Product(history, ease_weights(read, ridge, device), placement, device=device)
