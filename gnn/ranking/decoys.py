"""An anonymous question's author is never among its experts. Others are left out too, to hide who it is."""

import hashlib

import numpy as np
import pandas as pd

from .recommender import Recommender

DECOYS_SHARE, FEWEST_DECOYS = 0.2, 5


def experts_to_show(recommender: Recommender, questions: np.ndarray, k: int, secret: str) -> pd.DataFrame:
    """The decoys are the same at every asking, or two lists would give them away. So is `secret`."""
    snapshot, is_anonymous = recommender.snapshot, recommender.snapshot.questions["is_anonymous"].to_numpy()
    if not is_anonymous[questions].any():
        return recommender.experts(questions, k)
    doctors = snapshot.doctors.index[recommender.rules.routable].to_numpy(object)
    count = max(int(len(doctors) * DECOYS_SHARE), min(FEWEST_DECOYS, len(doctors) // 2))
    frames = []
    for question in questions:
        id, narrower = snapshot.questions.index[question], recommender
        if is_anonymous[question]:
            key = hashlib.sha256(f"{secret} {id}".encode()).hexdigest()[:16]
            decoys = doctors[pd.util.hash_array(doctors, hash_key=key, categorize=False).argsort()[:count]]
            narrower = recommender.without(pd.DataFrame({"doctor_id": decoys, "question_id": id}))
        frames.append(narrower.experts(np.array([question]), k))
    return pd.concat(frames, ignore_index=True)
