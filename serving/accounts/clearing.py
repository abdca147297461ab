"""The steps of an erasure that follow the tables': the graph, once, and each home by itself.

They need no id, so any process can take them later. The caller holds all the locks.
"""

import json
import logging
from contextlib import suppress
from typing import NamedTuple

from ...etl.erase import Erased, erase_from_graph
from ...store.failures import explain
from ...store.site import Site
from ...store.snapshots import catch_up
from .files import CLEARED_FILE, IGNORE_FILE, erase_from_files

log = logging.getLogger(__name__)


class Cleared(NamedTuple):
    """Up to which `version` of the erasures a home is cleared, but for so many `paths_left`."""

    version: str | None = None
    paths_left: int = 0


def read_cleared(site: Site) -> Cleared:
    with suppress(OSError, ValueError, TypeError):
        return Cleared(**json.loads((site.home / CLEARED_FILE).read_bytes()))
    return Cleared()


def clear_home(site: Site) -> Cleared:
    """The paths are logged, and stay out of the run's record: a file may be named after the doctor."""
    from ..search.encoding import drop_spent_vectors

    erased = Erased.read(site.engine)
    with suppress(OSError):
        site.home.mkdir(parents=True, exist_ok=True)
    drop_spent_vectors(site)  # that of their `about`
    left = erase_from_files(site, erased)
    for path, why in left.items():
        log.error("%s %s.", path, why)
    cleared = Cleared(erased.version, len(left))
    with suppress(OSError):  # a home that cannot be written is looked through at each start
        (site.home / CLEARED_FILE).write_text(json.dumps(cleared._asdict()))
    return cleared


def remedy_for_home(site: Site, cleared: Cleared) -> list[str]:
    remedy = (
        f"what is listed above ({cleared.paths_left:,} in all) may hold the doctor, so delete it or move it "
        f"out of the home, and name your own files that never hold a doctor in {site.home / IGNORE_FILE}"
    )
    return [remedy] if cleared.paths_left else []


def clear_graph(site: Site) -> list[str]:
    """Gives what kept it from finishing, if anything."""
    try:
        erase_from_graph(site.engine, site.graph, site.settings.view_list_size)
        catch_up(site)
    except Exception as error:
        if line := explain(error):
            return [f"the graph and the change log may still hold the doctor, since: {line.rstrip('.')}"]
        raise
    return []
