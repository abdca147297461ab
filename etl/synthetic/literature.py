"""Publications, the doctors who wrote them, and the questions and answers that cite them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from .doctors import Doctors
from .draws import Pools, Size, weighted
from .questions import Questions
from .vocabulary import CONDITIONS, PHRASES, SHARE_OF

AUTHORS_PER_PUBLICATION = 1.7
CITATIONS_PER_ANSWER = 1.1


@dataclass(frozen=True)
class Literature:
    subjects: np.ndarray  # a row for each paper: its condition, its title's phrase, and the pick of its words
    titles: list[str]
    published: np.ndarray
    authors: pd.DataFrame  # publication, doctor
    citations: pd.DataFrame  # question, publication, time


def make_literature(
    rng: np.random.Generator, size: Size, doctors: Doctors, questions: Questions, answers: pd.DataFrame
) -> Literature:
    condition = weighted(rng, SHARE_OF, size.publications)
    published = np.floor(size.days - 1 - rng.exponential(3000, size.publications) % 12_000)
    authors = _authors(rng, doctors, condition)
    cited = pd.concat([_cited_in_field(rng, questions, answers, condition), _own_work(rng, answers, authors)])
    cited = cited.loc[published[cited["publication"]] < cited["time"]].sort_values("time", kind="stable")
    citations = cited.drop_duplicates(["question", "publication"])
    subjects = _subjects(rng, condition)
    return Literature(subjects, _titles(subjects), published, authors, citations)


def _authors(rng: np.random.Generator, doctors: Doctors, condition: np.ndarray) -> pd.DataFrame:
    count = len(doctors.expertise)
    output = doctors.expertise**0.5 * rng.lognormal(0, 1, count) * (rng.random(count) < 0.6)
    team_sizes = 1 + rng.poisson(AUTHORS_PER_PUBLICATION - 1, len(condition))
    publication = np.repeat(np.arange(len(condition)), team_sizes)
    doctor = Pools(doctors.interests[:, :3], output).draw(rng, condition[publication])
    return pd.DataFrame({"publication": publication, "doctor": doctor}).drop_duplicates()


def _cited_in_field(
    rng: np.random.Generator, questions: Questions, answers: pd.DataFrame, condition: np.ndarray
) -> pd.DataFrame:
    """Answers, and some questions themselves, cite work on their condition, above all a few landmarks."""
    asking = np.flatnonzero(rng.random(len(questions.created)) < 0.25)
    answering = np.repeat(np.arange(len(answers)), rng.poisson(CITATIONS_PER_ANSWER, len(answers)))
    question = np.concatenate([asking, answers["question"].to_numpy()[answering]])
    time = np.concatenate([questions.created[asking], answers["time"].to_numpy()[answering]])
    fame = rng.lognormal(0, 2.5, len(condition))
    publication = Pools(condition, fame).draw(rng, questions.condition[question])
    return pd.DataFrame({"question": question, "publication": publication, "time": time})


def _own_work(rng: np.random.Generator, answers: pd.DataFrame, authors: pd.DataFrame) -> pd.DataFrame:
    proud = answers.loc[(rng.random(len(answers)) < 0.2) & answers["doctor"].isin(authors["doctor"])]
    rows = Pools(authors["doctor"].to_numpy(), np.ones(len(authors))).draw(rng, proud["doctor"].to_numpy())
    return proud.drop(columns="doctor").assign(publication=authors["publication"].to_numpy()[rows])


def _subjects(rng: np.random.Generator, condition: np.ndarray) -> np.ndarray:
    phrases = rng.integers(len(PHRASES["papers"]), size=len(condition))
    picks = rng.integers(2**31, size=len(condition))
    return np.column_stack([condition, phrases, picks])


def _titles(subjects: np.ndarray) -> list[str]:
    return [
        PHRASES["papers"][phrase].format_map(CONDITIONS[about].words(pick))
        for about, phrase, pick in zip(*subjects.T.tolist(), strict=True)
    ]
