"""The trained models kept under the home folder."""

import secrets
import shutil
from datetime import UTC, datetime
from pathlib import Path

from ...gnn.errors import GnnError
from ...gnn.models.storage import TrainedModel, load_model, save_model
from ..errors import JobError
from ..site import Site
from .releases import Release, all_releases

PREFIX = "release-"  # other folders there are the user's, and are never pruned


def shelve(site: Site, trained: TrainedModel) -> str:
    name = f"{PREFIX}{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
    save_model(trained, model_folder(site, name))
    return name


def model_folder(site: Site, name: str) -> Path:
    return site.home / "models" / name


def model_of(site: Site, release: Release) -> TrainedModel:
    folder = model_folder(site, release.model_folder)
    if not folder.exists():
        raise JobError(f"The model of release {release.id} is not in {folder.parent}; run `mednet refresh`.")
    return load_model(folder)


def usable_model_of(site: Site, release: Release | None) -> TrainedModel | None:
    """None if the model was lost, as after a restore into a new home: a refresh then starts afresh."""
    try:
        return release and model_of(site, release)
    except (JobError, GnnError):
        return None


def prune_models(site: Site) -> None:
    """Keep the models that were live last. The caller holds the training lock."""
    kept = list(dict.fromkeys(release.model_folder for release in all_releases(site)))
    for pattern in (f"{PREFIX}*", f".{PREFIX}*"):  # the latter were being written when a job was killed
        for folder in (site.home / "models").glob(pattern):
            if folder.name not in kept[: site.settings.keep_models]:
                shutil.rmtree(folder)
