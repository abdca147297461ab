"""What each part of the default model adds, on the last windows of a snapshot.

    python benchmarks/ablation.py SNAPSHOT --horizon-days 30 --windows 6 [--sentences MODEL] [--jobs 2]

Every variant is fitted once, before the first window, and judged on the same cases as the whole model.
It needs no database, and takes a GPU if there is one.
"""

import argparse
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from contexts import context_for

from mednet.gnn.data.relations import ABOUT
from mednet.gnn.data.storage import read_snapshot
from mednet.gnn.evaluation.metrics import interval
from mednet.gnn.evaluation.outcomes import LIST_SIZES, evaluate
from mednet.gnn.evaluation.tables import pooled
from mednet.gnn.evaluation.visits import MOMENTS, evaluate_visits, visit_splits
from mednet.gnn.lifecycle.registry import create_model
from mednet.gnn.splits import time_splits


def main() -> None:
    options = _options()
    variants = _variants(options)
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn")) as processes:
        whole, *parts = processes.map(partial(_ndcg, options), [{}, *variants.values()])
    rows = [
        {"task": task, "cases": len(ours), "whole model": f"{ours.mean():.3f}"}
        | {name: change(ours, part[task]) for name, part in zip(variants, parts, strict=True)}
        for task, ours in whole.items()
        if len(ours)
    ]
    print(pd.DataFrame(rows).to_string(index=False))


def change(before: np.ndarray, after: np.ndarray) -> str:
    """With a 95% interval from a bootstrap over the same cases."""
    low, high = interval(after - before)
    return f"{(after - before).mean():+.3f} ({low:+.3f}, {high:+.3f})"


def _variants(options: argparse.Namespace) -> dict[str, dict]:
    variants = {"no messages": {"messages": "none"}, "fixed sums": {"messages": "sums"}}
    snapshot = read_snapshot(options.snapshot)
    if snapshot.questions["title"].any() or len(snapshot.edges[ABOUT]):
        variants["no text"] = {"text_encoder": "none"}
        if options.sentences:
            variants["sentence embeddings"] = {"text_encoder": options.sentences}
    return variants


def _ndcg(options: argparse.Namespace, settings: dict) -> dict[str, np.ndarray]:
    """For each task, the NDCG of each case."""
    context = context_for(options.snapshot, options.horizon_days)
    splits = time_splits(read_snapshot(options.snapshot), options.horizon_days, options.windows)
    model = create_model("hybrid", settings)
    model.fit(splits[0].past, context)
    outcomes = evaluate(model, splits, context, experts=True)
    outcomes += evaluate_visits(model, visit_splits(splits, options.visits, enough=sys.maxsize), context)
    return {task: pooled(outcomes, task, "ndcg") for task in LIST_SIZES}


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("snapshot", type=Path)
    parser.add_argument("--horizon-days", type=float, default=7)
    parser.add_argument("--windows", type=int, default=3)
    parser.add_argument("--visits", type=int, default=MOMENTS, help="the most hours to judge visits in")
    parser.add_argument("--sentences", help="also try this sentence-transformers model")
    parser.add_argument("--jobs", type=int, default=1, help="variants to fit at once")
    return parser.parse_args()


if __name__ == "__main__":
    main()
