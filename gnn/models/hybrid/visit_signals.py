"""What the fast state says of a doctor and their candidates. A saved model holds the names."""

import numpy as np

from ...data.relations import COMMENTED, DAY, HOUR, SAVED, VIEWED
from ...features.fast_state import KINDS, FadingCounts, FastState
from . import features
from .features import Feature
from .signals import COUNT_FLOOR, Signals
from .subgraphs import SubgraphExporter

MINUTE = 60
LONG_AGO = 100 * DAY  # or never
LAST_READERS = 8
FRESH = {"hour": HOUR, "day": DAY, "week": 7 * DAY}
CONTACT = {features.SEEN_VIEWED: VIEWED, features.SEEN_COMMENTED: COMMENTED, features.SEEN_SAVED: SAVED}


def visit_signals(
    site: SubgraphExporter,
    doctors: np.ndarray,
    questions: np.ndarray,
    pages: dict[str, np.ndarray],
    now: float,
) -> Signals:
    """Each broadcasts to the shape of `questions`, which has a row of candidates for each doctor."""
    events, filled = site.state.last_events.newest_first(doctors)
    places = {
        Feature(f"place {name}", "new" if name == "new" else "trending"): np.log1p(page[questions])
        for name, page in pages.items()
    }
    return {
        **_of_site(site, now),
        **places,
        **_of_questions(site, questions, now),
        **_of_audience(site.state, questions, site.askers[questions], now),
        **_of_doctors(site, doctors[:, None], events, filled, now),
        **_of_pairs(site, questions, events, filled, now),
    }


def _of_site(site: SubgraphExporter, now: float) -> Signals:
    """On a busy site, a question that is posted next will soon take the readers."""
    newest = site.created_at.max(where=site.created_at <= now, initial=0)
    views = _log_counts("site views", site.state.all_views, np.zeros((1, 1), int), now)
    return views | {Feature("site's last question"): _log_minutes(now - newest)}


def _of_questions(site: SubgraphExporter, questions: np.ndarray, now: float) -> Signals:
    views, answers = site.state.views["question"], site.state.answers["question"]
    created_at, viewed_at = site.created_at[questions], views.latest[questions]
    return {
        **_log_counts("question views", views, questions, now, "trending"),
        **_log_counts("question answers", answers, questions, now, "trending"),
        Feature("age", "new"): _log_minutes(now - created_at, most=np.inf),
        Feature("last active", "trending"): _log_minutes(
            now - np.maximum(viewed_at, created_at), most=np.inf
        ),
        Feature("last viewed", "trending"): _log_minutes(now - viewed_at),
        Feature("last answered", "trending"): _log_minutes(now - answers.latest[questions]),
    }


def _of_audience(state: FastState, questions: np.ndarray, askers: np.ndarray, now: float) -> Signals:
    """Regulars read whatever is new. A question that draws rare visitors is being passed around."""
    readers, filled = state.readers.newest_first(questions, LAST_READERS)
    activity = np.log1p(state.last_events.counts[readers["doctor"]]) * filled
    asker_viewed_at = state.views["doctor"].latest[askers] * (askers >= 0)
    return {
        Feature("readers' events", "trending"): activity.sum(-1) / filled.sum(-1).clip(min=1),
        Feature("last reader's events", "trending"): activity[..., 0],
        Feature("asker's events"): np.log1p(state.last_events.counts[askers]) * (askers >= 0),
        Feature("asker's last view"): _log_minutes(now - asker_viewed_at),
    }


def _of_doctors(
    site: SubgraphExporter, doctors: np.ndarray, events: np.ndarray, filled: np.ndarray, now: float
) -> Signals:
    """With their habits: whether they go for old questions or fresh ones, and for popular or obscure ones."""
    ages, count = events["time"] - site.created_at[events["question"]], filled.sum(1, keepdims=True)
    traits = {"age": _log_minutes(ages), "fame": np.log1p(site.state.readers.counts[events["question"]])}
    signals = {
        **_log_counts("doctor views", site.state.views["doctor"], doctors, now),
        **_log_counts("doctor answers", site.state.answers["doctor"], doctors, now),
        Feature("idle"): _log_minutes(now - events["time"][:, :1], most=np.inf),
        Feature("events"): np.log1p(count),
    }
    for name, values in traits.items():
        signals[Feature(f"habit {name}")] = (values * filled).sum(1, keepdims=True) / count.clip(min=1)
        signals[Feature(f"last {name}")] = (values * filled)[:, :1]
    for name, limit in FRESH.items():
        fresh = ((ages < limit) & filled).sum(1, keepdims=True)
        signals[Feature(f"habit {name}")] = (2 * fresh + 1) / (count + 1)
    return signals


def _of_pairs(
    site: SubgraphExporter, questions: np.ndarray, events: np.ndarray, filled: np.ndarray, now: float
) -> Signals:
    """What a doctor has had the chance to see, and what they have just read and so may answer."""
    created_at, times = site.created_at[questions], events["time"]
    active_at = np.maximum(site.state.views["question"].latest[questions], created_at)
    same = (questions[..., None] == events["question"][:, None]).astype(np.float32)
    recency = filled / np.sqrt(1 + (now - times).clip(min=0) / HOUR)
    by_act = np.stack([recency * (events["kind"] == KINDS.index(act)) for act in CONTACT.values()], -1)
    return {
        Feature("new since last event", "new"): created_at > times[:, :1],
        Feature("active since last event", "trending"): active_at > times[:, :1],
        Feature("events since asked", "new"): np.log1p((times[:, None] > created_at[..., None]).sum(-1)),
        **dict(zip(CONTACT, np.moveaxis(same @ by_act.astype(np.float32), -1, 0), strict=True)),
    }


def _log_counts(
    name: str, counts: FadingCounts, nodes: np.ndarray, now: float, reason: str | None = None
) -> Signals:
    logs = np.log(counts.at(now, nodes) + COUNT_FLOOR)
    return {
        Feature(f"{name} {h / HOUR:.3g} h", reason): x for h, x in zip(counts.half_lives, logs, strict=True)
    }


def _log_minutes(seconds: np.ndarray, most: float = LONG_AGO) -> np.ndarray:
    return np.log1p(np.clip(seconds, 0, most) / MINUTE)
