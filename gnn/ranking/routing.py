"""Share open questions out among experts, so that nobody is asked too much."""

from typing import Any, cast

import numpy as np
import pandas as pd
from ortools.graph.python.min_cost_flow import SimpleMinCostFlow

COST_STEPS = 10**9


def assign(experts: pd.DataFrame, existing: pd.DataFrame, per_question: int, cap: int) -> pd.DataFrame:
    """The rows of `experts` to add to the `existing` routes: as many as fit, with the largest total score.

    Both have the columns question_id, doctor_id and rank. New routes rank after a question's earlier ones.
    """
    pair = ["question_id", "doctor_id"]
    offers = experts[~pd.MultiIndex.from_frame(experts[pair]).isin(pd.MultiIndex.from_frame(existing[pair]))]
    if offers.empty:
        return offers
    questions, wanted = _room(offers["question_id"], existing["question_id"], per_question)
    doctors, free = _room(offers["doctor_id"], existing["doctor_id"], cap)
    costs = np.round((1 - offers["score"].to_numpy()) * COST_STEPS) + offers["rank"].to_numpy()

    flow = cast(Any, SimpleMinCostFlow())  # its annotations accept no NumPy array
    ones = np.ones(len(offers), np.int64)
    arcs = flow.add_arcs_with_capacity_and_unit_cost(
        questions, doctors + len(wanted), ones, costs.astype(np.int64)
    )
    flow.set_nodes_supplies(np.arange(len(wanted) + len(free)), np.concatenate([wanted, -free]))
    if (status := flow.solve_max_flow_with_min_cost()) != flow.OPTIMAL:
        raise RuntimeError(f"the assignment of experts failed: {status}")

    chosen = offers[flow.flows(arcs) > 0]
    earlier = chosen["question_id"].map(existing.groupby("question_id")["rank"].max()).fillna(0)
    return chosen.assign(rank=earlier.astype(int) + chosen.groupby("question_id").cumcount() + 1)


def _room(ids: pd.Series, taken: pd.Series, limit: int) -> tuple[np.ndarray, np.ndarray]:
    """The ids as numbers from zero, and how many more routes each of those may have."""
    codes, distinct = pd.factorize(ids)
    used = taken.value_counts().reindex(distinct, fill_value=0).to_numpy(np.int64)
    return codes, np.maximum(limit - used, 0)
