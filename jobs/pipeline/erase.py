"""Remove a person from both databases and from the home folder: all that can be, and name the rest."""

from ...serving.accounts.actions import erase_rows, require_erasable
from ...serving.accounts.clearing import clear_graph, clear_home, remedy_for_home
from ...serving.errors import NotFound
from ...store.catalogue import ERASE
from ...store.errors import SiteError
from ...store.runs import running
from ...store.site import Site


def erase(site: Site, doctor_id: str) -> None:
    """Safe to repeat, which finishes one that was cut off. Models hold no doctors' ids or rows."""
    try:  # before the run, whose record would keep whatever was typed
        require_erasable(site, doctor_id, whom=f"doctor {doctor_id!r}")
    except NotFound as refusal:
        _, cause = refusal.args
        raise SiteError(cause) from None
    with running(site, ERASE):
        erase_rows(site, doctor_id)
        if remedies := [*remedy_for_home(site, clear_home(site)), *clear_graph(site)]:
            raise SiteError(
                f"The erasure is unfinished, though all else is erased: {'; '.join(remedies)}. "
                "Then run `mednet erase` again."
            )
