"""What is known of one doctor or one question: mostly how active it has been, at many time scales."""

import numpy as np

from ...data.relations import (
    ABOUT,
    ANSWERED,
    ASKED,
    CITES,
    COMMENTED,
    DAY,
    DISMISSED,
    SAVED,
    VIEWED,
    WROTE,
    Relation,
)
from ...data.snapshot import Snapshot, ends

Signals = dict[str, np.ndarray]

OLDEST_DAYS = 10_000
PERIODS = 63
QUESTION_ORDERS = ("viewed 1", "viewed 16", "viewed 256", "viewed inf")
DOCTOR_ORDERS = ("answered 4", "answered 16", "answered 64", "answered inf", "viewed 4", "viewed 64")
HALF_LIVES = {
    VIEWED: (0.25, 1, 4, 16, 64, 256, np.inf),
    ANSWERED: (1, 4, 16, 64, 256, np.inf),
    COMMENTED: (1, 16, np.inf),
    SAVED: (16, np.inf),
    DISMISSED: (np.inf,),
}


def question_signals(snapshot: Snapshot) -> Signals:
    """Names start with the reason that they would give."""
    questions = snapshot.questions
    size = len(questions)
    authors, asked = ends(snapshot.edges[ASKED])
    signals = {f"trending {name}": value for name, value in _activity(snapshot, "target", size).items()}
    signals["new"] = _log_days(days_ago(snapshot, questions["created_at"].to_numpy()))
    signals["topics"] = np.log1p(np.bincount(snapshot.edges[ABOUT]["source"], minlength=size))
    signals["citations"] = np.log1p(np.bincount(snapshot.edges[CITES]["source"], minlength=size))
    for relation in (VIEWED, ASKED):
        counts = np.bincount(snapshot.evidence(relation)["source"], minlength=len(snapshot.doctors))
        signals[f"author {relation.name}"] = np.log1p(np.bincount(asked, counts[authors], size))
    existing = questions["created_at"].to_numpy() <= snapshot.now
    orders = {f"trending {name}": signals[f"trending {name}"] for name in QUESTION_ORDERS}
    orders |= {name: -signals[name] for name in ("new", "trending last viewed")}
    return signals | _places(orders, existing)


def doctor_signals(snapshot: Snapshot) -> Signals:
    size = len(snapshot.doctors)
    signals = {f"active {name}": value for name, value in _activity(snapshot, "source", size).items()}
    signals |= _decayed(snapshot, ASKED, "source", size, (4, 64, np.inf))
    signals["tenure"] = _log_days(days_ago(snapshot, snapshot.doctors["joined_at"].to_numpy()))
    signals["papers"] = np.log1p(np.bincount(snapshot.evidence(WROTE)["source"], minlength=size))
    orders = {f"active {name}": signals[f"active {name}"] for name in DOCTOR_ORDERS}
    return signals | _habits(snapshot) | _places(orders, np.ones(size, bool))


def prior(signals: Signals) -> np.ndarray:
    """From 1 down to 0, by a node's best place in any of the orders."""
    places = np.expm1(np.min([value for name, value in signals.items() if name.endswith("place")], axis=0))
    return (1 / (1 + places / 8)).astype(np.float32)


def days_ago(snapshot: Snapshot, times: np.ndarray) -> np.ndarray:
    return np.clip((snapshot.now - times) / DAY, 0, OLDEST_DAYS).astype(np.float32)


def _activity(snapshot: Snapshot, end: str, size: int) -> Signals:
    signals: Signals = {}
    for relation, half_lives in HALF_LIVES.items():
        signals |= _decayed(snapshot, relation, end, size, half_lives)
    for relation in (VIEWED, ANSWERED):
        edges, latest = snapshot.evidence(relation), np.full(size, -np.inf)
        np.maximum.at(latest, edges[end].to_numpy(), edges["first_at"].to_numpy())
        signals[f"last {relation.name}"] = _log_days(days_ago(snapshot, latest))
        signals |= _regularity(snapshot, relation, end, size)
    return signals


def _regularity(snapshot: Snapshot, relation: Relation, end: str, size: int) -> Signals:
    """In how many of the last days, and of the last weeks, a node was active: a habit outlasts a burst."""
    edges, signals = snapshot.evidence(relation), {}
    nodes, age = edges[end].to_numpy(np.intp), days_ago(snapshot, edges["first_at"].to_numpy())
    for name, days in (("days", 1), ("weeks", 7)):
        periods = (age / days).astype(np.intp)
        active = np.zeros((size, PERIODS + 1), np.float32)
        active[nodes, periods.clip(max=PERIODS)] = 1
        for half_life in (4, 24):
            weights = np.exp2(-np.arange(PERIODS + 1, dtype=np.float32) / half_life)
            signals[f"regular {relation.name} {name} {half_life}"] = np.log(active @ weights + 0.1)
    return signals


def _decayed(
    snapshot: Snapshot, relation: Relation, end: str, size: int, half_lives: tuple[float, ...]
) -> Signals:
    edges = snapshot.evidence(relation)
    nodes, age = edges[end].to_numpy(np.intp), days_ago(snapshot, edges["first_at"].to_numpy())
    weights = ((days, np.exp2(-np.minimum(age / np.float32(days), 60))) for days in half_lives)
    return {f"{relation.name} {days}": np.log(np.bincount(nodes, w, size) + 0.02) for days, w in weights}


def _habits(snapshot: Snapshot) -> Signals:
    """Whether a doctor goes for old questions or fresh ones, and for popular or obscure ones."""
    views, size = snapshot.evidence(VIEWED), len(snapshot.doctors)
    doctors, questions = ends(views)
    created = days_ago(snapshot, snapshot.questions["created_at"].to_numpy())
    traits = {
        "habit age": _log_days(np.abs(created[questions] - days_ago(snapshot, views["first_at"].to_numpy()))),
        "habit fame": np.log1p(np.bincount(questions))[questions],
    }
    counts = np.bincount(doctors, minlength=size)
    return {
        name: np.bincount(doctors, value - value.sum() / max(len(value), 1), size) / (counts + 1)
        for name, value in traits.items()
    }


def _places(orders: Signals, rivals: np.ndarray) -> Signals:
    """The log of how many rivals are level or ahead, as on a page sorted that way. Ties go last."""
    return {
        f"{name} place": np.log1p(np.searchsorted(np.sort(-values[rivals]), -values, side="right"))
        for name, values in orders.items()
    }


def _log_days(days: np.ndarray) -> np.ndarray:
    return np.log(days + 0.05)
