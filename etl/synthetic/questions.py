"""The questions: who asks what and when, and how much attention each will get."""

from dataclasses import dataclass

import numpy as np

from .doctors import Doctors
from .draws import Size, labels, weighted
from .vocabulary import CONDITIONS, PHRASES, THEMES


@dataclass(frozen=True)
class Questions:
    condition: np.ndarray
    theme: np.ndarray
    author: np.ndarray
    created: np.ndarray
    status: np.ndarray
    appeal: np.ndarray
    lifetime: np.ndarray  # days until half of the first wave of readers has come
    revived: np.ndarray  # when a newsletter or a new trial brings it back


def make_questions(rng: np.random.Generator, size: Size, doctors: Doctors) -> Questions:
    count = size.questions
    created = np.sort(size.days * rng.random(count) ** 0.8)
    author = _authors(rng, doctors, created)
    condition = doctors.interests[author, weighted(rng, np.array([4, 3, 2, 1]), count)]
    status = labels(rng, {"published": 0.92, "closed": 0.04, "draft": 0.02, "removed": 0.02}, count)
    exposure = np.select([status == "draft", status == "removed"], [0, 0.1], 1)
    return Questions(
        condition=condition,
        theme=rng.integers(len(THEMES), size=count),
        author=author,
        created=created,
        status=status,
        appeal=rng.lognormal(0, 0.9, count) * _fashion(rng, condition, created) * exposure,
        lifetime=rng.lognormal(0.7, 0.7, count),
        revived=created + rng.exponential(size.days / 4, count),
    )


def _authors(rng: np.random.Generator, doctors: Doctors, created: np.ndarray) -> np.ndarray:
    author = np.zeros(len(created), int)
    is_open = np.ones(len(created), bool)
    while is_open.any():
        author[is_open] = weighted(rng, doctors.appetite, int(is_open.sum()))
        is_open = ~doctors.are_present(author, created)
    return author


def _fashion(rng: np.random.Generator, condition: np.ndarray, created: np.ndarray) -> np.ndarray:
    """Each condition goes in and out of the news at its own pace."""
    period, phase = rng.uniform(60, 400, len(CONDITIONS)), rng.random(len(CONDITIONS))
    return np.exp(0.5 * np.sin(2 * np.pi * (created / period[condition] + phase[condition])))


def write_question(rng: np.random.Generator, condition: int, theme: int) -> tuple[str, str, list[str]]:
    """A title, a body, and the topics that its author tagged it with."""
    about, words = CONDITIONS[condition], _fillers(rng, condition, theme)
    title = _one_of(rng, PHRASES["titles"]).format_map(words)
    body = " ".join(_one_of(rng, PHRASES[part]) for part in ("openings", "details", "closings")).format_map(
        words
    )
    chances = {about.name: 0.95, about.subspecialty.lower(): 0.6, THEMES[theme]: 0.5}
    chances |= {treatment: 0.7 for treatment in about.treatments if treatment in title}
    return title, body.strip(), [topic for topic, chance in chances.items() if rng.random() < chance]


def write_answer(rng: np.random.Generator, condition: int, theme: int) -> str:
    words = _fillers(rng, condition, theme)
    return " ".join(_one_of(rng, PHRASES[part]) for part in ("advice", "grounds", "cautions")).format_map(
        words
    )


def _fillers(rng: np.random.Generator, condition: int, theme: int) -> dict[str, object]:
    words = CONDITIONS[condition].words(int(rng.integers(2**31)))
    return words | {"patient": _one_of(rng, PHRASES["themes"][THEMES[theme]])}


def _one_of(rng: np.random.Generator, phrases: list[str]) -> str:
    return phrases[rng.integers(len(phrases))]
