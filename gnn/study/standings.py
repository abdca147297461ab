"""Whether each judged model beat its best rival."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from .claims import NOISE, interval

COLUMNS = ["task", "model", "verdict", "ndcg", "rival", "rival_ndcg", "lead_low", "lead_high", "cases"]


def standings(cases: pd.DataFrame, judged: Collection[str], rivals: Collection[str]) -> pd.DataFrame:
    """By NDCG on the same cases, with a 95% interval of the lead. Each task's best model comes first."""
    rows = []
    for task, of_task in cases.groupby("task", sort=False):
        ndcg = {model: _seeds_by_cases(own) for model, own in of_task.groupby("model", sort=False)}
        ranked = sorted(ndcg, key=lambda model: -ndcg[model].mean())
        rival = next((model for model in ranked if model in rivals), None)
        if rival is None:
            continue
        for model in (model for model in ranked if model in judged):
            ours, theirs = ndcg[model], ndcg[rival]
            low, high = interval(ours - theirs)
            verdict = "won" if low > 0 else "lost" if high < 0 else NOISE
            rows.append((task, model, verdict, ours.mean(), rival, theirs.mean(), low, high, ours.shape[1]))
    return pd.DataFrame(rows, columns=COLUMNS)


def _seeds_by_cases(rows: pd.DataFrame) -> np.ndarray:
    return rows["ndcg"].to_numpy().reshape(-1, rows["case"].nunique())
