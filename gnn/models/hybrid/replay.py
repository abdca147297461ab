"""Lists for the visit: the events after a cut, streamed one by one through the fast state."""

from collections.abc import Iterable, Iterator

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
from .examples import Examples, Sample, thin_out
from .subgraphs import Subgraphs
from .visits import Arrival, VisitSide


def _flags(*relations: Relation) -> np.ndarray:
    return np.array([kind in relations for kind in KINDS])


KEPT_CANDIDATES = 48
# How often lists are written, in seconds, and for what share of events. A live list is never old.
PERIODS = {1: 0.15, HOUR / 4: 0.15, HOUR: 0.7}
# Tasks x kinds of event.
RULES_OUT = np.stack([_flags(*DONE[task]) for task in TASKS])
COUNTS_FOR = np.stack([_flags(relation) for relation in TASKS.values()])


class Replay:
    """Moves the side's fast state on through `events`, which follow its cut. It cannot go back."""

    def __init__(self, side: VisitSide, events: Events, random: np.random.Generator) -> None:
        self._side, self._events, self._random, self._taken = side, events, random, 0

    def examples(self, until: float, quota: int) -> list[Examples]:
        """A list for each event up to `until`, or for `quota` of them, newest first."""
        doctors, moments = self._visits(until, quota)
        parts = chunks(np.arange(len(doctors)), len(self._side.prior))
        examples = [self._examples(doctors[rows], moments[rows]) for rows in parts]
        return [part.take(torch.arange(len(part.anchors)).flip(0)) for part in reversed(examples)]

    def _visits(self, until: float, quota: int) -> tuple[np.ndarray, np.ndarray]:
        """An event's list is the last one written before it. Events that would share one give just one."""
        side, events, random = self._side, self._events.only(*TASKS.values()), self._random
        periods = random.choice([*PERIODS], len(events.times), p=[*PERIODS.values()])
        moments = events.times - 1 - (events.times - 1 - random.integers(int(HOUR))) % periods
        usable = (events.times <= until) & (moments >= side.evidence.snapshot.now)
        usable &= side.exporter.created_at[events.questions] <= moments
        visits = pd.DataFrame({"doctor": events.doctors, "moment": moments, "time": events.times})[usable]
        visits = visits.drop_duplicates(["doctor", "time"]).drop_duplicates(["doctor", "moment"])
        visits = visits.iloc[random.permutation(len(visits))[:quota]].sort_values("moment", kind="stable")
        return visits["doctor"].to_numpy(np.int64, copy=True), visits["moment"].to_numpy()

    def _examples(self, doctors: np.ndarray, moments: np.ndarray) -> Examples:
        """The slow evidence does not move, so it is read for all these moments at once."""
        side = self._side
        blocks, (free, unseen) = side.blocks(doctors), side.free(doctors)
        personal = side.mixture.scores(side.weights, blocks, unseen).cpu()
        lists = self._lists(doctors, moments, personal, torch.stack([~unseen, ~free]).cpu().numpy())
        candidates, fast, samples, subgraphs = zip(*lists, strict=True)
        arrival = Arrival(Candidates(*_joined(candidates)), torch.cat(fast))
        shortlist, sample = side.described(doctors, blocks, arrival), Sample(*_joined(samples))
        features = side.inputs(doctors, shortlist, sample.slots.to(side.prior.device))
        return Examples.of(doctors, sample, features, Subgraphs(*_joined(subgraphs)))

    def _lists(
        self, doctors: np.ndarray, moments: np.ndarray, personal: Tensor, done_at_cut: np.ndarray
    ) -> Iterator[tuple[Candidates, Tensor, Sample, Subgraphs]]:
        """Moment by moment. `done_at_cut` is tasks x lists x questions."""
        side = self._side
        owned = sp.csr_array(doctors[:, None] == self._events.doctors)  # lists x their doctors' events
        for rows in np.split(np.arange(len(doctors)), np.flatnonzero(np.diff(moments)) + 1):
            moment, bounds = float(moments[rows[0]]), owned.indptr[rows[0] : rows[-1] + 2]
            self._advance(moment)
            own, now = self._events.take(owned.indices[bounds[0] : bounds[-1]]), side.newest(moment)
            own = own._replace(doctors=np.repeat(np.arange(len(rows)), np.diff(bounds)))
            done = done_at_cut[:, rows] | (side.exporter.created_at > now)
            wanted = np.zeros_like(done)
            _mark(done, own, RULES_OUT, own.times <= moment)
            unseen, free = torch.from_numpy(~done)
            arrival = side.arrive(doctors[rows], personal[rows], unseen, free, now)
            _mark(wanted, own, COUNTS_FOR, (own.times > moment) & (own.times <= moment + HOUR))
            hits = np.take_along_axis(wanted, arrival.candidates.others.numpy()[None], 2).transpose(1, 2, 0)
            sample = thin_out(arrival.candidates, torch.from_numpy(hits), KEPT_CANDIDATES, self._random)
            yield (
                arrival.candidates,
                arrival.features,
                sample,
                side.subgraphs(doctors[rows], sample.others, now),
            )

    def _advance(self, moment: float) -> None:
        known = int(np.searchsorted(self._events.times, moment, "right"))
        if known > self._taken:
            self._side.exporter.state.add(self._events.take(slice(self._taken, known)))
            self._taken = known


def _mark(marks: np.ndarray, events: Events, kinds: np.ndarray, chosen: np.ndarray) -> None:
    """In tasks x lists x questions, set where a chosen event is of one of the task's kinds."""
    tasks, rows = np.nonzero(kinds[:, events.kinds] & chosen)
    marks[tasks, events.doctors[rows], events.questions[rows]] = True


def _joined(parts: Iterable[tuple[Tensor, ...]]) -> Iterator[Tensor]:
    return map(torch.cat, zip(*parts, strict=True))
