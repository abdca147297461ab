"""Closed groups, laid over a finished site: whoever asked or met a closed question is in its group."""

import numpy as np
import pandas as pd

from .questions import Questions
from .vocabulary import SPECIALTY_OF

GROUPS = np.array(["Tumour board", "Case conference", "Journal club", "Peer review", "Ethics panel"])
OPEN = -1


def choose_audiences(rng: np.random.Generator, questions: Questions, share: float) -> np.ndarray:
    """Each question's group, or `OPEN`. A specialty's closed questions all go to one group."""
    is_closed = rng.random(len(questions.condition)) < share
    return np.where(is_closed, SPECIALTY_OF[questions.condition] % len(GROUPS), OPEN)


def memberships(audiences: np.ndarray, questions: Questions, events: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """With the columns doctor and group."""
    asked = pd.DataFrame({"doctor": questions.author, "question": np.arange(len(audiences))})
    members = []
    for pairs in (asked, *events.values()):
        groups = audiences[pairs["question"].to_numpy()]
        members.append(pd.DataFrame({"doctor": pairs["doctor"].to_numpy(), "group": groups})[groups != OPEN])
    return pd.concat(members).drop_duplicates().sort_values(["doctor", "group"])
