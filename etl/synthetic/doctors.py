"""The members: what they care about, how much they read and answer, and when they come and go."""

from dataclasses import dataclass

import numpy as np

from .draws import Pools, Size, labels, weighted
from .vocabulary import ABSTRACTS, CONDITIONS, SHARE_OF, SPECIALTY_OF, SUBSPECIALTY_OF, THEMES

COLLEAGUES = 40
ABOUT_SHARE = 0.05
DOCTORS_PER_EXPERT = 200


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


def write_abouts(rng: np.random.Generator, doctors: Doctors) -> list[str | None]:
    """A few doctors name their main condition, and another that they follow."""
    abouts: list[str | None] = [None] * len(doctors.interests)
    for doctor in np.flatnonzero(rng.random(len(abouts)) < ABOUT_SHARE):
        main, *others = (CONDITIONS[condition] for condition in doctors.interests[doctor])
        second = next((other.name for other in others if other is not main), main.specialty.lower())
        words = main.words(int(rng.integers(2**31))) | {"second": second}
        abouts[doctor] = str(rng.choice(ABSTRACTS["about"])).format_map(words)
    return abouts


def invite_experts(rng: np.random.Generator, doctors: Doctors, authors: np.ndarray) -> np.ndarray:
    """Whether each is invited faculty, as half of the most prolific active doctors are."""
    papers = np.bincount(authors, minlength=len(doctors.status)) * (doctors.status == "active")
    count = max(len(papers) // DOCTORS_PER_EXPERT, 1)
    prolific = np.argsort(-papers, kind="stable")[: 2 * count]
    return np.isin(np.arange(len(papers)), rng.choice(prolific, count, replace=False))
