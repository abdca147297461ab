"""A doctor's candidates at the moment of a visit."""

import time
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from ...data.relations import DAY, HOUR
from ...features.fast_state import HALF_LIVES
from ...threads import cached
from .candidates import Blocks, Candidates, Mixture, choose
from .evidence import Evidence, Shortlist, Side
from .features import Feature
from .readers import reader_edges
from .subgraphs import Subgraphs
from .visit_signals import visit_signals

SIZES = {"seen": 8, "pages": 56, "personal": 32}  # candidates from each source
PAGE_LENGTH = 160
TRENDS = {"hour": HOUR, "day": DAY, "month": 32 * DAY}
PAGE_WEIGHTS = {"new": 1, "active": 1, "hour": 0.5, "day": 0.5, "month": 0.3}  # how deep each is read
PAGES = "pages"  # in `Evidence.common`, where it holds only until the next event


class Pages(NamedTuple):
    """Each question's place on the pages that a site would sort, up to `PAGE_LENGTH`, and the best."""

    places: dict[str, np.ndarray]
    on_top: Tensor


class Arrival(NamedTuple):
    """Some doctors' candidates at one moment, with all that the fast state says of them."""

    candidates: Candidates
    features: Tensor


@dataclass(frozen=True, eq=False)
class VisitSide(Side):
    """Slow evidence about the pair is read as for the horizon. All else comes from the fast state."""

    @classmethod
    def of(cls, evidence: Evidence) -> Self:
        """Without the nodes' signals and the doctor's own contact, which the fast state knows better."""
        side = evidence.from_doctors()
        links = {feature: link for feature, link in side.links.items() if feature.reason != "seen"}
        nodes = {kind: signals[:, :0] for kind, signals in side.nodes.items()}
        return cls(evidence, side.anchor, links, nodes, side.seen, side.done, side.prior)

    @cached
    def columns(self) -> list[Feature]:
        def name_all() -> list[Feature]:
            nobody = np.zeros(0, int)
            fast = visit_signals(
                self.exporter, nobody, nobody[:, None], self._pages(self.now).places, self.now
            )
            return [*self.pair_columns, *self.pair_columns, *fast]

        return self.evidence.for_all("visit columns", name_all)

    @cached
    def mixture(self) -> Mixture:
        return self.evidence.for_all("visit mixture", lambda: Side.mixture.func(self))

    @cached
    def now(self) -> float:
        return self.newest(time.time())

    def newest(self, clock: float) -> float:
        """The time of the last event or question."""
        created_at = self.exporter.created_at
        return max(self.exporter.state.now, created_at.max(where=created_at <= clock, initial=0))

    @property
    def is_searched(self) -> bool:
        return False

    @torch.no_grad()
    def shortlist(self, anchors: np.ndarray) -> Shortlist:
        blocks, (free, unseen) = self.blocks(anchors), self.free(anchors)
        personal = self.mixture.scores(self.weights, blocks, unseen)
        pages = self.evidence.for_all(PAGES, lambda: self._pages(self.now))
        arrival = self.arrive(
            self.evidence.on_site(anchors), personal.cpu(), unseen.cpu(), free.cpu(), self.now, pages
        )
        return self.described(anchors, blocks, arrival)._replace(rest=personal)

    def arrive(
        self,
        doctors: np.ndarray,
        personal: Tensor,
        unseen: Tensor,
        free: Tensor,
        now: float,
        pages: Pages | None = None,
    ) -> Arrival:
        """On the host, doctors x questions: the slow evidence's scores, and who may view and answer what."""
        places, on_top = pages or self._pages(now)
        sources = {
            "seen": self._just_seen(doctors),
            "pages": on_top,
            "personal": personal,
        }
        candidates = choose({name: (sources[name], size) for name, size in SIZES.items()}, free, unseen)
        shape = candidates.others.shape
        named = visit_signals(self.exporter, doctors, candidates.others.numpy(), places, now)
        stacked = np.empty((len(named), *shape), np.float32)
        for column, values in zip(stacked, named.values(), strict=True):
            column[:] = values
        return Arrival(candidates, torch.from_numpy(stacked).permute(1, 2, 0))

    def subgraphs(self, anchors: np.ndarray, others: Tensor, now: float | None = None) -> Subgraphs:
        site, questions, now = self.exporter, others.cpu().numpy(), self.now if now is None else now
        likeness = partial(self.evidence.peers.likeness, self.evidence.visitors.take(anchors))
        doctors = self.evidence.on_site(anchors)
        readers = reader_edges(site.state, likeness, doctors, questions, site.askers[questions], now)
        return site.around(self.anchor, doctors, questions, now)._replace(readers=torch.from_numpy(readers))

    def described(self, doctors: np.ndarray, blocks: Blocks, arrival: Arrival) -> Shortlist:
        device = self.prior.device
        shortlist = self.describe(doctors, blocks, Candidates(*(x.to(device) for x in arrival.candidates)))
        return shortlist._replace(pairs=torch.cat([shortlist.pairs, arrival.features.to(device)], -1))

    @cached
    def _listable(self) -> np.ndarray:
        return (self.prior > 0).cpu().numpy()

    def _pages(self, now: float) -> Pages:
        views, created_at = self.exporter.state.views["question"], self.exporter.created_at
        orders = {"new": created_at, "active": np.maximum(views.latest, created_at)}
        for name, half_life in TRENDS.items():  # being asked stands in for a first view
            orders[name] = np.maximum(views.logs[HALF_LIVES.index(half_life)], created_at / half_life)
        shown = np.flatnonzero(self._listable & (created_at <= now))
        best = torch.from_numpy(np.stack(list(orders.values()))[:, shown]).topk(min(PAGE_LENGTH, len(shown)))
        places = np.full((len(orders), len(created_at)), PAGE_LENGTH, np.float32)
        np.put_along_axis(places, shown[best.indices.numpy()], np.arange(best.indices.shape[1]), 1)
        on_top = np.max([PAGE_WEIGHTS[name] / (1 + row) for name, row in zip(orders, places, strict=True)], 0)
        on_top[places.min(0) == PAGE_LENGTH] = 0
        return Pages(dict(zip(orders, places, strict=True)), torch.from_numpy(on_top).float())

    def _just_seen(self, doctors: np.ndarray) -> Tensor:
        events, filled = self.exporter.state.last_events.newest_first(doctors)
        recency = torch.from_numpy(filled / np.arange(1, filled.shape[1] + 1)).float()
        questions = torch.from_numpy(events["question"].astype(np.int64))
        return torch.zeros(len(doctors), len(self.prior)).scatter_reduce_(1, questions, recency, "amax")
