"""What ranking hands to publishing."""

from dataclasses import dataclass

import pandas as pd

LIST_COLUMNS = ["doctor_id", "task", "rank", "question_id", "score", "reason", "reason_id"]
EXPERT_COLUMNS = ["question_id", "rank", "doctor_id", "score", "reason", "reason_id"]


@dataclass(frozen=True, eq=False)
class Lists:
    """Both lists of some doctors. `rows` has `LIST_COLUMNS`; a doctor without rows has empty lists.

    The rows of one doctor and task are together and in order of rank. `reason_id` may be missing.
    """

    doctor_ids: list[str]
    rows: pd.DataFrame
