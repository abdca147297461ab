"""Train for publishing: try a copy of the model on the last days, calibrate there, then fit up to now."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..background import Background
from ..data.snapshot import Snapshot
from ..errors import TooYoung
from ..evaluation.metrics import interval
from ..evaluation.outcomes import Outcome, evaluate, judge, judge_experts
from ..evaluation.reliability import (
    Shown,
    by_rank_alone,
    calibrate,
    predictions,
    reliability,
    shown,
    shown_at_visit,
)
from ..evaluation.tables import pooled, summary
from ..models.base import Context, Model
from ..ranking.calibration import at_visit
from ..ranking.trained import TrainedModel
from ..splits import Split, time_splits
from .registry import create_model

CHEAP_BASELINES = ("popularity", "item-knn")
WEEK_DAYS = 7
MAX_WINDOWS = 4
MAX_EXPERT_CASES = 500
# Lists for the visit are ranked for the next hour, so over days they may trail those for the horizon.
# Sound ones have had over 0.85 of their recall, and reversed ones under a third.
VISIT_SHARE = 0.5

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Training:
    """`trained` has seen everything; its `trial` copy leaves out the last days."""

    trained: TrainedModel
    trial: TrainedModel


def train(
    name: str,
    model: Model,
    snapshot: Snapshot,
    context: Context,
    trial_until: float = -math.inf,
    baselines: Sequence[str] = CHEAP_BASELINES,
) -> Training:
    """The trial copy is refitted up to `trial_until`, if that is later than what it has seen."""
    windows = min(math.ceil(WEEK_DAYS / context.horizon_days), MAX_WINDOWS)  # weekends differ
    try:
        splits = time_splits(snapshot, context.horizon_days, windows)
    except TooYoung:
        if model.personal:
            raise
        return untried(name, model, snapshot, context)
    if "answer" not in snapshot.tasks:
        log.warning("The site has no answers, so only the view task is trained.")
    trial, seen = model, splits[0].past
    with Background() as background:
        others = [each for each in baselines if each != name]
        measured = background.start(_rivals, others, splits, replace(context, progress=background.progress))
        model.fit(seen, context)
        rivals = measured()
    outcomes, samples = try_out(model, splits, context)
    if trial_until > seen.now:
        seen = snapshot.until(trial_until)
        trial = model.refit(seen, context)
    calibration = calibrate(samples, stretch=context.horizon / splits[0].seconds)
    evaluation = _evaluation(outcomes, rivals, splits[0].past.now)
    evaluation["comparisons"] += _visit_against_horizon(samples)

    def described(fitted: Model, seen: Snapshot) -> TrainedModel:
        facts = seen.now, context.horizon_days, context.seed, [*seen.tasks]
        return TrainedModel(name, fitted, *facts, calibration, evaluation)

    return Training(described(trial.refit(snapshot, context), snapshot), described(trial, seen))


def untried(name: str, model: Model, snapshot: Snapshot, context: Context) -> Training:
    """A sorted page needs no history. With none to hold out, it is neither measured nor calibrated."""
    model.fit(snapshot, context)
    facts = snapshot.now, context.horizon_days, context.seed, [*snapshot.tasks]
    trained = TrainedModel(name, model, *facts, by_rank_alone(snapshot, context.horizon))
    return Training(trained, trained)


def try_out(model: Model, splits: Sequence[Split], context: Context) -> tuple[list[Outcome], list[Shown]]:
    """A fitted model's outcomes on time splits, and a sample of all its lists there."""
    tasks, outcomes, samples = splits[0].past.tasks, [], []
    for split in context.progress(splits, "Evaluating"):
        scorer = model.bind(split.past, context)
        for task in tasks:
            outcomes.append(judge(scorer, split, task))
            samples.append(shown(scorer, split, outcomes[-1]))
        if (visit := scorer.for_visit()) is not scorer:
            samples += [shown_at_visit(visit, split, task) for task in tasks]
        del scorer, visit  # each may hold gigabytes
        if "answer" in tasks:
            upcoming = split.with_upcoming_questions()
            scorer = model.bind(upcoming.past, context)
            outcomes.append(judge_experts(scorer, upcoming, MAX_EXPERT_CASES))
            samples.append(shown(scorer, upcoming, outcomes[-1]))
    return outcomes, samples


def held_out_reliability(samples: Sequence[Shown]) -> pd.DataFrame:
    """Calibrate each window of `try_out` on the windows before it; empty if there is only one."""
    predicted = [
        predictions(calibrate(earlier), lists)
        for position, lists in enumerate(samples)
        if (earlier := [each for each in samples[:position] if each.kind == lists.kind])
    ]
    return reliability(pd.concat(predicted, ignore_index=True)) if predicted else pd.DataFrame()


def compare(ours: Sequence[Outcome], theirs: Sequence[Outcome], rival: str) -> list[dict[str, Any]]:
    """Precision and recall on the same cases, with a 99% interval of our lead."""
    rows = []
    for task in ("view", "answer"):
        for metric in ("precision", "recall"):
            mine, other = pooled(ours, task, metric), pooled(theirs, task, metric)
            if len(mine) and len(other):
                rows.append(_comparison(rival, task, metric, mine, other))
    return rows


def _visit_against_horizon(samples: Sequence[Shown]) -> list[dict[str, Any]]:
    """On the lists that calibration has ranked: judging hour by hour would bind the model for each."""
    horizons, visits = (
        [each for each in samples if each.kind == kind] for kind in ("view", at_visit("view"))
    )
    mine, other = [], []
    for visit, horizon in zip(visits, horizons, strict=False):
        _, ours, theirs = np.intersect1d(visit.acted, horizon.acted, return_indices=True)
        mine += visit.hits[ours].mean(1).tolist()
        other += horizon.hits[theirs].mean(1).tolist()
    rival = "half of the lists for the horizon"
    return (
        [_comparison(rival, "visit", "precision", np.array(mine), VISIT_SHARE * np.array(other))]
        if mine
        else []
    )


def _comparison(rival: str, task: str, metric: str, mine: np.ndarray, other: np.ndarray) -> dict[str, Any]:
    low, high = interval(mine - other, level=0.99)
    figures = {"ours": mine.mean(), "theirs": other.mean(), "lead_low": low, "lead_high": high}
    about = {"rival": rival, "task": task, "metric": metric, "cases": len(mine)}
    return about | {name: float(value) for name, value in figures.items()}


def _rivals(names: Sequence[str], splits: Sequence[Split], context: Context) -> dict[str, list[Outcome]]:
    outcomes = {}
    for name in context.progress(names, "Comparing with baselines"):
        baseline = create_model(name)
        baseline.fit(splits[0].past, context)
        outcomes[name] = evaluate(baseline, splits, context)
    return outcomes


def _evaluation(outcomes: Sequence[Outcome], rivals: dict[str, list[Outcome]], cut: float) -> dict[str, Any]:
    comparisons = [row for rival, theirs in rivals.items() for row in compare(outcomes, theirs, rival)]
    metrics: dict[str, dict[str, float]] = {}
    for task, metric, cases, value in summary(outcomes)[["task", "metric", "cases", "value"]].to_numpy():
        metrics.setdefault(task, {"cases": cases})[metric] = value
    return {"held_out_after": cut, "metrics": metrics, "comparisons": comparisons}
