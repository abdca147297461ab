"""What each part of the default model adds, on the last windows of a snapshot.

    python benchmarks/quality.py SNAPSHOT --horizon-days 30 --windows 3 [--sentences MODEL]

Every variant is fitted once, before the first window. It also prints what the candidates miss, how well
the chances agree with events, and what variety and the publishing tolerance cost.
"""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from mednet.etl.publish import changed_lists
from mednet.gnn.algebra.rows import found
from mednet.gnn.data.relations import ABOUT, DAY
from mednet.gnn.data.splits import Split, time_splits
from mednet.gnn.data.storage import read_snapshot
from mednet.gnn.devices import choose_device
from mednet.gnn.evaluation.metrics import interval, ndcg
from mednet.gnn.evaluation.outcomes import LIST_SIZES, Outcome, evaluate
from mednet.gnn.evaluation.reliability import Shown, calibrate
from mednet.gnn.evaluation.tables import pooled, summary
from mednet.gnn.evaluation.visits import MOMENTS, evaluate_visits, visit_splits
from mednet.gnn.lifecycle.trial import held_out_reliability, try_out
from mednet.gnn.models.base import Context, Model
from mednet.gnn.models.hybrid.config import HybridConfig
from mednet.gnn.models.hybrid.model import Hybrid
from mednet.gnn.ranking.recommender import Recommender
from mednet.gnn.ranking.trained import TrainedModel
from mednet.gnn.ranking.variety import vary

MESSAGES = {"no messages": "none", "fixed sums": "sums"}
ENOUGH_EVENTS = 30
K = LIST_SIZES["view"]


def main() -> None:
    options = _options()
    context = Context(choose_device(), horizon_days=options.horizon_days, cache=options.cache)
    splits = time_splits(read_snapshot(options.snapshot), options.horizon_days, options.windows)
    model = Hybrid()
    model.fit(splits[0].past, context)
    outcomes, samples = try_out(model, splits, context)
    visits = visit_splits(splits, options.visits)
    outcomes += evaluate_visits(model, visits, context)
    table = summary(outcomes)
    print(f"GraphSAGE earned its place: {bool(model.bind(splits[0].past, context).embeddings())}\n")
    _show("The whole model", table[table["metric"].isin(["ndcg", "missed_by_candidates"])])
    _show("Predicted over observed, by decile", _calibration(samples))
    _show("Change in view NDCG by topic share", pd.DataFrame(_variety(outcomes, splits)))
    trained = TrainedModel("hybrid", model, 0, options.horizon_days, calibration=calibrate(samples))
    _show("Keeping yesterday's list", pd.DataFrame(_tolerance(trained, splits, outcomes, context)))
    for name, variant in _variants(model, splits[0], options.sentences, context):
        theirs = evaluate(variant, splits, context, experts=True) + evaluate_visits(variant, visits, context)
        _show(f"Change in NDCG: {name}", pd.DataFrame(_ablation(outcomes, theirs)))


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("snapshot", type=Path)
    parser.add_argument("--horizon-days", type=float, default=7)
    parser.add_argument("--windows", type=int, default=3)
    parser.add_argument("--visits", type=int, default=MOMENTS, help="the most hours to judge visits in")
    parser.add_argument("--sentences", help="also try this sentence-transformers model")
    parser.add_argument("--cache", type=Path, help="where to keep its embeddings")
    return parser.parse_args()


def _variants(
    model: Hybrid, first: Split, sentences: str | None, context: Context
) -> Iterator[tuple[str, Model]]:
    for name, messages in MESSAGES.items():
        variant = Hybrid(HybridConfig(messages=messages))
        variant._fit(first.past, context, known=model._cuts)  # the very same lists
        yield name, variant
    has_words = first.past.questions["title"].any() or len(first.past.edges[ABOUT])
    for encoder in filter(None, ["none", sentences] if has_words else []):
        variant = Hybrid(HybridConfig(text_encoder=encoder))
        variant.fit(first.past, context)
        yield f"text_encoder={encoder}", variant


def _ablation(ours: Sequence[Outcome], theirs: Sequence[Outcome]) -> Iterator[dict]:
    for task in LIST_SIZES:
        whole, part = pooled(ours, task, "ndcg"), pooled(theirs, task, "ndcg")
        if len(whole) == len(part) > 0:
            yield {"task": task, **_change(whole, part)}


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
        yield {"share": share, **_change(pooled(views, "view", "ndcg"), np.concatenate(varied))}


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
        read_since = found(split.rules.done["view"][outcome.cases["index"]], indexes).any(1)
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
        change = _change(cases["fresh"].to_numpy(), cases["served"].to_numpy())
        yield {"tolerance": tolerance, "kept": cases["kept"].mean(), **change}


def _view_lists(trained: TrainedModel, split: Split, outcome: Outcome, context: Context) -> pd.DataFrame:
    doctors = np.flatnonzero(split.past.doctors.index.isin(outcome.cases["id"]))
    rows = pd.concat(lists.rows for lists in Recommender(trained, split.past, context).lists(doctors))
    return rows[rows["task"] == "view"]


def _ndcg(split: Split, outcome: Outcome, lists: np.ndarray) -> np.ndarray:
    hits = found(split.truth["view"][outcome.cases["index"]], lists)
    return ndcg(hits, outcome.cases["wanted"].to_numpy(), K)


def _change(before: np.ndarray, after: np.ndarray) -> dict[str, str]:
    """With a 95% interval from a bootstrap over the same cases."""
    low, high = interval(after - before)
    return {"change": f"{(after - before).mean():+.3f}", "interval": f"{low:+.3f} to {high:+.3f}"}


def _show(title: str, table: pd.DataFrame) -> None:
    if not table.empty:
        print(title, table.round(4).to_string(index=False), "", sep="\n", flush=True)


if __name__ == "__main__":
    main()
