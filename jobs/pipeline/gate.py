"""Whether a candidate model may replace the live one."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...gnn.algebra.rows import chunks
from ...gnn.data.relations import VIEWED
from ...gnn.data.snapshot import Snapshot
from ...gnn.evaluation.outcomes import evaluate, sample
from ...gnn.lifecycle.trial import compare
from ...gnn.models.base import Context
from ...gnn.ranking.recommender import Recommender
from ...gnn.ranking.trained import TrainedModel
from ...gnn.splits import time_split
from ...store.releases import Release
from .gate_visits import ranks_backwards, visit_scorer
from .incumbent import Incumbent
from .publishing import volume

MIN_CASES = 30
SAMPLED_DOCTORS = 500
MOST_ALIKE = 0.99  # of all places in the lists
LEAST_COVERAGE = 0.25  # of the same model's last release
LEAST_VOLUME = 0.5  # of the last release that passed
WATCHED_VOLUMES = {"doctors": "doctors", "questions": "questions", "-".join(VIEWED): "views"}


@dataclass
class Verdict:
    """`faults` refuse any model. `doubts`, of accuracy or sameness, spare one that was named by hand."""

    faults: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    comparisons: list[dict[str, Any]] = field(default_factory=list)
    coverage: int = 0

    def objections(self, by_hand: bool) -> str | None:
        return "; ".join(self.faults + ([] if by_hand else self.doubts)) or None


def contest_moment(live_until: float, snapshot: Snapshot) -> float:
    """The trial copy must have seen all that the live model has, but only if there will be a contest."""
    return live_until if _has_cases(snapshot, live_until) else -math.inf


def against_live(
    contender: TrainedModel, incumbent: Incumbent, snapshot: Snapshot, context: Context
) -> list[dict[str, Any]]:
    """Compare on the events that neither has trained on, if there are enough."""
    live = incumbent.model()
    if live is None:
        return []
    moment = max(contender.data_until, live.data_until, snapshot.now - context.horizon)
    if not _has_cases(snapshot, moment):
        return []
    split = time_split(snapshot, moment, snapshot.now - moment)
    ours = evaluate(contender.model, [split], context)
    theirs = incumbent.attempt(lambda live: evaluate(live.model, [split], context)) or []
    shared = set(contender.tasks) & set(live.tasks)
    return [row for row in compare(ours, theirs, "the live model") if row["task"] in shared]


def judge_candidate(
    candidate: Recommender, comparisons: list[dict[str, Any]], earlier: list[Release], has_incumbent: bool
) -> Verdict:
    """`earlier` is newest first. With no live model to fall back on, a worse one is better than none."""
    passed = [release for release in earlier if release.outcome in ("trained", "forced")]
    doctors = sample(np.flatnonzero(candidate.snapshot.linked("doctor")), SAMPLED_DOCTORS)
    verdict = Verdict(comparisons=comparisons, coverage=_coverage(candidate, doctors))
    if _all_alike(candidate, doctors):
        verdict.doubts.append("every doctor gets the same list")
    if ranks_backwards(candidate, doctors):
        verdict.doubts.append("its order for the visit is backwards")
    if passed:
        verdict.faults += _shrunk_data(candidate.snapshot, passed[0])
    if not has_incumbent:
        return verdict
    verdict.doubts += _worse(comparisons)
    if last := next((release for release in passed if release.model == candidate.trained.name), None):
        verdict.doubts += _shrunk_coverage(verdict.coverage, last)
    return verdict


def check_ranking(recommender: Recommender) -> Recommender:
    """For a model that passes no gate. Raises if its scores for some doctors are not finite."""
    doctors = sample(np.arange(len(recommender.snapshot.doctors)), SAMPLED_DOCTORS)
    _coverage(recommender, doctors)
    visit_scorer(recommender, doctors)
    return recommender


def _has_cases(snapshot: Snapshot, moment: float) -> bool:
    return bool((snapshot.evidence(VIEWED)["first_at"] > moment).sum() >= MIN_CASES)


def _coverage(candidate: Recommender, doctors: np.ndarray) -> int:
    """How many questions are in some doctors' lists. Ranking them also finds scores that are not finite."""
    listed = set()
    for rows in candidate.batches(doctors):
        for task in candidate.options.sizes:
            listed.update(candidate.top(task, rows).indexes.flat)
    return len(listed - {-1})


def _all_alike(candidate: Recommender, doctors: np.ndarray) -> bool:
    """Whether nothing but eligibility tells the lists apart."""
    questions = np.arange(len(candidate.snapshot.questions))
    if len(doctors) < 2:
        return False
    scores = candidate.scorer.score("view", chunks(doctors, len(questions))[0], questions)
    best = scores.topk(min(candidate.options.sizes["view"], len(questions))).indices
    return bool((best == best[0]).float().mean() > MOST_ALIKE)


def _shrunk_data(snapshot: Snapshot, last: Release) -> Iterator[str]:
    now, before = volume(snapshot), last.details["snapshot"]
    for key, name in WATCHED_VOLUMES.items():
        if now[key] < LEAST_VOLUME * before[key]:
            yield f"{name} fell from {before[key]:,} in release {last.id} to {now[key]:,}"


def _shrunk_coverage(coverage: int, last: Release) -> Iterator[str]:
    if coverage < LEAST_COVERAGE * (before := last.details["gate"]["coverage"]):
        yield f"sampled lists cover {coverage:,} questions, against {before:,} in release {last.id}"


def _worse(comparisons: list[dict[str, Any]]) -> Iterator[str]:
    for row in comparisons:
        if row["cases"] >= MIN_CASES and row["lead_high"] < 0:
            yield "{task} {metric} is {ours:.4f}, against {theirs:.4f} for {rival}".format_map(row)
