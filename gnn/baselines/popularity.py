"""What is being read lately, by everyone or by a doctor's own specialty."""

import numpy as np
import pandas as pd
import scipy.sparse as sp
import torch
from pydantic import PositiveFloat

from ..data.fading import fade
from ..data.relations import DAY, VIEWED
from ..data.snapshot import Snapshot
from ..models.base import Context, ModelConfig
from .product import Product
from .tuned import Baseline, Choices, Solver


class PopularityConfig(ModelConfig):
    half_life_days: Choices[PositiveFloat] = (7, 1, 30, 180, 3650)


class SpecialtyPopularityConfig(PopularityConfig):
    overall_weight: Choices[PositiveFloat] = (0.1, 0.01, 1)


class Popularity(Baseline):
    """A question's views, each fading with its age. Being asked counts as one view."""

    Config = PopularityConfig
    personal = False
    reason = "trending"

    def solver(self, snapshot: Snapshot, context: Context) -> Solver:
        def solve(half_life_days: float) -> Product:
            views = snapshot.matrix(VIEWED, half_life_days * DAY)
            # A doctor's activity scales their whole row: it orders experts, and leaves lists alike.
            sides = np.log(np.e + views.sum(1))[:, None], _trend(snapshot, views, half_life_days)[None]
            factors = (torch.tensor(side, device=context.device).float() for side in sides)
            return Product(*factors, device=context.device)

        return solve


class SpecialtyPopularity(Baseline):
    """The same count among the doctor's specialty, plus `overall_weight` times the count among all."""

    Config = SpecialtyPopularityConfig
    reason = "trending"

    def solver(self, snapshot: Snapshot, context: Context) -> Solver:
        codes, names = pd.factorize(snapshot.doctors["specialty"])
        ones = np.ones(len(codes), np.float32)
        members = sp.csr_array((ones, (np.arange(len(codes)), codes)), shape=(len(codes), len(names)))
        is_specialty = np.asarray(names != "")[:, None]

        def solve(half_life_days: float, overall_weight: float) -> Product:
            views = snapshot.matrix(VIEWED, half_life_days * DAY)
            own = (members.T @ views).toarray() * is_specialty
            table = own + overall_weight * _trend(snapshot, views, half_life_days)
            return Product(members, torch.tensor(table, device=context.device).float(), device=context.device)

        return solve


def _trend(snapshot: Snapshot, views: sp.csr_array, half_life_days: float) -> np.ndarray:
    age = snapshot.now - snapshot.questions["created_at"].to_numpy()
    return views.sum(0) + fade(age, half_life_days * DAY)
