"""Remove a person from both databases and from the home folder: all that can be, and name the rest."""

from ...etl.erase import erase_from_graph, erase_from_tables, is_known
from ...store.catalogue import ERASE
from ...store.errors import SiteError
from ...store.failures import explain
from ...store.runs import running
from ...store.site import Site
from ...store.snapshots import catch_up
from .erase_files import erase_from_files


def erase(site: Site, doctor_id: str) -> None:
    """Safe to repeat, which finishes one that was cut off. Models hold no doctors' ids or rows."""
    with running(site, ERASE):
        if not (is_known(site.engine, doctor_id) or _is_in_graph(site, doctor_id)):
            raise SiteError(
                f"there is no doctor {doctor_id!r}; give the id exactly as it is in mednet.doctors"
            )
        erase_from_tables(site.engine, doctor_id)
        if remedies := [*erase_from_files(site, doctor_id), *_erase_from_graph(site, doctor_id)]:
            raise SiteError(
                f"The erasure is unfinished, though all else is erased: {'; '.join(remedies)}. "
                "Then run `mednet erase` again."
            )


def _is_in_graph(site: Site, doctor_id: str) -> bool:
    return bool(site.graph.read("MATCH (d:Doctor {id: $id}) RETURN 1", id=doctor_id))


def _erase_from_graph(site: Site, doctor_id: str) -> list[str]:
    try:
        erase_from_graph(site.engine, site.graph, doctor_id)
        catch_up(site)
    except Exception as error:
        if line := explain(error):
            return [f"the graph and the change log may still hold the doctor, since: {line.rstrip('.')}"]
        raise
    return []
