"""Outcomes of one model as tables, with the cases of all windows pooled."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from .metrics import METRICS, coverage, interval, ndcg, personalisation, recall
from .outcomes import DEPTH, LIST_SIZES, Outcome

MIN_GROUP = 20


def summary(outcomes: Sequence[Outcome]) -> pd.DataFrame:
    """Columns task, metric, k, cases, value, low and high, at each task's list size."""
    rows = []
    for task, windows in _by_task(outcomes):
        k = LIST_SIZES[task]
        figures = {name: _estimate(pooled(windows, task, name)) for name in METRICS}
        lists = [(window.top.indexes[:, :k], window.catalogue) for window in windows]
        figures["coverage"] = {"value": float(np.mean([coverage(*each) for each in lists]))}
        variety = [personalisation(top) for top, _ in lists if len(top) > 1]  # an hour may have one visitor
        figures["personalisation"] = {"value": float(np.mean(variety or [0]))}
        cases = pd.concat([window.cases for window in windows])
        if "missed" in cases:
            figures["missed_by_candidates"] = {"value": float(cases["missed"].sum() / cases["wanted"].sum())}
        rows += [{"task": task, "metric": n, "k": k, "cases": len(cases), **f} for n, f in figures.items()]
    return pd.DataFrame(rows, columns=["task", "metric", "k", "cases", "value", "low", "high"])


def curves(
    outcomes: Sequence[Outcome], ks: Sequence[int] = (1, 2, 3, 5, 10, 15, 20, 30, 40, DEPTH)
) -> pd.DataFrame:
    """Precision@K and Recall@K: columns task, metric, k, value, low and high."""
    return pd.DataFrame(
        {"task": task, "metric": name, "k": k, **_estimate(pooled(windows, task, name, k))}
        for task, windows in _by_task(outcomes)
        for name in ("precision", "recall")
        for k in ks
    )


def breakdown(outcomes: Sequence[Outcome]) -> pd.DataFrame:
    """NDCG and recall for new and known doctors and questions, and by specialty."""
    rows = []
    for task, windows in _by_task([outcome for outcome in outcomes if outcome.task != "experts"]):
        for group, hits, wanted in _groups(windows):
            hits, wanted = hits[wanted > 0], wanted[wanted > 0]
            for metric in (ndcg, recall) if len(wanted) else ():
                figures = _estimate(metric(hits, wanted, LIST_SIZES[task]))
                rows.append((task, group, metric.__name__, len(wanted), *figures.values()))
    return pd.DataFrame(rows, columns=["task", "group", "metric", "cases", "value", "low", "high"])


def pooled(outcomes: Sequence[Outcome], task: str, metric: str, k: int | None = None) -> np.ndarray:
    """A metric for each case; the cases are the same, and in the same order, for every model."""
    return np.concatenate([[], *(outcome.metric(metric, k) for outcome in outcomes if outcome.task == task)])


def _by_task(outcomes: Sequence[Outcome]) -> Iterator[tuple[str, list[Outcome]]]:
    for task in LIST_SIZES:
        if windows := [outcome for outcome in outcomes if outcome.task == task and len(outcome.cases)]:
            yield task, windows


def _groups(windows: Sequence[Outcome]) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    cases = pd.concat([window.cases for window in windows])
    hits = np.concatenate([window.hits for window in windows])
    new_hits = np.concatenate([window.new_hits for window in windows])
    wanted, wanted_new, new = (cases[name].to_numpy() for name in ("wanted", "wanted_new", "new_doctor"))
    yield "new doctors", hits, wanted * new
    yield "known doctors", hits, wanted * ~new
    yield "new questions", new_hits, wanted_new
    yield "known questions", hits & ~new_hits, wanted - wanted_new
    for specialty, count in cases["specialty"].value_counts().items():
        if specialty and count >= MIN_GROUP:
            yield f"specialty: {specialty}", hits, wanted * (cases["specialty"] == specialty).to_numpy()


def _estimate(values: np.ndarray) -> dict[str, float]:
    low, high = interval(values)
    return {"value": float(values.mean()), "low": low, "high": high}
