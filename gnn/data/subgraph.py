"""The part of a snapshot that concerns some specialties, some topics or a stretch of time."""

import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches

import numpy as np
import pandas as pd

from ..errors import GnnError
from .relations import ABOUT, ACTIVITY, ASKED, Relation
from .snapshot import Snapshot, ends


def subgraph(
    snapshot: Snapshot,
    specialties: Sequence[str] = (),
    topics: Sequence[str] = (),
    since: float | None = None,
    until: float | None = None,
) -> Snapshot:
    """What meets all the conditions, with the doctors, questions, publications and topics joined to it."""
    chosen_doctors = _of_specialties(snapshot, specialties) if specialties else None
    if topics:
        snapshot = snapshot.select(question=_about(snapshot, topics))
    if chosen_doctors is not None:
        snapshot = snapshot.select(doctor=chosen_doctors)
        snapshot = snapshot.select(question=_touched(snapshot, "target", (*ACTIVITY, ASKED)))
    if until is not None:
        snapshot = snapshot.until(until) if until < snapshot.now else snapshot
    if since is not None:
        snapshot = _since(snapshot, since)
    if chosen_doctors is None and (topics or since is not None):
        snapshot = snapshot.select(doctor=_touched(snapshot, "source", (*ACTIVITY, ASKED)))
    if specialties or topics or since is not None:
        snapshot = snapshot.select(publication=snapshot.linked("publication"), topic=snapshot.linked("topic"))
    return snapshot


def _of_specialties(snapshot: Snapshot, specialties: Sequence[str]) -> np.ndarray:
    names = pd.Series([*snapshot.doctors["specialty"], *snapshot.doctors["subspecialty"]])
    by_specialty, by_subspecialty = _named("specialty", names, specialties).reshape(2, -1)
    return by_specialty | by_subspecialty


def _about(snapshot: Snapshot, topics: Sequence[str]) -> np.ndarray:
    is_chosen = _named("topic", snapshot.nodes["topic"].index.to_series(), topics)
    questions, their_topics = ends(snapshot.edges[ABOUT])
    return np.isin(np.arange(len(snapshot.questions)), questions[is_chosen[their_topics]])


def _named(noun: str, names: pd.Series, wanted: Sequence[str]) -> np.ndarray:
    """Which names are wanted, in any case, and however their accents are encoded."""
    known = {_folded(name): name for name in names.unique() if name}
    for name in wanted:
        if _folded(name) not in known:
            nearest = [repr(known[near]) for near in get_close_matches(_folded(name), known, cutoff=0)]
            remedy = f"the nearest are {', '.join(nearest)}" if nearest else "it has none, so leave that out"
            raise GnnError(f"the graph has no {noun} {name!r}; {remedy}")
    return names.map(_folded).isin(list(map(_folded, wanted))).to_numpy()


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _since(snapshot: Snapshot, moment: float) -> Snapshot:
    """The activity that began since, and the questions that it touched or that were asked since."""
    recent = {
        relation: edges[edges["first_at"] >= moment].reset_index(drop=True) if relation in ACTIVITY else edges
        for relation, edges in snapshot.edges.items()
    }
    snapshot = replace(snapshot, edges=recent)
    is_new = snapshot.questions["created_at"].to_numpy() >= moment
    return snapshot.select(question=is_new | _touched(snapshot, "target", ACTIVITY))


def _touched(snapshot: Snapshot, end: str, relations: Sequence[Relation]) -> np.ndarray:
    found = np.zeros(len(snapshot.doctors if end == "source" else snapshot.questions), dtype=bool)
    for relation in relations:
        found[snapshot.edges[relation][end].to_numpy()] = True
    return found
