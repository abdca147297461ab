"""An experiment's challenger in a refresh: trained and published with the live model, to stay as fresh."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from ...gnn.data.snapshot import Snapshot
from ...gnn.lifecycle.registry import unfitted_like
from ...gnn.lifecycle.trial import train
from ...gnn.models.base import Model
from ...gnn.ranking.trained import TrainedModel
from ...serving.binding import recommender_of
from ...store.experiments import running_experiment
from ...store.failures import explain, is_outage
from ...store.models import challenger_of, context_of, store_model
from ...store.runs import Run
from .deadline import training_deadline
from .gate import check_ranking
from .publishing import Challenge

log = logging.getLogger(__name__)


def train_challenger(run: Run, name: str, model: Model, snapshot: Snapshot) -> TrainedModel:
    """No gate judges it, so it is compared with no baseline."""
    with run.stage("train challenger"), training_deadline(run.site.settings.training_timeout_minutes):
        return train(name, model, snapshot, context_of(run.site), baselines=()).trained


def retrained_challenger(run: Run, snapshot: Snapshot) -> TrainedModel | None:
    if experiment := running_experiment(run.site):
        with _sparing_the_refresh("The challenger keeps its weights"):
            before = challenger_of(run.site, experiment)
            return train_challenger(run, before.name, unfitted_like(before.name, before.model), snapshot)
    return None


def next_challenge(
    run: Run, retrained: TrainedModel | None, live_model: str, snapshot: Snapshot
) -> Challenge | None:
    """None ends the experiment, if there is one."""
    site = run.site
    if not (experiment := running_experiment(site)):
        return None
    if live_model != experiment.live_model:
        log.warning("The experiment ends, since %s replaces %s.", live_model, experiment.live_model)
        return None
    with _sparing_the_refresh("The experiment ends"):
        recommender = check_ranking(
            recommender_of(site, retrained or challenger_of(site, experiment), snapshot)
        )
        folder = store_model(site, retrained) if retrained else experiment.model_folder
        return Challenge(recommender, folder, experiment.assignment)
    return None


@contextmanager
def _sparing_the_refresh(consequence: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # a user's own model may raise anything
        if is_outage(error):
            raise
        line = explain(error)
        cause = line.rpartition("; ")[0] or line if line else repr(error)  # without the remedy
        log.warning("%s, since: %s", consequence, cause, exc_info=None if line else error)
