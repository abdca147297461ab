"""Candidates on a large site: the same mixture, by short lists of neighbours in place of all questions."""

from collections.abc import Mapping
from typing import Any, cast

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from ...algebra.rows import largest_products
from . import features
from .candidates import PERSONAL, PRIOR_TILT, SEEN_SHARE, TINY, Candidates, Mixture
from .features import Feature
from .links import Table, TwoHops
from .pairs import Link
from .readership import float32
from .regression import Regression

RULED_OUT = -1e9
PAGE_SLACK = 256  # more of everyone's questions than a list has room for, since some have been read


class NeighbourSearch:
    """A doctor costs what their history does, however many questions there are.

    Each question, topic, asker, paper and specialty keeps the `size / 2` questions that it leads to most.
    """

    def __init__(
        self, links: Mapping[Feature, Link], mixture: Mixture, weights: Mapping[str, float], size: int
    ) -> None:
        self._weights, self._size, self._seen_size = weights, size, round(size * SEEN_SHARE)
        prior = mixture.prior.cpu().numpy()
        # A guess is squared, so half the tilt goes in here.
        tilt, self._guesses = sp.diags_array(prior ** (PRIOR_TILT / 2), format="csr"), {}
        for feature in (*PERSONAL, features.SPECIALTY_NAMED):
            if not (link := cast(TwoHops | Regression | Table, links[feature])).empty:
                first, second = link.hops()
                squares = second.power(2) @ prior**PRIOR_TILT
                self._guesses[feature] = first, _Hop(largest_products(second, tilt, size // 2)), squares
        same = sp.diags_array((prior > 0).astype(np.float32), format="csr")
        self._viewed, self._same = cast(TwoHops, links[features.SEEN_VIEWED]).first.rows, _Hop(same)
        everyone = sp.csr_array(mixture.for_everyone(weights).cpu().numpy()[None])
        self._mixed = _Hop(sp.vstack([same, largest_products(everyone, same, size + PAGE_SLACK)]))

    def candidates(self, doctors: np.ndarray, seen: sp.csr_array, done: sp.csr_array) -> Candidates:
        """`seen` and `done` have a row for each of them: what they may not view, and may not answer."""
        total = sp.csr_array(seen.shape, dtype=np.float32)
        for feature, (profiles, hop, squares) in self._guesses.items():
            first = profiles[doctors]
            guess = hop.best(first, seen, self._size).power(2)
            # The rest of the guess was not looked at, but holds at least its paths' own squares.
            whole = np.maximum(guess.sum(1), first.power(2) @ squares).clip(min=TINY)
            share = (
                first.sum(1) if feature == features.SPECIALTY_NAMED else self._weights.get(feature.name, 0)
            )
            guess.data *= np.repeat(share / whole, np.diff(guess.indptr))
            total += guess
        with_pages = sp.hstack([total, sp.csr_array(np.ones((len(doctors), 1), np.float32))], format="csr")
        size = self._size - self._seen_size
        fresh = _padded(self._mixed.best(with_pages, seen, size), size, to_view=True)
        again = _padded(self._same.best(self._viewed[doctors], done, self._seen_size), self._seen_size, False)
        return Candidates(*(torch.cat(parts, 1) for parts in zip(again, fresh, strict=True)))


class _Hop:
    """From middle nodes to questions, with a further row for each question that rules it out."""

    def __init__(self, second: Any) -> None:
        second = float32(second)
        barriers = float32(RULED_OUT * sp.eye_array(second.shape[1]))  # pyright: ignore[reportOptionalSubscript]
        self._second = float32(sp.vstack([second, barriers], format="csr"))

    def best(self, first: Any, ruled_out: sp.csr_array, k: int) -> sp.csr_array:
        return largest_products(float32(sp.hstack([first, ruled_out], format="csr")), self._second, k)


def _padded(best: sp.csr_array, k: int, to_view: bool) -> tuple[Tensor, ...]:
    places = np.broadcast_to(np.arange(k), (len(best.indptr) - 1, k))
    filled, others = places < np.diff(best.indptr)[:, None], np.zeros(places.shape, np.int64)
    others[filled] = best.indices[: best.nnz]
    return tuple(map(torch.from_numpy, (others, places.copy(), np.stack([filled & to_view, filled], -1))))
