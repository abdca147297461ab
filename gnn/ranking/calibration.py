"""From any model's scores to the chance of the action within the horizon."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from ..compiled import compiled
from ..data.fading import MOST_HALVINGS, fade
from ..data.relations import DAY, HOUR, VIEWED
from ..data.snapshot import Snapshot
from ..state.ragged import Rows, row
from ..state.state import State
from ..state.timelines import ANSWER, VIEW
from .top import Top

HALF_LIVES = np.array([0.5, 4, np.inf])  # in horizons
COUNT_FLOOR = 0.05
RIDGE = 1.0
WEEK = 7 * DAY
USUAL_WEEKS = 8
PRIOR_VIEWS = 30  # views added to both counts, so that a quiet site's noise is not taken for a change
SURGE_KEPT = 0.5  # of its logarithm: a burst or a lull wears off
MAX_SURGE = 4
STEADY_SHARE = 0.1  # of a day's views


@dataclass(frozen=True)
class Calibration:
    """A logistic curve for each kind of list, on the score, the rank and how lively the list's owner is.

    The site's `expected_traffic` is an offset to the logit, as exposure is in a regression of counts: a few
    windows could not teach its weight. The chance never rises with the rank.
    A kind without a curve has had no event, and gets zero.
    """

    curves: dict[str, dict[str, Any]] = field(default_factory=dict)

    def chances(self, kind: str, top: Top, liveliness: np.ndarray, traffic: float = 0) -> np.ndarray:
        if kind not in self.curves:
            return np.zeros(top.scores.shape)
        curve = {name: np.asarray(value) for name, value in self.curves[kind].items()}
        inputs = _inputs(top, liveliness).clip(curve["low"], curve["high"])
        offset = traffic if curve.get("has_traffic") else 0  # older stored curves were fitted without it
        return expit(inputs @ curve["weights"] + curve["bias"] + offset)


def at_visit(task: str) -> str:
    """The kind of a task's lists when a scorer for the visit, with scores of its own, has ranked them."""
    return f"{task} at visit"


def fit_curve(
    top: Top,
    liveliness: np.ndarray,
    hits: np.ndarray,
    weights: np.ndarray,
    traffic: np.ndarray,
    stretch: float = 1,
) -> dict[str, Any]:
    """Each list stands for `weights` like it; the horizon is `stretch` times the window of the hits."""
    listed = top.indexes >= 0
    inputs, hit = _inputs(top, liveliness)[listed], hits[listed].astype(float)
    weight, offset = (np.broadcast_to(each[:, None], hits.shape)[listed] for each in (weights, traffic))
    mean, spread = inputs.mean(0), inputs.std(0) + 1e-6
    design = np.column_stack([(inputs - mean) / spread, np.ones(len(hit))])
    prior = np.append(np.zeros(len(mean)), np.log((weight @ hit + 0.5) / (weight @ np.exp(offset) + 1)))

    def loss(theta: np.ndarray) -> tuple[float, np.ndarray]:
        logits, shift = design @ theta + offset, theta - prior
        value = weight @ (np.logaddexp(0, logits) - hit * logits) + RIDGE * shift @ shift
        return float(value), design.T @ (weight * (expit(logits) - hit)) + 2 * RIDGE * shift

    bounds = [(0, None), (None, 0), *[(None, None)] * (len(mean) - 1)]
    theta = minimize(loss, prior, jac=True, method="L-BFGS-B", bounds=bounds).x
    slopes = theta[:-1] / spread
    return {
        "weights": slopes.tolist(),
        "bias": float(theta[-1] - slopes @ mean + np.log(stretch)),
        "low": inputs.min(0).tolist(),
        "high": inputs.max(0).tolist(),
        "has_traffic": True,
    }


def liveliness(state: State, kind: str, rows: np.ndarray, horizon: float) -> np.ndarray:
    """For some doctors or questions: whether each is new, and its recent views and answers."""
    timelines, now = state.timelines, state.now
    born_at = state.nodes[kind]["joined_at" if kind == "doctor" else "created_at"][rows]
    sources = [timelines.history] * 2 if kind == "doctor" else [timelines.readers, timelines.responses]
    counts = [
        _fading_counts(source.rows, rows.astype(np.int64), wanted, now, horizon * HALF_LIVES)
        for source, wanted in zip(sources, (VIEW, ANSWER), strict=True)
    ]
    return np.column_stack([fade(now - born_at, horizon), np.log(np.hstack(counts) + COUNT_FLOOR)])


@compiled
def _fading_counts(
    events: Rows, nodes: np.ndarray, kind: np.int8, now: float, half_lives: np.ndarray
) -> np.ndarray:
    counts = np.zeros((len(nodes), len(half_lives)))
    for at, node in enumerate(nodes):
        for event in row(events, node):
            for column in range(len(half_lives) if event.kind == kind else 0):
                counts[at, column] += np.exp2(-min((now - event.time) / half_lives[column], MOST_HALVINGS))
    return counts


def expected_traffic(snapshot: Snapshot, horizon: float) -> float:
    """How much will be read in the coming horizon, as a log ratio to the site's usual one."""
    return weekly_rhythm(snapshot, horizon) + SURGE_KEPT * surge(snapshot)


def surge(snapshot: Snapshot) -> float:
    """How much the last day's questions have been read, as a log ratio to this hour of recent weeks.

    Only fresh questions count: more reading of old ones already shows in each doctor's `liveliness`.
    """
    views = snapshot.evidence(VIEWED)
    ages = snapshot.now - views["first_at"].to_numpy()
    weeks = int(min(ages.max(where=np.isfinite(ages), initial=0) / WEEK - 0.5, USUAL_WEEKS))
    if weeks < 1:
        return 0
    recent = ages < (weeks + 1) * WEEK
    week = (ages[recent] // WEEK).astype(int)
    moments = snapshot.now - week * WEEK
    asked = snapshot.questions["created_at"].to_numpy()[views["target"].to_numpy()[recent]]
    fresh = np.bincount(week, fade(moments - asked, DAY), weeks + 1)
    # Where most reading goes to old questions, a few fresh ones change little.
    daily_views = recent.sum() / (7 * (weeks + 1))
    counts = fresh + STEADY_SHARE * daily_views + PRIOR_VIEWS
    return float(np.log(np.clip(counts[0] / counts[1:].mean(), 1 / MAX_SURGE, MAX_SURGE)))


def weekly_rhythm(snapshot: Snapshot, horizon: float) -> float:
    """How much is read in a horizon that starts at this hour of the week, as a log ratio to the mean hour.

    It counts, in recent weeks, what a list could have led to: first views of the questions that existed at
    the horizon's start. Those fade within days, so even a whole week is quieter from a Friday night.
    """
    views = snapshot.evidence(VIEWED)
    times = views["first_at"].to_numpy()
    asked = snapshot.questions["created_at"].to_numpy()[views["target"].to_numpy()]
    # Weeks x hours, each week centred on this hour so that growth cancels out. Every horizon has ended.
    weeks_ago = math.ceil(horizon / WEEK + 0.5) + np.arange(USUAL_WEEKS)
    hours = np.arange(-WEEK / 2, WEEK / 2, HOUR)
    starts = snapshot.now - weeks_ago[:, None] * WEEK + hours
    recent = times > starts.min()
    starts = starts[starts[:, 0] >= times.min(where=np.isfinite(times), initial=np.inf)]  # whole weeks only
    # A view counts for the starts from `since` up to its own time.
    times, since = times[recent], np.clip(asked[recent], times[recent] - horizon, times[recent])
    begun, ended = (np.searchsorted(np.sort(each), starts, "right") for each in (since, times))
    counts = (begun - ended).sum(0) + PRIOR_VIEWS
    return float(np.log(counts[len(hours) // 2] / counts.mean()))


def _inputs(top: Top, liveliness: np.ndarray) -> np.ndarray:
    shape = top.scores.shape
    score = np.arcsinh(np.where(top.indexes >= 0, top.scores, 0))  # tames scores that are counts
    log_rank = np.broadcast_to(np.log(np.arange(1, shape[1] + 1)), shape)
    owner = np.broadcast_to(liveliness[:, None, :], (*shape, liveliness.shape[1]))
    return np.dstack([score, log_rank, owner])
