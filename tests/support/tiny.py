"""A tiny site with one right answer for each doctor."""

import numpy as np
import pandas as pd

from mednet.gnn import Snapshot
from mednet.gnn.data.relations import ABOUT, ANSWERED, DAY, VIEWED

START = pd.Timestamp("2024-01-01", tz="UTC").timestamp()
FIELDS = {
    "Cardiology": "atrial fibrillation ablation",
    "Oncology": "adjuvant chemotherapy dosing",
    "Neurology": "migraine aura prophylaxis",
    "Dermatology": "plaque psoriasis biologics",
    "Nephrology": "dialysis fistula stenosis",
    "Psychiatry": "lithium bipolar relapse",
}
QUESTIONS_PER_FIELD = 8
DOCTORS_PER_FIELD = 16


def tiny_tables(seed=0):
    """In each field, every doctor reads and answers all the questions but one, over 100 days."""
    random = np.random.default_rng(seed)
    doctors, questions, events = [], [], []
    for field, words in FIELDS.items():
        ids = [f"{field}-q{number}" for number in range(QUESTIONS_PER_FIELD)]
        questions += [(each, f"{words}, case {each[-1]}", field, START) for each in ids]
        for number in range(DOCTORS_PER_FIELD):
            doctor, skipped = f"{field}-d{number}", ids[number % QUESTIONS_PER_FIELD]
            doctors.append((doctor, field, START, skipped))
            times = START + random.integers(1, 100 * DAY, len(ids))
            events += [(doctor, each, at) for each, at in zip(ids, times, strict=True) if each != skipped]
    return (
        pd.DataFrame(doctors, columns=["id", "specialty", "joined_at", "right_answer"]).set_index("id"),
        pd.DataFrame(questions, columns=["id", "title", "topic", "created_at"]).set_index("id"),
        pd.DataFrame(events, columns=["doctor_id", "question_id", "first_at"]),
    )


def tiny_site(seed=0):
    doctors, questions, events = tiny_tables(seed)
    topics = pd.DataFrame(index=pd.Index(list(FIELDS)))
    read = events.assign(
        source=doctors.index.get_indexer(events["doctor_id"]),
        target=questions.index.get_indexer(events["question_id"]),
    )
    about = {"source": range(len(questions)), "target": topics.index.get_indexer(questions["topic"])}
    return Snapshot.of(
        {"doctor": doctors, "question": questions, "topic": topics},
        {VIEWED: read, ANSWERED: read, ABOUT: pd.DataFrame(about).assign(first_at=START)},
    )


def right_answers():
    """For each doctor's id, the id of the one question in their field that they have not read."""
    return tiny_tables()[0]["right_answer"].to_dict()
