"""Remove a person from both databases and from the home folder: all that can be, and name the rest."""

import logging

from ...etl.erase import erase_from_graph, erase_from_tables, is_known
from ...store.catalogue import ERASE
from ...store.errors import SiteError
from ...store.failures import explain
from ...store.runs import running
from ...store.site import Site
from ...store.snapshots import catch_up
from .erase_files import IGNORE_FILE, erase_from_files

log = logging.getLogger(__name__)


def erase(site: Site, doctor_id: str) -> None:
    """Safe to repeat, which finishes one that was cut off. Models hold no doctors' ids or rows."""
    # Before the run, whose record would keep whatever was typed.
    if not (is_known(site.engine, doctor_id) or _is_in_graph(site, doctor_id)):
        raise SiteError(f"there is no doctor {doctor_id!r}; give the id exactly as it is in mednet.doctors")
    with running(site, ERASE):
        erase_from_tables(site.engine, doctor_id)
        if remedies := [*_erase_from_home(site, doctor_id), *_erase_from_graph(site, doctor_id)]:
            raise SiteError(
                f"The erasure is unfinished, though all else is erased: {'; '.join(remedies)}. "
                "Then run `mednet erase` again."
            )


def _erase_from_home(site: Site, doctor_id: str) -> list[str]:
    """The paths are logged, and stay out of the run's record: a file may be named after the doctor."""
    from ...serving.search.encoding import drop_spent_vectors

    drop_spent_vectors(site)  # that of their `about`
    if not (left := erase_from_files(site, doctor_id)):
        return []
    for path, why in left.items():
        log.error("%s %s.", path, why)
    return [
        f"what is listed above ({len(left):,} in all) may hold the doctor, so delete it or move it out of "
        f"the home, and name your own files that never hold a doctor in {site.home / IGNORE_FILE}"
    ]


def _is_in_graph(site: Site, doctor_id: str) -> bool:
    return bool(site.graph.read("MATCH (d:Doctor {id: $id}) RETURN 1", id=doctor_id))


def _erase_from_graph(site: Site, doctor_id: str) -> list[str]:
    try:
        erase_from_graph(site.engine, site.graph, doctor_id, site.settings.view_list_size)
        catch_up(site)
    except Exception as error:
        if line := explain(error):
            return [f"the graph and the change log may still hold the doctor, since: {line.rstrip('.')}"]
        raise
    return []
