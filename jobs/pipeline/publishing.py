"""The path that refresh and rollback share: rank every doctor, write the lists, route the questions."""

import time
from collections.abc import Iterator
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from ...etl.publish import publish_lists, record_release
from ...gnn.data.lists import Lists
from ...gnn.data.snapshot import Snapshot
from ...gnn.devices import sparing_a_core
from ...gnn.ranking.audience import by_recency
from ...gnn.ranking.recommender import Recommender
from ...serving.routing import route_questions
from ...store.models import context_of
from ...store.pending import Sample
from ...store.releases import close_release, open_release
from ...store.runs import Run


def publish_release(
    run: Run,
    recommender: Recommender,
    as_of: datetime,
    model_folder: str,
    outcome: str,
    message: str | None = None,
    **details: Any,
) -> int:
    """Returns the release's number."""
    run.site.locks.require("lists")
    site, trained, snapshot = run.site, recommender.trained, recommender.snapshot
    release = open_release(
        site,
        outcome=outcome,
        message=message,
        model=trained.name,
        model_folder=model_folder,
        horizon_days=trained.horizon_days,
        data_until=datetime.fromtimestamp(snapshot.now, UTC),
    )
    with run.stage("publish"), sparing_a_core():
        record_release(site.graph, release, trained.name, trained.horizon_days)
        tally = _Tally(recommender)
        # A rollback disowns the lists that are there, so none of them is close enough to stay.
        tolerance = 0 if outcome == "rollback" else site.settings.publish_tolerance
        batches = site.progress(tally.lists(), "Publishing", tally.batches)
        published = publish_lists(site.graph, batches, release, tolerance, as_of=as_of)
    run.details["timings"]["score"] = round(tally.seconds, 3)
    with run.stage("route"):
        routes = route_questions(site, recommender, release)
    tally.sample.save(site, release)
    run.details |= {"release": release, "written": published.written, "unchanged": published.unchanged}
    counts = {"routes": routes, "fallback_share": tally.fallback_share}
    close_release(site, release, _provenance(run, recommender) | run.details | counts | details)
    return release


def volume(snapshot: Snapshot) -> dict[str, int]:
    nodes = {f"{kind}s": len(frame) for kind, frame in snapshot.nodes.items()}
    return nodes | {"-".join(relation): len(frame) for relation, frame in snapshot.edges.items()}


class _Tally:
    """Passes the lists on to publishing, and notes what the release's record needs of them."""

    def __init__(self, recommender: Recommender) -> None:
        self._recommender = recommender
        self._doctors = by_recency(recommender.snapshot)
        self._served = self._fallbacks = 0
        self.batches = len(recommender.batches(self._doctors))
        self.sample = Sample(recommender.snapshot.doctors.index)
        self.seconds = 0.0

    @property
    def fallback_share(self) -> float:
        return self._fallbacks / max(self._served, 1)

    def lists(self) -> Iterator[Lists]:
        started = time.monotonic()
        for lists in self._recommender.lists(self._doctors):
            self.seconds += time.monotonic() - started
            rows = lists.rows
            self._served += len(lists.doctor_ids)
            self._fallbacks += int(
                ((rows["rank"] == 1) & (rows["task"] == "view") & (rows["reason"] == "fallback")).sum()
            )
            self.sample.add(rows)
            yield lists
            started = time.monotonic()


def _provenance(run: Run, recommender: Recommender) -> dict[str, Any]:
    trained, settings = recommender.trained, run.site.settings
    return {
        "run": run.id,
        "version": version("mednet-graph"),
        "device": str(context_of(run.site).device),
        "seed": trained.seed,
        "settings": trained.model.config.model_dump(mode="json"),
        "list_settings": settings.model_dump(
            include={"view_list_size", "answer_list_size", "topic_share", "publish_tolerance"}
        ),
        "snapshot": volume(recommender.snapshot),
        "metrics": trained.evaluation.get("metrics", {}),
    }
