"""The main job: sync, export, train, evaluate, gate, publish."""

import logging
import math
from dataclasses import asdict, dataclass, field
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from ...analysis.experiments.tally import settle_experiment
from ...analysis.vectors import index_questions
from ...gnn.background import Background
from ...gnn.data.snapshot import Snapshot
from ...gnn.devices import release_memory
from ...gnn.errors import NotFinite, TooYoung
from ...gnn.lifecycle.registry import create_model, read_settings, recreate_model
from ...gnn.lifecycle.storage import load_model
from ...gnn.lifecycle.trial import train, untried
from ...gnn.models.base import Model
from ...gnn.ranking.recommender import Recommender
from ...gnn.ranking.trained import TrainedModel
from ...gnn.state.state import state_of
from ...serving.binding import recommender_of
from ...serving.impressions import prune_impressions
from ...serving.knowledge.library import paper_indexer
from ...serving.mail.pruning import prune_mail
from ...serving.related import write_related
from ...serving.search.encoding import encode_site
from ...store.catalogue import REFRESH
from ...store.edits import record
from ...store.errors import SiteError
from ...store.models import context_of, prune_models, store_model
from ...store.pending import record_observed
from ...store.releases import Release, all_releases, live_release, live_release_id, require_live_release
from ...store.runs import Run, running
from ...store.site import Site
from ...store.snapshots import catch_up
from .challenger import next_challenge, retrained_challenger
from .deadline import training_deadline
from .gate import Verdict, against_live, contest_moment, judge_candidate
from .incumbent import Incumbent
from .publishing import publish_release
from .shares import Contender, Shares

STAND_IN = "newest"  # until a site has enough activity to train on

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Candidate:
    """A new model and how it compares with its rivals, or else the `fault` that ended its training.

    With a `lack`, which says why the site is too young for the model that was wanted, it is `STAND_IN`.
    """

    trained: TrainedModel | None = None
    comparisons: list[dict[str, Any]] = field(default_factory=list)
    fault: str = ""
    lack: str = ""


@dataclass(frozen=True)
class Choice:
    """The model that the gate lets publish: the candidate, or if that was `refused` the live one."""

    recommender: Recommender
    outcome: str
    verdict: Verdict
    objections: str | None


def refresh(
    site: Site,
    model: str | None = None,
    source: Path | None = None,
    force: bool = False,
    shares: Shares | None = None,
) -> Release:
    """Publish fresh lists: by a new model if it passes the gate, and by the live one if not."""
    with running(site, REFRESH) as run:
        context_of(site)  # a missing GPU, like a wrong setting, should stop the job before any work
        incumbent = Incumbent(site)
        retained, began_on = None if model or source else incumbent.retained(), live_release_id(site)
        name = retained.model if retained else model or site.settings.model
        # From the release's record, since a restore may have brought no model files.
        kept = recreate_model(name, retained.details["settings"]) if retained else None
        start = kept or starting_model(site, name, source)
        # A sorted page that was chosen before would otherwise be refused each night, for being one.
        by_hand = model is not None or bool(kept and not kept.personal)
        snapshot = _export(run)
        with run.stage("encode"):  # before a new release makes servers and followers load again
            encode_site(site)
        with Background() as background:
            # All papers are compared, which also mends what a restore has hidden from the log.
            indexed = background.start(
                partial(paper_indexer(site).catch_up, whole=True, progress=background.progress)
            )
            try:
                candidate = _train(run, name, start, snapshot, incumbent)
            except TooYoung as error:
                if model:
                    raise
                candidate, by_hand = _stand_in(site, snapshot, error.lack), True
            with run.stage("index"):
                indexed()
        challenger = retrained_challenger(run, snapshot)
        with site.locks.holding("lists"), Background() as background:
            with run.stage("catch up"):
                fresh = catch_up(site)  # training took a while, and `update` may have written newer lists
            if retained and live_release_id(site) != began_on:
                candidate = Candidate(fault="the model that it follows was rolled back meanwhile")
            with run.stage("gate"):
                related = background.start(write_related, site, state_of(fresh.snapshot), background.progress)
                choice = _choose(site, candidate, incumbent, fresh.snapshot, by_hand, force)
            release = _publish(run, shares or Shares(site), choice, challenger, bool(retained), fresh.as_of)
            if candidate.lack and choice.outcome != "refused":
                run.message = (
                    f"The site is too young for {name}: {candidate.lack}. "
                    "Lists show the newest questions first, until a refresh finds enough activity."
                )
                log.warning(run.message)
            with run.stage("relate"):
                related()
            fresh.done()
            record_observed(site, fresh.snapshot)
            settle_experiment(site)
            prune_impressions(site, fresh.snapshot.now)
            prune_mail(site)
            prune_models(site)
        with run.stage("vectors"):
            index_questions(site, snapshot)
        return release


def starting_model(site: Site, name: str, source: Path | None) -> Model | TrainedModel:
    if source:
        return load_model(source)
    settings = read_settings(site.settings.model_config_file) if name == site.settings.model else {}
    return create_model(name, settings, site.settings.text_encoder)


def _export(run: Run) -> Snapshot:
    with run.stage("export"):
        snapshot = catch_up(run.site, full=True).snapshot
    release_memory()
    if snapshot.doctors.empty or snapshot.questions.empty:
        raise SiteError("The site has no doctors or no questions; load some with `mednet import PATH`.")
    return snapshot


def _train(
    run: Run, name: str, start: Model | TrainedModel, snapshot: Snapshot, incumbent: Incumbent
) -> Candidate:
    context, minutes = context_of(run.site), run.site.settings.training_timeout_minutes
    # Read outside the deadline, whose error would pass for a fault of the live model.
    live_until = incumbent.attempt(lambda live: live.data_until) or -math.inf
    try:
        with run.stage("train"), training_deadline(minutes):
            if isinstance(start, Model):
                training = train(name, start, snapshot, context, contest_moment(live_until, snapshot))
                trained, contender = training.trained, training.trial
            else:
                trained = contender = start
        with run.stage("compare"):
            with_live = against_live(contender, incumbent, snapshot, context)
    except NotFinite as error:
        return Candidate(fault=str(error))
    with_baselines = trained.evaluation.get("comparisons", [])
    return Candidate(trained, [*with_baselines, *with_live])


def _stand_in(site: Site, snapshot: Snapshot, lack: str) -> Candidate:
    training = untried(STAND_IN, create_model(STAND_IN), snapshot, context_of(site))
    return Candidate(training.trained, lack=lack)


def _choose(
    site: Site, candidate: Candidate, incumbent: Incumbent, snapshot: Snapshot, by_hand: bool, force: bool
) -> Choice:
    live = incumbent.model()
    recommender, verdict = _judge(site, candidate, snapshot, has_incumbent=live is not None)
    if candidate.lack and live and live.model.personal:
        verdict.faults.append(f"the site has too little activity to train on: {candidate.lack}")
    objections = verdict.objections(by_hand)
    if recommender and (force or not objections):
        return Choice(recommender, "forced" if force else "trained", verdict, objections)
    if live is None:
        with site.engine.begin() as connection:  # there is no release, whose trigger would do this
            record(connection, "refuse model", details="at the gate, and nothing was published")
        remedy = "mend the cause, or publish it with --force" if recommender else "mend the cause"
        raise SiteError(
            f"The gate refused the model, and no earlier one can take its place: {objections}; {remedy}."
        )
    if fallback := incumbent.attempt(lambda live: recommender_of(site, live, snapshot)):
        log.warning("The gate refused the new model, so the live one rescores today's data: %s.", objections)
        return Choice(fallback, "refused", verdict, objections)
    # The live model has just proved unusable, so the candidate is judged again without it.
    return _choose(site, candidate, incumbent, snapshot, by_hand, force)


def _judge(
    site: Site, candidate: Candidate, snapshot: Snapshot, has_incumbent: bool
) -> tuple[Recommender | None, Verdict]:
    """There is no recommender for a model whose loss or scores are not finite."""
    if candidate.trained is None:
        return None, Verdict(faults=[candidate.fault])
    try:
        recommender = recommender_of(site, candidate.trained, snapshot)
        return recommender, judge_candidate(
            recommender, candidate.comparisons, all_releases(site), has_incumbent
        )
    except NotFinite as error:
        return None, Verdict(faults=[str(error)])


def _publish(
    run: Run,
    shares: Shares,
    choice: Choice,
    challenger: TrainedModel | None,
    is_retained: bool,
    as_of: datetime,
) -> Release:
    site, recommender, live = run.site, choice.recommender, live_release(run.site)
    is_refused = choice.outcome == "refused"
    if is_refused and recommender.trained.model.personal:  # its weights age, and so must the challenger's
        challenger = None
    folder = live.model_folder if live and is_refused else store_model(site, recommender.trained)
    run.message = choice.objections
    publish_release(
        run,
        shares,
        Contender(recommender, folder),
        as_of,
        choice.outcome,
        choice.objections,
        next_challenge(run, challenger, recommender.trained.name, recommender.snapshot),
        gate=asdict(choice.verdict),
        promoted_over=live.promoted_over if live and (is_retained or is_refused) else [],
    )
    return require_live_release(site)
