"""Ranking every doctor and writing their lists, shared out if torchrun started several processes."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import asdict, dataclass, field
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch

from ...etl.publish import publish_lists
from ...gnn.background import Background
from ...gnn.data.assignment import Assignment
from ...gnn.data.lists import Lists
from ...gnn.data.progress import silent
from ...gnn.data.snapshot import Snapshot
from ...gnn.devices import sparing_a_core, using_threads
from ...gnn.errors import GnnError
from ...gnn.lifecycle.storage import load_model
from ...gnn.ranking.audience import by_recency
from ...gnn.ranking.contest import batches_by_arm
from ...gnn.ranking.recommender import Recommender
from ...gnn.training.cluster import Team, is_launched, sharing_cores, teamed
from ...serving.binding import recommender_of
from ...serving.search.encoding import drop_spent_vectors
from ...store.encoders import encoder_lack, fetch_encoder
from ...store.errors import SiteError
from ...store.failures import explain
from ...store.models import context_of
from ...store.pending import Sample
from ...store.releases import Release, model_folder
from ...store.site import Site

LIST_SETTINGS = {"view_list_size", "answer_list_size", "topic_share", "publish_tolerance"}
MODEL_SETTINGS = {"seed", "horizon_days", "text_encoder"}
MOST_THREADS = 4  # which rank faster than Neo4j writes
ALONE = Team()

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Order:
    """With `arms`, a second model ranks for the doctors whom that reaches."""

    release: int
    as_of: datetime
    tolerance: float
    arms: Assignment | None = None


class Contender(NamedTuple):
    """A bound model, and its folder in the model store."""

    recommender: Recommender
    folder: str


@dataclass(frozen=True)
class Parcel:
    """All that another process needs, since it may not see the home."""

    order: Order
    settings: dict[str, Any]
    models: list[dict[str, bytes]]  # the files of each
    snapshot: Snapshot


@dataclass
class Share:
    """What one process did: lists `written` and `unchanged`, and doctors `served` and `fallbacks`."""

    counts: Counter[str] = field(default_factory=Counter)
    scoring_seconds: float = 0
    sample: list[pd.DataFrame] = field(default_factory=list)
    failure: str = ""


class Shares:
    def __init__(self, site: Site, team: Team = ALONE) -> None:
        self.site, self._team = site, team
        self._are_waiting = team.size > 1

    def publish(self, models: Sequence[Contender], order: Order) -> list[Share]:
        """In the first process. Returns when all have finished, so that none writes outside its locks."""
        if self._are_waiting:
            folders = [model_folder(self.site, model.folder) for model in models]
            files = [{file.name: file.read_bytes() for file in folder.glob("*.*")} for folder in folders]
            settings = self.site.settings.model_dump(include={*LIST_SETTINGS, *MODEL_SETTINGS})
            self._send(Parcel(order, settings, files, models[0].recommender.snapshot))
        try:
            own = self._publish_own([model.recommender for model in models], order)
        except Exception:
            with suppress(GnnError):
                self._team.to_first(Share())
            raise
        shares = self._team.to_first(own)
        for rank, share in enumerate(shares):
            if share.failure:
                raise SiteError(f"Release {order.release} is unfinished; in process {rank}: {share.failure}")
        return shares

    def help(self) -> None:
        """In the others. The first reports their failures: if one exited with 1, torchrun would end it."""
        if parcel := self._team.from_first(None):
            try:
                share = self._publish_own(self._unpack(parcel), parcel.order)
            except Exception as error:
                if not (line := explain(error)):
                    log.exception("Unexpected error:")
                share = Share(failure=line or f"{type(error).__name__}; see its log.")
            self._team.to_first(share)

    def dismiss(self) -> None:
        if self._are_waiting:
            with suppress(GnnError):
                self._send(None)

    def _send(self, parcel: Parcel | None) -> None:
        self._are_waiting = False
        self._team.from_first(parcel)

    def _unpack(self, parcel: Parcel) -> list[Recommender]:
        self.site.settings, self.site.progress = self.site.settings.model_copy(update=parcel.settings), silent
        return [self._bound(files, parcel.snapshot) for files in parcel.models]

    def _bound(self, files: dict[str, bytes], snapshot: Snapshot) -> Recommender:
        with TemporaryDirectory() as folder:
            for name, content in files.items():
                Path(folder, name).write_bytes(content)
            trained = load_model(folder)
        if trained.model.learned.get("encoder"):  # or this share's lists would be worse than the others
            fetch_encoder(self.site.settings)
            if lack := encoder_lack(self.site.settings):
                raise SiteError(lack)
            drop_spent_vectors(self.site)
        return recommender_of(self.site, trained, snapshot)

    def _publish_own(self, recommenders: Sequence[Recommender], order: Order) -> Share:
        site, live, snapshot = self.site, recommenders[0], recommenders[0].snapshot
        doctors = by_recency(snapshot)[self._team.rank :: self._team.size]
        sample = Sample(snapshot.doctors.index[doctors], self._team.size)
        share = Share(sample=sample.parts)
        if order.arms:
            planned = batches_by_arm(live, recommenders[1], order.arms, doctors)
        else:
            planned = [(live, rows) for rows in live.batches(doctors)]
        with sharing_cores(), closing(_ranked(planned)) as ranked:
            batches = site.progress(_tallied(ranked, share, sample), "Publishing", len(planned))
            published = publish_lists(site.graph, batches, order.release, order.tolerance, as_of=order.as_of)
        share.counts.update(asdict(published))
        return share


def run_shared(site: Site, job: Callable[[Shares], Release]) -> Release | None:
    """The first process runs the job. Any others publish their shares of its release, and give None."""
    if not is_launched():
        return job(Shares(site))
    with teamed(context_of(site).device) as team:
        shares = Shares(site, team)
        if team.rank:
            return shares.help()
        try:
            return job(shares)
        finally:
            shares.dismiss()


def _ranked(planned: Sequence[tuple[Recommender, np.ndarray]]) -> Generator[Lists, None, None]:
    """A thread for each core keeps them all busy, where torch would share out only its own steps."""
    if not all(recommender.scorer.is_thread_safe for recommender, _ in planned):
        with sparing_a_core():
            for recommender, doctors in planned:
                yield from recommender.lists(doctors)
        return
    for recommender in {recommender for recommender, _ in planned}:
        recommender.prepare()
    threads = min(torch.get_num_threads(), MOST_THREADS)
    with using_threads(1), Background(threads) as background:
        for batch in background.map(lambda plan: list(plan[0].lists(plan[1])), planned):
            yield from batch


def _tallied(batches: Iterator[Lists], share: Share, sample: Sample) -> Iterator[Lists]:
    """Passes the lists on, and notes what the release's record needs of them."""
    started = time.monotonic()
    for lists in batches:
        share.scoring_seconds += time.monotonic() - started
        is_first = lists.rows["rank"].to_numpy() == 1
        tasks, reasons = (lists.rows[name].to_numpy()[is_first] for name in ("task", "reason"))
        fallbacks = int(((tasks == "view") & (reasons == "fallback")).sum())
        share.counts.update(served=len(lists.doctor_ids), fallbacks=fallbacks)
        sample.add(lists)
        yield lists
        started = time.monotonic()
