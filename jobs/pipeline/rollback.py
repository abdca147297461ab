"""Return to an earlier model. It rescores today's data, so nothing removed or erased can come back."""

from ...serving.binding import recommender_of
from ...store.catalogue import ROLLBACK
from ...store.errors import SiteError
from ...store.models import model_of
from ...store.releases import Release, all_releases, model_folder, require_live_release
from ...store.runs import running
from ...store.site import Site
from ...store.snapshots import catch_up
from .publishing import publish_release
from .shares import Contender, Shares


def rollback(site: Site, release: int | None = None, shares: Shares | None = None) -> Release:
    with running(site, ROLLBACK) as run:
        live = require_live_release(site)
        target = _before(site, live) if release is None else _numbered(site, release)
        if not model_folder(site, target.model_folder).exists():
            raise SiteError(
                f"The model of release {target.id} was pruned; choose a later one from `mednet releases`."
            )
        with run.stage("catch up"):
            fresh = catch_up(site)
        recommender = recommender_of(site, model_of(site, target), fresh.snapshot)
        run.message = f"back to the model of release {target.id}"
        shares, model = shares or Shares(site), Contender(recommender, target.model_folder)
        publish_release(
            run, shares, model, fresh.as_of, "rollback", run.message, promoted_over=target.promoted_over
        )
        fresh.done()
        return require_live_release(site)


def _before(site: Site, live: Release) -> Release:
    """The release before the live model's first, so that a second rollback goes further back."""
    history = all_releases(site)
    first = min(each.id for each in history if each.model_folder == live.model_folder)
    if earlier := [each for each in history if each.id < first]:
        return earlier[0]
    raise SiteError("There is no earlier model to return to; `mednet releases` lists what was published.")


def _numbered(site: Site, number: int) -> Release:
    if found := [each for each in all_releases(site) if each.id == number]:
        return found[0]
    raise SiteError(f"No release {number} was published; `mednet releases` lists those that were.")
