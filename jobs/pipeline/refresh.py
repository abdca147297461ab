"""The main job: sync, export, train, evaluate, gate, publish."""

import logging
from dataclasses import asdict
from pathlib import Path

from ...gnn.data.snapshot import Snapshot
from ...gnn.errors import NotFinite
from ...gnn.evaluation.trial import Training, train
from ...gnn.models.base import Model
from ...gnn.models.registry import create_model, model_class, read_settings
from ...gnn.models.storage import TrainedModel, load_model
from ..atlas.vectors import index_questions
from ..deadline import training_deadline
from ..errors import JobError
from ..locks import locked
from ..runs import Run, recorded
from ..site import Site
from ..snapshots import catch_up
from .binding import context_of, recommender_of
from .gate import Verdict, against_live, judge_candidate
from .observed import record_observed
from .publishing import publish_release
from .releases import Release, all_releases, require_live_release
from .shelf import prune_models, shelve, usable_model_of

log = logging.getLogger(__name__)


def refresh(site: Site, model: str | None = None, source: Path | None = None, force: bool = False) -> Release:
    """Publish fresh lists: by a new model if it passes the gate, and by the live one if not."""
    with recorded(site, "refresh") as run, locked(site, "training"):
        context_of(site)  # a missing GPU, like a wrong setting, should stop the job before any work
        name = model or site.settings.model
        start = load_model(source) if source else _unfitted(site, name)
        with run.stage("export"):
            snapshot = catch_up(site, full=True).snapshot
        _require_activity(snapshot)
        try:
            candidate, comparisons = _prepare(run, name, start, snapshot)
        except NotFinite as error:
            candidate, comparisons = error, []
        with locked(site, "lists"):
            _release(run, candidate, comparisons, by_hand=model is not None, force=force)
            prune_models(site)
            release = require_live_release(site)
        with run.stage("vectors"):
            index_questions(site, snapshot)
        return release


def _unfitted(site: Site, name: str) -> Model:
    settings = read_settings(site.settings.model_config_file) if name == site.settings.model else {}
    if "text_encoder" in model_class(name).Config.model_fields:
        settings.setdefault("text_encoder", site.settings.text_encoder)
    return create_model(name, settings)


def _require_activity(snapshot: Snapshot) -> None:
    if not (len(snapshot.doctors) and len(snapshot.questions)):
        raise JobError("The site has no doctors or no questions; load some with `mednet import PATH`.")


def _prepare(
    run: Run, name: str, start: Model | TrainedModel, snapshot: Snapshot
) -> tuple[TrainedModel, list[dict]]:
    """The candidate, and how it compares with the baselines and the live model."""
    site, context = run.site, context_of(run.site)
    with run.stage("train"), training_deadline(site.settings.training_timeout_minutes):
        training = (
            train(name, start, snapshot, context) if isinstance(start, Model) else Training(start, start)
        )
    comparisons = list(training.trained.evaluation.get("comparisons", []))
    with run.stage("compare"):
        if live := usable_model_of(site, next(iter(all_releases(site, limit=1)), None)):
            comparisons += against_live(training.trial, live, snapshot, context)
    return training.trained, comparisons


def _release(
    run: Run, candidate: TrainedModel | NotFinite, comparisons: list[dict], by_hand: bool, force: bool
) -> None:
    site, earlier = run.site, all_releases(run.site)
    with run.stage("catch up"):
        fresh = catch_up(site)  # training took a while, and `update` may have written newer lists meanwhile
    live = usable_model_of(site, earlier[0] if earlier else None)
    with run.stage("gate"):
        try:
            if isinstance(candidate, NotFinite):
                raise candidate
            recommender = recommender_of(site, candidate, fresh.snapshot)
            verdict = judge_candidate(recommender, comparisons, earlier if live else [])
        except NotFinite as error:
            recommender, verdict = None, Verdict(faults=[str(error)])
    objections = "; ".join(verdict.faults + ([] if by_hand else verdict.doubts)) or None
    if recommender and (force or not objections):
        folder, outcome = shelve(site, recommender.trained), "forced" if force else "trained"
    elif live:
        log.warning("The gate refused the new model, so the live one rescores today's data: %s.", objections)
        recommender = recommender_of(site, live, fresh.snapshot)
        folder, outcome = earlier[0].model_folder, "refused"
    else:
        remedy = "mend the cause, or publish it with --force" if recommender else "mend the cause"
        raise JobError(f"The gate refused the model, and there is no earlier one: {objections}; {remedy}.")
    run.message = objections
    publish_release(run, recommender, folder, outcome, objections, gate=asdict(verdict))
    fresh.done()
    record_observed(site, fresh.snapshot)
