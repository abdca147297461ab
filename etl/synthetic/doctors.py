"""The members: what they care about, how much they read and answer, and when they come and go."""

from dataclasses import dataclass

import numpy as np

from .draws import Pools, Size, labels, weighted
from .vocabulary import SHARE_OF, SPECIALTY_OF, SUBSPECIALTY_OF, THEMES

COLLEAGUES = 40


@dataclass(frozen=True)
class Doctors:
    """One entry per doctor. The tables show only the specialty, status and day of joining."""

    interests: np.ndarray  # conditions; the first gives the specialty
    theme: np.ndarray
    workplace: np.ndarray
    appetite: np.ndarray
    expertise: np.ndarray
    joined: np.ndarray
    left: np.ndarray
    status: np.ndarray

    @property
    def specialty(self) -> np.ndarray:
        return SPECIALTY_OF[self.interests[:, 0]]

    def are_present(self, doctors: np.ndarray, times: np.ndarray) -> np.ndarray:
        return (self.joined[doctors] <= times) & (times < self.left[doctors])


def make_doctors(rng: np.random.Generator, size: Size) -> Doctors:
    count = size.doctors
    status = labels(rng, {"active": 0.8, "inactive": 0.18, "deactivated": 0.02}, count)
    # A third were there at the opening; the others arrive at a steady rate until the last day.
    joined = np.sort(rng.uniform(-0.5 * size.days, size.days, count))
    has_left = (status != "active") | (rng.random(count) < 0.1)
    appetite = rng.lognormal(0, 1.4, count).clip(max=60) * (rng.random(count) > 0.12)
    return Doctors(
        interests=_interests(rng, count),
        theme=rng.integers(len(THEMES), size=count),
        workplace=rng.integers(max(count // COLLEAGUES, 1), size=count),
        appetite=appetite,
        expertise=rng.lognormal(0, 1, count) * np.where(rng.random(count) < 0.06, 100, 1),
        joined=joined,
        left=np.where(has_left, rng.uniform(joined, size.days), size.days),
        status=status,
    )


def _interests(rng: np.random.Generator, count: int) -> np.ndarray:
    """A main condition, one from its subspecialty, one from its specialty and one from anywhere."""
    prevalence = SHARE_OF * rng.lognormal(0, 0.5, len(SHARE_OF))
    main = weighted(rng, prevalence, count)
    near = [Pools(part, prevalence).draw(rng, part[main]) for part in (SUBSPECIALTY_OF, SPECIALTY_OF)]
    return np.column_stack([main, *near, weighted(rng, prevalence, count)])
