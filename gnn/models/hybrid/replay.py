"""Lists for the visit: the events after a cut, streamed one by one through the fast state."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import scipy.sparse as sp
import torch
from torch import Tensor

from ...algebra.rows import chunks
from ...data.relations import HOUR, TASKS, Relation
from ...data.rules import DONE
from ...features.fast_state import KINDS, Events
from .candidates import Candidates
from .examples import Examples
from .subgraphs import Subgraphs
from .visits import SIZES, Arrival, VisitSide


def _flags(*relations: Relation) -> np.ndarray:
    return np.array([kind in relations for kind in KINDS])


# How often lists are written, in seconds, and for what share of events. A live list is never old.
PERIODS = {1: 0.15, HOUR / 4: 0.15, HOUR: 0.7}
# Tasks x kinds of event.
RULES_OUT = np.stack([_flags(*DONE[task]) for task in TASKS])
COUNTS_FOR = np.stack([_flags(relation) for relation in TASKS.values()])


class Replay:
    """Moves the side's fast state on through `events`, which follow its cut. It cannot go back."""

    def __init__(self, side: VisitSide, events: Events) -> None:
        self._side, self._events, self._taken = side, events, 0

    def examples(self, until: float, quota: int, random: np.random.Generator) -> list[Examples]:
        """A list for each event up to `until`, or for `quota` of them, newest first."""
        doctors, moments = self._visits(until, quota, random)
        parts = chunks(np.arange(len(doctors)), len(self._side.prior))
        examples = [self._examples(doctors[rows], moments[rows]) for rows in parts]
        return [part.take(torch.arange(len(part.anchors)).flip(0)) for part in reversed(examples)]

    def _visits(self, until: float, quota: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """An event's list is the last one written before it. Events that would share one give just one."""
        side, events = self._side, self._events.only(*TASKS.values())
        periods = random.choice([*PERIODS], len(events.times), p=[*PERIODS.values()])
        moments = events.times - 1 - (events.times - 1 - random.integers(HOUR)) % periods
        usable = (events.times <= until) & (moments >= side.evidence.snapshot.now)
        usable &= side.exporter.created_at[events.questions] <= moments
        visits = pd.DataFrame({"doctor": events.doctors, "moment": moments, "time": events.times})[usable]
        visits = visits.drop_duplicates(["doctor", "time"]).drop_duplicates(["doctor", "moment"])
        visits = visits.iloc[random.permutation(len(visits))[:quota]].sort_values("moment", kind="stable")
        return visits["doctor"].to_numpy(np.int64, copy=True), visits["moment"].to_numpy()

    def _examples(self, doctors: np.ndarray, moments: np.ndarray) -> Examples:
        side = self._side
        blocks = side.blocks(doctors)
        arrivals, subgraphs, labels = zip(*self._lists(doctors, moments, side.personal(doctors, blocks)), strict=True)
        candidates = Candidates(*map(torch.cat, zip(*(each.candidates for each in arrivals), strict=True)))
        arrival = Arrival(candidates, torch.cat([each.features for each in arrivals]))
        features = side.described(doctors, blocks, arrival).pairs
        offsets = torch.where(candidates.open, 0, -torch.inf)
        events, *edges = Subgraphs.join(list(subgraphs))
        # A site with few questions has short lists, and its cuts must be alike.
        others, features, offsets, hits, sources, edges = (
            _padded(part, value)
            for part, value in zip(
                (candidates.others, features, offsets, torch.cat(labels), *edges),
                (0, 0, -torch.inf, False, -1, 0),
                strict=True,
            )
        )
        return Examples.of(torch.from_numpy(doctors), others, features, offsets, hits, events, sources, edges)

    def _lists(
        self, doctors: np.ndarray, moments: np.ndarray, personal: Tensor
    ) -> Iterator[tuple[Arrival, Subgraphs, Tensor]]:
        side = self._side
        done_at_cut = np.stack([pairs[doctors].toarray() for pairs in (side.seen, side.done)])
        owned = sp.csr_array(doctors[:, None] == self._events.doctors)  # lists x their doctors' events
        for rows in np.split(np.arange(len(doctors)), np.flatnonzero(np.diff(moments)) + 1):
            moment, bounds = moments[rows[0]], owned.indptr[rows[0] : rows[-1] + 2]
            self._advance(moment)
            own, now = self._events.take(owned.indices[bounds[0] : bounds[-1]]), side.newest(moment)
            own = own._replace(doctors=np.repeat(np.arange(len(rows)), np.diff(bounds)))
            done = done_at_cut[:, rows] | (side.exporter.created_at > now)
            wanted = np.zeros_like(done)
            _mark(done, own, RULES_OUT, own.times <= moment)
            arrival = side.arrive(doctors[rows], personal[rows], *torch.from_numpy(~done), now)
            others, _, eligible = arrival.candidates
            _mark(wanted, own, COUNTS_FOR, (own.times > moment) & (own.times <= moment + HOUR))
            hits = torch.from_numpy(np.take_along_axis(wanted, others.numpy()[None], 2)).permute(1, 2, 0)
            yield arrival, side.exporter.around("doctor", doctors[rows], others.numpy(), now), hits & eligible

    def _advance(self, moment: float) -> None:
        known = int(np.searchsorted(self._events.times, moment, "right"))
        if known > self._taken:
            self._side.exporter.state.add(self._events.take(slice(self._taken, known)))
            self._taken = known


def _mark(marks: np.ndarray, events: Events, kinds: np.ndarray, chosen: np.ndarray) -> None:
    """In tasks x lists x questions, set where a chosen event is of one of the task's kinds."""
    tasks, rows = np.nonzero(kinds[:, events.kinds] & chosen)
    marks[tasks, events.doctors[rows], events.questions[rows]] = True


def _padded(part: Tensor, value: float) -> Tensor:
    missing = sum(SIZES.values()) - part.shape[1]
    return torch.cat([part, part.new_full((len(part), missing, *part.shape[2:]), value)], 1)
