"""What is known of one doctor or one question: mostly how active it has been, at many time scales."""

from typing import NamedTuple, Self

import numpy as np

from ...data.fading import fade, fading_counts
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
from .features import Feature

Signals = dict[Feature, np.ndarray]
Named = dict[str, np.ndarray]

NEW = Feature("new", "new")
PLACE = " place"
OLDEST_DAYS = 10_000
PERIODS = 63
COUNT_FLOOR = 0.02
PRIOR_HALVES_AT, PAGE_HALVES_AT = 8, 4  # places down a sorted page
QUESTION_ORDERS = ("viewed 1", "viewed 16", "viewed 256", "viewed inf")
DOCTOR_ORDERS = ("answered 4", "answered 16", "answered 64", "answered inf", "viewed 4", "viewed 64")
HALF_LIVES = {
    VIEWED: (0.25, 1, 4, 16, 64, 256, np.inf),
    ANSWERED: (1, 4, 16, 64, 256, np.inf),
    COMMENTED: (1, 16, np.inf),
    SAVED: (16, np.inf),
    DISMISSED: (np.inf,),
}


class Tallies(NamedTuple):
    """All that the questions' signals take from events: their own activity, and each doctor's counts."""

    activity: Named
    authors: Named

    @classmethod
    def of(cls, snapshot: Snapshot) -> Self:
        authors = {
            relation.name: np.bincount(snapshot.evidence(relation)["source"], minlength=len(snapshot.doctors))
            for relation in (VIEWED, ASKED)
        }
        return cls(_activity(snapshot, "target", len(snapshot.questions)), authors)


def question_signals(snapshot: Snapshot, tallies: Tallies) -> Signals:
    size, created_at = len(snapshot.questions), snapshot.questions["created_at"].to_numpy()
    activity, age = tallies.activity, _log_days(days_ago(snapshot, created_at))
    authors, asked = ends(snapshot.edges[ASKED])
    facts = {
        "topics": np.log1p(np.bincount(snapshot.edges[ABOUT]["source"], minlength=size)),
        "citations": np.log1p(np.bincount(snapshot.edges[CITES]["source"], minlength=size)),
    }
    for name, counts in tallies.authors.items():
        facts[f"author {name}"] = np.log1p(np.bincount(asked, counts[authors], size))
    orders = {
        **_giving("trending", {name: activity[name] for name in QUESTION_ORDERS}),
        NEW: -age,
        **_giving("trending", {"last viewed": -activity["last viewed"]}),
    }
    places = _places(orders, rivals=created_at <= snapshot.now)
    return {**_giving("trending", activity), NEW: age, **_without_reason(facts), **places}


def doctor_signals(snapshot: Snapshot) -> Signals:
    size = len(snapshot.doctors)
    activity = _activity(snapshot, "source", size)
    facts = {
        **_log_counts(snapshot, ASKED, "source", size, (4, 64, np.inf)),
        "tenure": _log_days(days_ago(snapshot, snapshot.doctors["joined_at"].to_numpy())),
        "papers": np.log1p(np.bincount(snapshot.evidence(WROTE)["source"], minlength=size)),
        **_habits(snapshot),
    }
    orders = _giving("active", {name: activity[name] for name in DOCTOR_ORDERS})
    return _giving("active", activity) | _without_reason(facts) | _places(orders, rivals=np.ones(size, bool))


def prior(signals: Signals) -> np.ndarray:
    """From 1 down to 0, by a node's best place in any of the orders."""
    log_places = [values for feature, values in signals.items() if feature.name.endswith(PLACE)]
    best_place = np.expm1(np.min(log_places, axis=0))
    return (1 / (1 + best_place / PRIOR_HALVES_AT)).astype(np.float32)


def pages(signals: Signals, listable: np.ndarray) -> Named:
    """How attention would be shared out by each of the orders, and by none."""
    places = {f.name: np.expm1(values) for f, values in signals.items() if f.name.endswith(PLACE)}
    weights = {name: listable / (place + PAGE_HALVES_AT) for name, place in places.items()} | {
        "any": listable
    }
    return {name: (each / max(each.sum(), 1e-9)).astype(np.float32) for name, each in weights.items()}


def days_ago(snapshot: Snapshot, times: np.ndarray) -> np.ndarray:
    return np.clip((snapshot.now - times) / DAY, 0, OLDEST_DAYS).astype(np.float32)


def _activity(snapshot: Snapshot, end: str, size: int) -> Named:
    signals: Named = {}
    for relation, half_lives in HALF_LIVES.items():
        signals |= _log_counts(snapshot, relation, end, size, half_lives)
    for relation in (VIEWED, ANSWERED):
        edges, latest = snapshot.evidence(relation), np.full(size, -np.inf)
        np.maximum.at(latest, edges[end].to_numpy(), edges["first_at"].to_numpy())
        signals[f"last {relation.name}"] = _log_days(days_ago(snapshot, latest))
        signals |= _regularity(snapshot, relation, end, size)
    return signals


def _regularity(snapshot: Snapshot, relation: Relation, end: str, size: int) -> Named:
    """In how many of the last days, and of the last weeks, a node was active: a habit outlasts a burst."""
    edges, signals = snapshot.evidence(relation), {}
    nodes, age = edges[end].to_numpy(np.intp), days_ago(snapshot, edges["first_at"].to_numpy())
    for name, days in (("days", 1), ("weeks", 7)):
        periods = (age / days).astype(np.intp)
        active = np.zeros((size, PERIODS + 1), np.float32)
        active[nodes, periods.clip(max=PERIODS)] = 1
        for half_life in (4, 24):
            weights = fade(np.arange(PERIODS + 1, dtype=np.float32), half_life)
            signals[f"regular {relation.name} {name} {half_life}"] = np.log(active @ weights + 0.1)
    return signals


def _log_counts(
    snapshot: Snapshot, relation: Relation, end: str, size: int, half_lives: tuple[float, ...]
) -> Named:
    edges = snapshot.evidence(relation)
    ages = days_ago(snapshot, edges["first_at"].to_numpy())
    logs = np.log(fading_counts(edges[end].to_numpy(), ages, half_lives, size) + COUNT_FLOOR)
    return {f"{relation.name} {days}": row for days, row in zip(half_lives, logs, strict=True)}


def _habits(snapshot: Snapshot) -> Named:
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
    places = {}
    for feature, values in orders.items():
        ahead = np.searchsorted(np.sort(-values[rivals]), -values, side="right")
        places[Feature(feature.name + PLACE, feature.reason)] = np.log1p(ahead)
    return places


def _giving(reason: str, named: Named) -> Signals:
    return {Feature(f"{reason} {name}", reason): values for name, values in named.items()}


def _without_reason(named: Named) -> Signals:
    return {Feature(name): values for name, values in named.items()}


def _log_days(days: np.ndarray) -> np.ndarray:
    return np.log(days + 0.05)
