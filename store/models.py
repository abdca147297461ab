"""The model store: trained models under the home folder, and the context in which they run on this site."""

import secrets
import shutil
from datetime import UTC, datetime
from functools import partial

from ..gnn.devices import choose_device
from ..gnn.lifecycle.storage import load_model, save_model
from ..gnn.models.base import Context
from ..gnn.ranking.trained import TrainedModel
from .encoders import encoder_of
from .errors import SiteError
from .experiments import Experiment, running_experiment
from .releases import REPLACE_MODEL, Release, all_releases, live_release, model_folder
from .site import Site

PREFIX = "release-"  # other folders there are the user's, and are never pruned


def context_of(site: Site) -> Context:
    settings = site.settings
    device = choose_device(settings.device)
    cache, encoder = site.home / "cache", partial(encoder_of, settings)
    return Context(device, settings.seed, settings.horizon_days, site.progress, cache, encoder)


def store_model(site: Site, trained: TrainedModel) -> str:
    """Gives the name of its folder."""
    name = f"{PREFIX}{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
    save_model(trained, model_folder(site, name))
    return name


def model_of(site: Site, release: Release) -> TrainedModel:
    folder = model_folder(site, release.model_folder)
    is_live = release.model_folder == (live_release(site) or release).model_folder
    remedy = REPLACE_MODEL if is_live else "choose another release from `mednet releases`."
    if not folder.exists():
        raise SiteError(f"The model of release {release.id} is not in {folder.parent}; {remedy}")
    return load_model(folder, remedy)


def challenger_of(site: Site, experiment: Experiment) -> TrainedModel:
    folder, remedy = model_folder(site, experiment.model_folder), "run `mednet experiment stop`."
    if not folder.exists():
        raise SiteError(f"The model of experiment {experiment.id} is not in {folder.parent}; {remedy}")
    return load_model(folder, remedy)


def prune_models(site: Site) -> None:
    """Keep the models that were live last, and the challenger."""
    site.locks.require("training")  # or a refresh could be writing one that no release names yet
    newest_first = list(dict.fromkeys(release.model_folder for release in all_releases(site)))
    kept = newest_first[: site.settings.keep_models]
    if experiment := running_experiment(site):
        kept.append(experiment.model_folder)
    for pattern in (f"{PREFIX}*", f".{PREFIX}*"):  # the latter were being written when a job was killed
        for folder in (site.home / "models").glob(pattern):
            if folder.name not in kept:
                shutil.rmtree(folder)
