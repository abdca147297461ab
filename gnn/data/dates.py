"""Questions that are dated in the future, by a typo, and would otherwise count as new until that day."""

import logging
import time
from dataclasses import replace

import numpy as np

from .relations import ACTIVITY, ASKED, CITES, DAY
from .snapshot import Snapshot

CLOCK_SKEW = DAY  # enough for a clock that is set to the wrong time zone
NAMED = 5  # ids in the warning

log = logging.getLogger(__name__)


def with_plausible_dates(snapshot: Snapshot) -> Snapshot:
    """Date each such question by its first activity; without any, its date is unknown."""
    latest = time.time() + CLOCK_SKEW
    created_at = snapshot.questions["created_at"].to_numpy()
    misdated = created_at > latest
    if not misdated.any():
        return snapshot
    _warn(snapshot.questions.index[misdated].tolist())
    first_activity = _first_activity(snapshot)
    created_at = np.where(misdated, np.where(first_activity <= latest, first_activity, -np.inf), created_at)
    edges = dict(snapshot.edges)
    for relation, end in ((ASKED, "target"), (CITES, "source")):  # these take their date from the question
        questions, first_at = edges[relation][end].to_numpy(), edges[relation]["first_at"].to_numpy()
        is_copied = misdated[questions] & (first_at > latest)
        edges[relation] = edges[relation].assign(
            first_at=np.where(is_copied, created_at[questions], first_at)
        )
    nodes = {**snapshot.nodes, "question": snapshot.questions.assign(created_at=created_at)}
    return replace(snapshot, nodes=nodes, edges=edges)


def _first_activity(snapshot: Snapshot) -> np.ndarray:
    first = np.full(len(snapshot.questions), np.inf)
    for edges in (snapshot.edges[relation] for relation in ACTIVITY):
        np.minimum.at(first, edges["target"].to_numpy(), edges["first_at"].to_numpy())
    return first


def _warn(ids: list[str]) -> None:
    more = f" and {len(ids) - NAMED:,} more" if len(ids) > NAMED else ""
    log.warning(
        "Questions dated in the future count from their first activity: %s%s; "
        "mend `created_at` in mednet.questions.",
        ", ".join(map(repr, ids[:NAMED])),
        more,
    )
