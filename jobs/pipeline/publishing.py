"""The path that refresh and rollback share: rank every doctor, write the lists, route the questions."""

from collections import Counter
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from ...etl.publish import record_release
from ...gnn.data.snapshot import Snapshot
from ...gnn.ranking.recommender import Recommender
from ...serving.routing import route_questions
from ...store.models import context_of
from ...store.pending import save_sample
from ...store.releases import close_release, open_release
from ...store.runs import Run
from .shares import LIST_SETTINGS, Order, Shares


def publish_release(
    run: Run,
    shares: Shares,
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
    with run.stage("publish"):
        record_release(site.graph, release, trained.name, trained.horizon_days)
        # A rollback disowns the lists that are there, so none of them is close enough to stay.
        tolerance = 0 if outcome == "rollback" else site.settings.publish_tolerance
        done = shares.publish(recommender, model_folder, Order(release, as_of, tolerance))
    run.details["timings"]["score"] = round(max(share.scoring_seconds for share in done), 3)
    with run.stage("route"):
        routes = route_questions(site, recommender, release)
    save_sample(site, release, [part for share in done for part in share.sample])
    total = sum((share.counts for share in done), Counter[str]())
    run.details |= {"release": release, "written": total["written"], "unchanged": total["unchanged"]}
    fallback_share = total["fallbacks"] / max(total["served"], 1)
    counts = {"routes": routes, "fallback_share": fallback_share, "processes": len(done)}
    close_release(site, release, _provenance(run, recommender) | run.details | counts | details)
    return release


def volume(snapshot: Snapshot) -> dict[str, int]:
    nodes = {f"{kind}s": len(frame) for kind, frame in snapshot.nodes.items()}
    return nodes | {"-".join(relation): len(frame) for relation, frame in snapshot.edges.items()}


def _provenance(run: Run, recommender: Recommender) -> dict[str, Any]:
    trained, settings = recommender.trained, run.site.settings
    return {
        "run": run.id,
        "version": version("mednet-graph"),
        "device": str(context_of(run.site).device),
        "seed": trained.seed,
        "settings": trained.model.config.model_dump(mode="json"),
        "list_settings": settings.model_dump(include=LIST_SETTINGS),
        "snapshot": volume(recommender.snapshot),
        "metrics": trained.evaluation.get("metrics", {}),
    }
