"""Remove a person from both databases and from every file under the home folder."""

import shutil
from pathlib import Path

from ...etl.erase import erase_doctor
from ...gnn.data.storage import SNAPSHOT, read_snapshot, write_snapshot
from ...store.catalogue import ERASE
from ...store.pending import forget_doctor
from ...store.runs import running
from ...store.site import Site
from ...store.snapshots import catch_up


def erase(site: Site, doctor_id: str) -> None:
    """Safe to repeat, which finishes one that was cut off. Models hold no doctors' ids or rows."""
    with running(site, ERASE):
        erase_doctor(site.engine, site.graph, doctor_id)
        catch_up(site)
        for draft in (site.home / "snapshots").glob(".*/"):  # left by a job that was killed
            shutil.rmtree(draft)
        for manifest in list((site.home / "snapshots").rglob("manifest.json")):
            _rewrite_without(manifest.parent, doctor_id)
        forget_doctor(site, doctor_id)
        shutil.rmtree(site.home / "reports", ignore_errors=not (site.home / "reports").exists())


def _rewrite_without(folder: Path, doctor_id: str) -> None:
    if SNAPSHOT.is_one(folder):
        snapshot = read_snapshot(folder)
        if doctor_id in snapshot.doctors.index:
            write_snapshot(snapshot.select(doctor=snapshot.doctors.index != doctor_id), folder)
