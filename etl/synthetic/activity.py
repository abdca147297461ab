"""What doctors do: they view for several reasons, and some views lead to an answer, comment or save."""

import numpy as np
import pandas as pd

from .doctors import Doctors
from .draws import Pools, Size, weighted
from .questions import Questions
from .vocabulary import SPECIALTY_OF

ANSWERS_PER_QUESTION = 2.4
REREAD_SHARE = 0.12


def make_activity(
    rng: np.random.Generator, size: Size, doctors: Doctors, questions: Questions
) -> dict[str, pd.DataFrame]:
    """The events of each kind, with the columns doctor, question and time."""
    seen = _encounters(rng, size, doctors, questions)
    fit = _fit(seen, doctors, questions)
    is_dismissed = rng.random(len(seen)) < 0.04 / fit**0.5
    views, fit = seen.loc[~is_dismissed], fit[~is_dismissed]
    age = views["time"].to_numpy() - questions.created[views["question"]]
    talkative = rng.lognormal(0, 1, size.doctors)[views["doctor"]] * fit / (1 + age / 7)
    collecting = rng.lognormal(0, 1, size.doctors)[views["doctor"]] * fit**0.5

    def after(chance: np.ndarray | float, days: float) -> pd.DataFrame:
        events = views.loc[rng.random(len(views)) < chance]
        events = events.assign(time=events["time"] + 0.001 + rng.exponential(days, len(events)))
        return events.loc[doctors.are_present(events["doctor"].to_numpy(), events["time"].to_numpy())]

    return {
        "view": pd.concat([views, after(REREAD_SHARE, days=6)]),
        "answer": after(_answer_chances(views, doctors, questions, fit**2 / (1 + age) ** 1.5), days=0.05),
        "comment": after(0.012 * talkative / talkative.mean(), days=0.02),
        "save": after(0.04 * collecting / collecting.mean(), days=0.002),
        "dismiss": seen.loc[is_dismissed],
    }


def _encounters(rng: np.random.Generator, size: Size, doctors: Doctors, questions: Questions) -> pd.DataFrame:
    """The first time that a doctor comes across a question, for as many pairs as the size asks."""
    wanted = round(size.viewed_pairs * 1.02)
    found = _arrivals(rng, size, doctors, questions, wanted)
    while len(found) < wanted:
        more = _arrivals(rng, size, doctors, questions, max(2 * (wanted - len(found)), wanted // 10))
        found = pd.concat([found, more], ignore_index=True)
        found = found.loc[~(found["doctor"] * size.questions + found["question"]).duplicated()]
    return found.head(wanted)


def _arrivals(
    rng: np.random.Generator, size: Size, doctors: Doctors, questions: Questions, tries: int
) -> pd.DataFrame:
    question = weighted(rng, questions.appeal, tries)
    doctor = _readers(rng, doctors, questions, question)
    time = _next_visit(rng, doctors, doctor, _moments(rng, size, questions, question))
    is_gone = (questions.status == "removed")[question] & (time > questions.created[question] + 3)
    is_possible = doctors.are_present(doctor, time) & ~is_gone & (doctor != questions.author[question])
    return pd.DataFrame({"doctor": doctor, "question": question, "time": time}).loc[is_possible]


def _readers(
    rng: np.random.Generator, doctors: Doctors, questions: Questions, question: np.ndarray
) -> np.ndarray:
    """A reader follows the condition, the specialty or the theme, works with the asker, or just browses."""
    ways = [
        (0.42, doctors.interests, questions.condition),
        (0.30, doctors.specialty, SPECIALTY_OF[questions.condition]),
        (0.09, doctors.theme, questions.theme),
        (0.04, doctors.workplace, doctors.workplace[questions.author]),
        (0.15, np.zeros_like(doctors.theme), np.zeros_like(questions.theme)),
    ]
    chosen = weighted(rng, np.array([share for share, _, _ in ways]), len(question))
    readers = np.empty_like(question)
    for way, (_, doctor_groups, question_group) in enumerate(ways):
        pools = Pools(doctor_groups, doctors.appetite)
        readers[chosen == way] = pools.draw(rng, question_group[question[chosen == way]])
    return readers


def _moments(rng: np.random.Generator, size: Size, questions: Questions, question: np.ndarray) -> np.ndarray:
    """Attention comes in a first wave that fades, a smaller revival, and a trickle from search."""
    wave = weighted(rng, np.array([0.66, 0.12, 0.22]), len(question))
    fading = questions.lifetime[question] * rng.pareto(1.2, len(question))
    start = np.where(wave == 1, questions.revived[question], questions.created[question])
    return start + np.where(wave == 2, rng.uniform(0, size.days, len(question)), fading)


def _next_visit(
    rng: np.random.Generator, doctors: Doctors, doctor: np.ndarray, time: np.ndarray
) -> np.ndarray:
    """Doctors read in sittings, the keen ones several times a day and others every few days."""
    gap = np.clip(2 / (doctors.appetite + 0.01), 0.05, 5)[doctor]
    visit = np.floor(time / gap) + 1
    irregularity = np.sin(doctor * 12.9898 + visit * 78.233) * 43758.5453 % 1  # the same for a whole sitting
    return (visit + irregularity) * gap + rng.exponential(0.005, len(time))


def _fit(events: pd.DataFrame, doctors: Doctors, questions: Questions) -> np.ndarray:
    """From 1 to 9: how near each question is to its reader's own field."""
    doctor, condition = events["doctor"].to_numpy(), questions.condition[events["question"]]
    is_followed = (doctors.interests[doctor] == condition[:, None]).any(axis=1)
    return (1 + 2 * is_followed) * (1 + 2 * (doctors.specialty[doctor] == SPECIALTY_OF[condition]))


def _answer_chances(
    views: pd.DataFrame, doctors: Doctors, questions: Questions, readiness: np.ndarray
) -> np.ndarray:
    """A question's few answers go to those of its readers who are expert, near the field and early."""
    question = views["question"].to_numpy()
    weight = doctors.expertise[views["doctor"]] * readiness
    expected = ANSWERS_PER_QUESTION * (questions.appeal / questions.appeal.mean()) ** 0.3
    return expected[question] * weight / np.bincount(question, weight)[question]
