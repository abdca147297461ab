"""What the default model's candidates miss, how its chances agree with events, and what lists give up.

    python benchmarks/quality.py SNAPSHOT --horizon-days 30 --windows 3

The model is fitted once, before the last windows of the snapshot.
"""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from ablation import change
from contexts import context_for

from mednet.etl.publish import changed_lists
from mednet.gnn.algebra.rows import found
from mednet.gnn.data.relations import ABOUT, DAY
from mednet.gnn.data.storage import read_snapshot
from mednet.gnn.evaluation.metrics import ndcg
from mednet.gnn.evaluation.outcomes import LIST_SIZES, Outcome
from mednet.gnn.evaluation.reliability import Shown, calibrate
from mednet.gnn.evaluation.tables import pooled, summary
from mednet.gnn.lifecycle.registry import create_model
from mednet.gnn.lifecycle.trial import held_out_reliability, try_out
from mednet.gnn.models.base import Context
from mednet.gnn.ranking.recommender import Recommender
from mednet.gnn.ranking.trained import TrainedModel
from mednet.gnn.ranking.variety import vary
from mednet.gnn.splits import Split, time_splits

ENOUGH_EVENTS = 30
K = LIST_SIZES["view"]


def main() -> None:
    options = _options()
    context = context_for(options.snapshot, options.horizon_days)
    splits = time_splits(read_snapshot(options.snapshot), options.horizon_days, options.windows)
    model = create_model("hybrid")
    model.fit(splits[0].past, context)
    outcomes, samples = try_out(model, splits, context)
    table = summary(outcomes)
    _show("The whole model", table[table["metric"].isin(["ndcg", "missed_by_candidates"])])
    _show("Predicted over observed, by decile", _calibration(samples))
    _show("Change in view NDCG by topic share", pd.DataFrame(_variety(outcomes, splits)))
    trained = TrainedModel("hybrid", model, 0, options.horizon_days, calibration=calibrate(samples))
    _show("Keeping yesterday's list", pd.DataFrame(_tolerance(trained, splits, outcomes, context)))


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("snapshot", type=Path)
    parser.add_argument("--horizon-days", type=float, default=7)
    parser.add_argument("--windows", type=int, default=3)
    return parser.parse_args()


def _calibration(samples: Sequence[Shown]) -> pd.DataFrame:
    table = held_out_reliability(samples)
    if table.empty:
        return table
    return table[table["events"] >= ENOUGH_EVENTS].assign(
        ratio=lambda rows: rows["predicted"] / rows["observed"]
    )


def _variety(outcomes: Sequence[Outcome], splits: Sequence[Split]) -> Iterator[dict]:
    views = [outcome for outcome in outcomes if outcome.task == "view"]
    for share in (0.5, 0.25) if len(splits[0].past.edges[ABOUT]) else ():
        varied = [
            _ndcg(split, outcome, vary(outcome.top, split.past.matrix(ABOUT), K, share).indexes)
            for outcome, split in zip(views, splits, strict=True)
        ]
        yield {"share": share, "change": change(pooled(views, "view", "ndcg"), np.concatenate(varied))}


def _tolerance(
    trained: TrainedModel, splits: Sequence[Split], outcomes: Sequence[Outcome], context: Context
) -> Iterator[dict]:
    views, rows = [outcome for outcome in outcomes if outcome.task == "view"], []
    for outcome, split in zip(views, splits, strict=True):
        day_before = replace(split, past=split.whole.until(split.past.now - DAY))
        stored, fresh = (_view_lists(trained, each, outcome, context) for each in (day_before, split))
        old = stored.pivot(index="doctor_id", columns="rank", values="question_id").reindex(
            outcome.cases["id"]
        )
        indexes = split.past.questions.index.get_indexer(old.to_numpy().ravel()).reshape(old.shape)
        allowed = split.rules.for_doctors("view", outcome.cases["index"].to_numpy())
        read_since = (~np.take_along_axis(allowed, indexes, 1) & (indexes >= 0)).any(1)
        for tolerance in (0.05, 0.1, 0.2):
            kept = ~old.index.isin(changed_lists(stored, fresh, tolerance)["doctor_id"]) & ~read_since
            served = np.where(kept, _ndcg(split, outcome, indexes), outcome.metric("ndcg"))
            columns = {
                "tolerance": tolerance,
                "kept": kept,
                "fresh": outcome.metric("ndcg"),
                "served": served,
            }
            rows.append(pd.DataFrame(columns))
    for tolerance, cases in pd.concat(rows).groupby("tolerance"):
        cost = change(cases["fresh"].to_numpy(), cases["served"].to_numpy())
        yield {"tolerance": tolerance, "kept": cases["kept"].mean(), "change": cost}


def _view_lists(trained: TrainedModel, split: Split, outcome: Outcome, context: Context) -> pd.DataFrame:
    doctors = np.flatnonzero(split.past.doctors.index.isin(outcome.cases["id"]))
    rows = pd.concat(lists.rows for lists in Recommender(trained, split.past, context).lists(doctors))
    return rows[rows["task"] == "view"]


def _ndcg(split: Split, outcome: Outcome, lists: np.ndarray) -> np.ndarray:
    hits = found(split.truth["view"][outcome.cases["index"]], lists)
    return ndcg(hits, outcome.cases["wanted"].to_numpy(), K)


def _show(title: str, table: pd.DataFrame) -> None:
    if not table.empty:
        print(title, table.round(4).to_string(index=False), "", sep="\n", flush=True)


if __name__ == "__main__":
    main()
