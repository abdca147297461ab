"""Lists on held-out windows as data for calibration, and how well the chances then agree with events."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import beta, gamma, norm
from scipy.stats import t as student

from ..algebra.rows import found
from ..data.relations import TASKS, Task
from ..data.snapshot import Snapshot
from ..models.base import Scorer
from ..ranking.calibration import Calibration, at_visit, expected_traffic, fit_curve, liveliness
from ..ranking.top import Top, top_doctors, top_questions
from ..splits import Split
from ..state.state import state_of
from .outcomes import LIST_SIZES, Outcome, judge, sample

IDLE_CASES = 1500
VISIT_CASES = 750  # of the doctors who acted, and as many of those who did not
FIRST_ODDS = 0.01  # of the first entry, on a site that has no events to tell by
# A task has three intervals, of all its entries and of either half, which hold together at 95%.
TAIL = 0.05 / 3 / 2
FEWEST_OWNERS = 10  # with an event, to learn how events bunch


@dataclass(frozen=True, eq=False)
class Shown:
    """A sample of all the lists of one kind in one window; each stands for `weights` lists.

    `owner_ids` says whose each list is, and `entry_ids` what it holds. Indexes differ between windows.
    """

    kind: str
    top: Top
    liveliness: np.ndarray
    hits: np.ndarray
    weights: np.ndarray
    owner_ids: np.ndarray
    entry_ids: np.ndarray
    traffic: float = 0
    acted: np.ndarray = field(default_factory=lambda: np.empty(0, int))  # the owners of the first lists


def shown(scorer: Scorer, split: Split, outcome: Outcome, idle_cases: int = IDLE_CASES) -> Shown:
    """An outcome holds only lists whose owner acted, so add a sample of those whose owner did not."""
    past, kind, k = split.past, outcome.task, LIST_SIZES[outcome.task]
    if kind == "view" or kind == "answer":
        node, owners, truth = "doctor", split.rules.served, split.truth[kind]
    else:
        node, owners = "question", past.questions["created_at"].to_numpy() > past.now
        truth = split.truth["answer"].T.tocsr()
    acted = np.diff(truth.indptr) > 0
    idle = sample(np.flatnonzero(owners & ~acted), idle_cases)
    if kind == "view" or kind == "answer":
        idle_top = top_questions(scorer, split.rules, kind, idle, k)
    else:
        idle_top = top_doctors(scorer, split.rules, idle, k)
    rows = np.concatenate([outcome.cases["index"], idle]).astype(int)
    top = Top.stack([outcome.top.first(k), idle_top], k)
    sizes = np.array([len(outcome.cases), len(idle)])
    weights = np.repeat([(owners & acted).sum(), (owners & ~acted).sum()] / np.maximum(sizes, 1), sizes)
    lively = liveliness(state_of(past), node, rows, split.seconds)
    # Experts are sought for questions from all over the window, so the hour of its start says nothing.
    traffic = expected_traffic(past, split.seconds) if node == "doctor" else 0
    own, listed = (past.doctors, past.questions) if node == "doctor" else (past.questions, past.doctors)
    ids = own.index.to_numpy()[rows], np.append(listed.index, "")[top.indexes]  # the last is for padding
    hits = found(truth[rows], top.indexes)
    return Shown(kind, top, lively, hits, weights, *ids, traffic, rows[: sizes[0]])


def shown_at_visit(scorer: Scorer, split: Split, task: Task) -> Shown:
    """The lists of a scorer for the visit. Their chances too are of the action within the horizon."""
    lists = shown(scorer, split, judge(scorer, split, task, VISIT_CASES), VISIT_CASES)
    return replace(lists, kind=at_visit(task))


def calibrate(samples: Sequence[Shown], stretch: float = 1) -> Calibration:
    curves = {}
    for kind in dict.fromkeys(each.kind for each in samples):
        windows = [each for each in samples if each.kind == kind and (each.top.indexes >= 0).any()]
        if windows:
            columns = zip(*((each.liveliness, each.hits, each.weights) for each in windows), strict=True)
            lively, hits, weights = map(np.concatenate, columns)
            top = Top.stack((each.top for each in windows), hits.shape[1])
            traffic = np.concatenate([np.full(len(each.hits), each.traffic) for each in windows])
            curves[kind] = fit_curve(top, lively, hits, weights, traffic, stretch)
    return Calibration(curves)


def by_rank_alone(snapshot: Snapshot, horizon: float) -> Calibration:
    """A guess: odds that fall as 1 / rank. With equal scores, a stored list would never seem out of date."""
    of_owner = [0] * liveliness(state_of(snapshot), "doctor", np.arange(1), horizon).shape[1]
    curve = {"weights": [0, -1, *of_owner], "bias": math.log(FIRST_ODDS), "low": 0, "high": 100}
    return Calibration(dict.fromkeys(TASKS, curve))


def predictions(calibration: Calibration, lists: Shown) -> pd.DataFrame:
    """A row for each listed pair: task, chance, hit, weight, owner and entry."""
    listed = lists.top.indexes >= 0
    columns = {
        "chance": calibration.chances(lists.kind, lists.top, lists.liveliness, lists.traffic),
        "hit": lists.hits,
        "weight": np.broadcast_to(lists.weights[:, None], listed.shape),
        "owner": np.broadcast_to(lists.owner_ids[:, None], listed.shape),
        "entry": lists.entry_ids,
    }
    return pd.DataFrame({"task": lists.kind, **{name: column[listed] for name, column in columns.items()}})


def reliability(predicted: pd.DataFrame) -> pd.DataFrame:
    """A row for each task and decile, from `predictions` on unseen windows.

    `predicted` and `observed` are rates, and `low` and `high` bound the latter's 95% interval (Clopper and
    Pearson's). `expected` and `events` are the same two as counts, out of `pairs`.

    The other columns are of several deciles together: all the task's (`overall_…`), and those of one `half`
    of its expected events (`half_…`). They are the fields of `Agreement`.
    """
    # Lists with an event come first, so unless ties are shuffled the lower decile gets their events.
    rows = predicted.sample(frac=1, random_state=0).sort_values(["task", "chance"], ignore_index=True)
    weights = rows.groupby("task")["weight"]
    share = (weights.cumsum() - rows["weight"] / 2) / weights.transform("sum")
    rows = rows.assign(
        decile=(share * 10).astype(int) + 1,
        predicted=rows["chance"] * rows["weight"],
        observed=rows["hit"] * rows["weight"],
        events=rows["hit"].astype(int),
    )
    rows["half"] = _halves(rows)
    halves = rows.groupby(["task", "decile"], as_index=False)["half"].first()
    overall, by_half = _agreements(rows, ["task"], "overall_"), _agreements(rows, ["task", "half"], "half_")
    return _deciles(rows).merge(overall).merge(halves).merge(by_half)


def _deciles(rows: pd.DataFrame) -> pd.DataFrame:
    table = rows.groupby(["task", "decile"])[["predicted", "observed", "events", "weight"]].sum()
    rates = table[["predicted", "observed"]].div(table["weight"], axis=0)
    # If only one in n of the lists with an event was sampled, the events come from one in n of the pairs.
    usual = rows["weight"].where(rows["hit"]).groupby(rows["task"]).transform("mean")
    usual = usual.groupby([rows["task"], rows["decile"]]).first().fillna(1)
    events = table["events"]
    pairs = table["weight"] / (table["observed"] / events).fillna(usual)
    return rates.assign(
        events=events,
        expected=rates["predicted"] * pairs,
        pairs=pairs.round().astype(int),
        low=np.nan_to_num(beta.ppf(0.025, events, pairs - events + 1), nan=0),
        high=np.nan_to_num(beta.ppf(0.975, events + 1, pairs - events), nan=1),
    ).reset_index()


def _halves(rows: pd.DataFrame) -> np.ndarray:
    """Errors at the two ends may cancel out. Equal expected events make the halves about equally sure."""
    expected = rows.groupby(["task", "decile"])["predicted"].transform("sum")
    of_task = rows.groupby("task")["predicted"]
    through = of_task.cumsum().groupby([rows["task"], rows["decile"]]).transform("max")
    return np.where(through - expected / 2 > of_task.transform("sum") / 2, "upper", "lower")


def _agreements(rows: pd.DataFrame, keys: list[str], prefix: str) -> pd.DataFrame:
    groups = rows.groupby(keys)
    table = pd.DataFrame([agreement(part) for _, part in groups], groups.size().index)
    return table.add_prefix(prefix).reset_index()


class Agreement(NamedTuple):
    """The `ratio` of the events that happened to those expected, with its interval."""

    ratio: float
    low: float
    high: float


def agreement(rows: pd.DataFrame) -> Agreement:
    """The exact Poisson interval, for as many independent events as these are worth."""
    observed, expected = rows["observed"].sum(), rows["predicted"].sum()
    if not expected:  # no earlier window had an event
        return Agreement(math.nan, 0, math.inf)
    if math.isinf(bunch := _dispersion(rows)):
        return Agreement(observed / expected, 0, math.inf)
    low = gamma.ppf(TAIL, observed / bunch) if observed else 0
    high = gamma.ppf(1 - TAIL, observed / bunch + 1)
    return Agreement(observed / expected, float(low * bunch / expected), float(high * bunch / expected))


def _dispersion(rows: pd.DataFrame) -> float:
    """The variance of the count of events over its mean: 1 if they are independent, and all were sampled.

    Events bunch in a doctor who has a busy week, and in a question that everyone opens. So the variance is
    clustered both ways, less the Poisson part that both count, as by Cameron, Gelbach and Miller.
    """
    events = rows[rows["hit"]]
    poisson = (events["weight"] ** 2).sum()
    if events["owner"].nunique() < FEWEST_OWNERS:  # so suppose the worst: an owner acts on all, or on none
        weight = poisson / events["weight"].sum() if len(events) else rows["weight"].mean()
        return float(weight * rows["owner"].value_counts().max())
    by_owner, by_entry = _clustered_variance(rows, "owner"), _clustered_variance(rows, "entry")
    return float(max(by_owner + by_entry - poisson, by_owner, by_entry, poisson) / events["weight"].sum())


def _clustered_variance(rows: pd.DataFrame, by: str) -> float:
    """Widened where a few clusters make most of it: for their leverage, and by Satterthwaite's t."""
    observed, expected = rows.groupby(by, sort=False)[["observed", "predicted"]].sum().to_numpy().T
    shares = expected / expected.sum()
    if shares.max() > 0.5:  # nothing shows how much that one could vary
        return math.inf
    squares = (observed - shares * observed.sum()) ** 2 / (1 - shares)
    if not squares.any():
        return 0
    freedom = min(3 * squares.sum() ** 2 / (squares @ squares), len(squares) - 1)
    return float(squares.sum() * (student.ppf(TAIL, freedom) / norm.ppf(TAIL)) ** 2)
