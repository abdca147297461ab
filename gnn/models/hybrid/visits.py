"""A doctor's candidates and their features at the moment of a visit, read from the fast state."""

import time
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...data.relations import COMMENTED, DAY, HOUR, SAVED, VIEWED
from ...features.fast_state import HALF_LIVES, KINDS
from . import features
from .candidates import Candidates, choose
from .evidence import Shortlist, Side
from .features import Feature
from .signals import COUNT_FLOOR

SIZES = {"seen": 8, "pages": 56, "personal": 32}
PAGE_LENGTH = 160
TRENDS = {"hour": HOUR, "day": DAY, "month": 32 * DAY}
PAGE_WEIGHTS = {"new": 1, "active": 1, "hour": 0.5, "day": 0.5, "month": 0.3}
CONTACT = {features.SEEN_VIEWED: VIEWED, features.SEEN_COMMENTED: COMMENTED, features.SEEN_SAVED: SAVED}
MINUTE = 60

Named = dict[Feature, np.ndarray]


class Arrival(NamedTuple):
    """Some doctors' candidates at one moment, with all that the fast state says of them."""

    candidates: Candidates
    features: Tensor


@dataclass(frozen=True, eq=False)
class VisitSide(Side):
    """Slow evidence about the pair is read as for the horizon. All else comes from the fast state."""

    @cached_property
    def columns(self) -> list[Feature]:
        nobody = np.zeros(0, int)
        fast = self._features(nobody, nobody[:, None], self._pages(self.now), self.now)
        return [*self.pair_columns, *self.pair_columns, *fast]

    @cached_property
    def now(self) -> float:
        return self.newest(time.time())

    def newest(self, clock: float) -> float:
        """The time of the last event or question."""
        created_at = self.exporter.created_at
        return max(self.exporter.state.now, created_at.max(where=created_at <= clock, initial=0))

    @torch.no_grad()
    def shortlist(self, anchors: np.ndarray) -> Shortlist:
        blocks = self.blocks(anchors)
        seen, done = (torch.from_numpy(pairs[anchors].toarray()) for pairs in (self.seen, self.done))
        arrival = self.arrive(anchors, self.personal(anchors, blocks), ~seen, ~done, self.now)
        return self.described(anchors, blocks, arrival)

    def personal(self, doctors: np.ndarray, blocks: dict[Feature, Tensor]) -> Tensor:
        """Doctors x questions, on the host: what the slow evidence would put forward."""
        return self.blend(doctors, blocks).cpu()

    def arrive(self, doctors: np.ndarray, personal: Tensor, unseen: Tensor, free: Tensor, now: float) -> Arrival:
        """`unseen` and `free` are doctors x questions: which each may still view, and still answer."""
        pages, free = self._pages(now), free & self._listable
        on_top = np.max([PAGE_WEIGHTS[name] / (1 + places) for name, places in pages.items()], 0)
        on_top[np.min(list(pages.values()), 0) == PAGE_LENGTH] = 0
        sources = {
            "seen": self._just_seen(doctors),
            "pages": torch.from_numpy(on_top).float(),
            "personal": personal,
        }
        candidates = choose({name: (sources[name], size) for name, size in SIZES.items()}, free, unseen)
        shape = candidates.others.shape
        named = self._features(doctors, candidates.others.numpy(), pages, now)
        stacked = np.empty((len(named), *shape), np.float32)
        for column, values in zip(stacked, named.values(), strict=True):
            column[:] = values
        return Arrival(candidates, torch.from_numpy(stacked).permute(1, 2, 0))

    def described(self, doctors: np.ndarray, blocks: dict[Feature, Tensor], arrival: Arrival) -> Shortlist:
        device = self.prior.device
        shortlist = self.describe(doctors, blocks, Candidates(*(x.to(device) for x in arrival.candidates)))
        return shortlist._replace(pairs=torch.cat([shortlist.pairs, arrival.features.to(device)], -1))

    @cached_property
    def _listable(self) -> Tensor:
        return self.prior.cpu() > 0

    def _pages(self, now: float) -> dict[str, np.ndarray]:
        """Each question's place on the pages that a site would sort, up to `PAGE_LENGTH`."""
        views, created_at = self.exporter.state.views["question"], self.exporter.created_at
        orders = {"new": created_at, "active": np.maximum(views.latest, created_at)}
        for name, half_life in TRENDS.items():  # being asked stands in for a first view
            orders[name] = np.maximum(views.logs[HALF_LIVES.index(half_life)], created_at / half_life)
        shown = np.flatnonzero(self._listable.numpy() & (created_at <= now))
        best = torch.from_numpy(np.stack(list(orders.values()))[:, shown]).topk(min(PAGE_LENGTH, len(shown)))
        places = np.full((len(orders), len(created_at)), PAGE_LENGTH, np.float32)
        np.put_along_axis(places, shown[best.indices.numpy()], np.arange(best.indices.shape[1]), 1)
        return dict(zip(orders, places, strict=True))

    def _just_seen(self, doctors: np.ndarray) -> Tensor:
        events, filled = self.exporter.state.last_events.newest_first(doctors)
        recency = torch.from_numpy(filled / np.arange(1, filled.shape[1] + 1)).float()
        questions = torch.from_numpy(events["question"].astype(np.int64))
        return torch.zeros(len(doctors), len(self.prior)).scatter_reduce_(1, questions, recency, "amax")

    def _features(
        self, doctors: np.ndarray, questions: np.ndarray, pages: dict[str, np.ndarray], now: float
    ) -> Named:
        """Each broadcasts to the shape of `questions`."""
        state, askers = self.exporter.state, self.exporter.askers[questions]
        created_at = self.exporter.created_at[questions]
        active_at = np.maximum(state.views["question"].latest[questions], created_at)
        events, filled = state.last_events.newest_first(doctors)
        last_event = events["time"][:, :1]
        asker_views = state.views["doctor"].at(now, askers)[-1] * (askers >= 0)
        return {
            **self._activity("question", questions, now, "trending"),
            **self._activity("doctor", doctors[:, None], now, None),
            **{
                Feature(f"place {name}", "new" if name == "new" else "trending"): np.log1p(places[questions])
                for name, places in pages.items()
            },
            Feature("age", "new"): _log_minutes(now - created_at),
            Feature("quiet for", "trending"): _log_minutes(now - active_at),
            Feature("asker views"): np.log1p(asker_views),
            **self._extra(doctors, questions, events, filled, now),
            Feature("idle for"): _log_minutes(now - last_event),
            Feature("new since", "new"): created_at > last_event,
            Feature("active since", "trending"): active_at > last_event,
            **self._habits(events, filled),
            **_contact(events, filled, questions, now),
        }

    def _extra(self, doctors, questions, events, filled, now):
        state, ex = self.exporter.state, self.exporter
        created, askers = ex.created_at[questions], ex.askers[questions]
        site = state.site.at(now, np.zeros((1, 1), int))
        n = {Feature(f"x site {i}"): np.log(v + 0.1) for i, v in enumerate(site[:4])}
        n[Feature("x clock sin")] = np.sin(now / DAY * 2 * np.pi)
        n[Feature("x clock cos")] = np.cos(now / DAY * 2 * np.pi)
        heat = state.views["question"].at(now, questions)
        for i in range(4):
            n[Feature(f"x heat {i}")] = np.sqrt(heat[i] / (site[i] + 0.5)) * 4
        n[Feature("x newest age")] = _log_minutes(now - ex.created_at.max(where=ex.created_at <= now, initial=0))
        n[Feature("x passed events")] = np.log1p(((events["time"] * filled)[:, None] > created[..., None]).sum(-1))
        old = (ex.created_at < now - DAY)
        asked = np.bincount(ex.askers + 1, old, len(state.last_events.counts) + 1)
        drawn = np.bincount(ex.askers + 1, old * np.log1p(state.readers.counts), len(asked))
        mean = drawn.sum() / max(asked.sum(), 1)
        n[Feature("x asker asked")] = np.log1p(asked[askers + 1])
        n[Feature("x asker draw")] = ((drawn[askers + 1] + mean) / (asked[askers + 1] + 1) - mean) * 2
        n[Feature("x asker idle")] = _log_minutes(now - state.views["doctor"].latest[askers])
        n[Feature("x answered ago")] = _log_minutes(now - state.answers["question"].latest[questions]).clip(max=12)
        n[Feature("x viewed ago")] = _log_minutes(now - state.views["question"].latest[questions]).clip(max=12)
        lag = events["time"] - ex.created_at[events["question"]]
        for name, limit in ("hour", HOUR), ("day", DAY), ("week", 7 * DAY):
            n[Feature(f"x habit {name}")] = 2 * ((((lag < limit) & filled).sum(1, keepdims=True)) + 0.5) / (filled.sum(1, keepdims=True) + 1)
        readers, has = state.readers.newest_first(questions, 8)
        fame = np.log1p(state.last_events.counts[readers["doctor"]]) * has
        n[Feature("x readers fame")] = fame.sum(-1) / has.sum(-1).clip(min=1)
        n[Feature("x readers last")] = fame[..., 0]
        return n

    def _activity(self, kind: str, nodes: np.ndarray, now: float, reason: str | None) -> Named:
        state, named = self.exporter.state, {}
        for act, counts in ("views", state.views[kind]), ("answers", state.answers[kind]):
            for half_life, logs in zip(counts.half_lives, np.log(counts.at(now, nodes) + COUNT_FLOOR), strict=True):
                named[Feature(f"{kind} {act} {half_life:g}", reason)] = logs
        return named

    def _habits(self, events: np.ndarray, filled: np.ndarray) -> Named:
        """Whether a doctor goes for old questions or fresh ones, and for popular or obscure ones."""
        traits = {
            "age": _log_minutes(events["time"] - self.exporter.created_at[events["question"]]),
            "fame": np.log1p(self.exporter.state.readers.counts[events["question"]]),
        }
        count = filled.sum(1, keepdims=True)
        named = {Feature("events"): np.log1p(count)}
        for name, values in traits.items():
            named[Feature(f"habit {name}")] = (values * filled).sum(1, keepdims=True) / count.clip(min=1)
            named[Feature(f"last {name}")] = (values * filled)[:, :1]
        return named


def _contact(events: np.ndarray, filled: np.ndarray, questions: np.ndarray, now: float) -> Named:
    """A doctor often answers what they have just read, discussed or saved."""
    recency = filled / (1 + (now - events["time"]).clip(min=0) / HOUR) ** 0.5
    same = (questions[..., None] == events["question"][:, None]).astype(np.float32)
    by_act = np.stack([recency * (events["kind"] == KINDS.index(act)) for act in CONTACT.values()], -1)
    return dict(zip(CONTACT, np.moveaxis(same @ by_act.astype(np.float32), -1, 0), strict=True))


def _log_minutes(seconds: np.ndarray) -> np.ndarray:
    return np.log1p(seconds.clip(min=0) / MINUTE)
