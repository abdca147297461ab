"""When a stored list is close enough to the new one to be left alone."""

import numpy as np
import pandas as pd

LIST = ["doctor_id", "task"]
DRIFT = 5  # scores move with each calibration, and matter less than the order: they get this much more room
LEAST_GAIN = 1e-12  # so that lists whose scores are all zero are still told apart


def changed_lists(stored: pd.DataFrame, fresh: pd.DataFrame, tolerance: float) -> pd.DataFrame:
    """The `doctor_id` and `task` of each list that has changed materially. Both frames have `LIST_COLUMNS`.

    With the fresh scores as gains, and none for a question that has dropped out, a stored list stays if

    - its DCG is within `tolerance` of the fresh list's, as a share of that;
    - the sum of its own scores is within a factor of `1 + 5 * tolerance` of the fresh list's; and
    - it has as many questions.

    At zero tolerance it stays only if it is the same in every column.
    """
    both = fresh.merge(stored, how="outer", on=[*LIST, "question_id"], suffixes=("", "_stored"))
    totals = both[LIST].assign(**_terms(both)).groupby(LIST, observed=True).sum()
    if tolerance:
        room = 1 + DRIFT * tolerance
        is_changed = (
            ((totals["stored_dcg"] - totals["dcg"]).abs() > tolerance * totals["dcg"])
            | (totals["stored_score"] > room * totals["score"])
            | (totals["score"] > room * totals["stored_score"])
            | (totals["growth"] != 0)
        )
    else:
        is_changed = totals["edits"] > 0
    return totals.index[is_changed].to_frame(index=False)


def _terms(both: pd.DataFrame) -> dict[str, np.ndarray]:
    """What each question adds to its list's totals; NaN adds nothing."""
    score, stored_score, rank, stored_rank = (
        both[name].to_numpy(float) for name in ("score", "score_stored", "rank", "rank_stored")
    )
    gain = np.maximum(score, LEAST_GAIN)
    is_edited = (
        (rank != stored_rank) | (score != stored_score) | both.duplicated([*LIST, "question_id"]).to_numpy()
    )
    for name in ("reason", "reason_id"):
        is_edited |= both[name].to_numpy(object, na_value="") != both[f"{name}_stored"].to_numpy(
            object, na_value=""
        )
    return {
        "dcg": gain / np.log2(1 + rank),
        "stored_dcg": gain / np.log2(1 + stored_rank),
        "score": score,
        "stored_score": stored_score,
        "growth": np.isfinite(rank).astype(int) - np.isfinite(stored_rank),
        "edits": is_edited,
    }
