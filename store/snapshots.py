"""The working snapshot, which jobs keep up to date by patching only what has changed."""

import json
import logging
import shutil
from collections.abc import Collection
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from pathlib import Path

import pandas as pd

from ..etl.export import declared_types, export_graph, patch_snapshot
from ..etl.sync.position import Position, read_position, synced_at
from ..etl.sync.queue import Queued, changes_since, note_reflected, prune_queue, reflected
from ..etl.sync.run import enforce_rules
from ..etl.sync.tables import frozen_tables
from ..gnn.data.dates import with_plausible_dates
from ..gnn.data.snapshot import Snapshot
from ..gnn.data.storage import read_as_written, write_snapshot
from ..gnn.errors import GnnError
from .site import Site
from .sync import sync_site

log = logging.getLogger(__name__)

POSITION_FILE = "position.json"
POSITION_FORMAT = 1


@dataclass(frozen=True, eq=False)
class CaughtUp:
    """The graph as it is now, and who in it has changed since lists were last published.

    `doctor_ids` are new, changed or have acted; `question_ids` are new or changed themselves.
    `ranking_moved` says that an event or a question has come, changed or gone, which bears on every list.
    `has_vacancies` says that a route has ended with no answer.
    `as_of` is the time of the sync that it reflects.
    """

    snapshot: Snapshot
    folder: Path
    doctor_ids: set[str]
    question_ids: set[str]
    ranking_moved: bool
    has_vacancies: bool
    as_of: datetime
    position: Position
    _site: Site

    def done(self) -> None:
        """Call after publishing. What has been synced in the meantime stays owed."""
        settle(self._site, self.position, self.position.number)
        prune(self._site)


def settle(site: Site, seen: Position, through: int) -> None:
    """After writing lists that have `seen` the log so far: note that all lists reflect it up to `through`."""
    with site.locks.holding("graph"), frozen_tables(site.engine, site.progress) as tables:
        if (later := tables.log(queued_after=seen.number)).size:
            # Those syncs could not mend a list or route that was published after them.
            enforce_rules(tables, site.graph, later)
        note_reflected(tables.connection, replace(seen, number=through))


def prune(site: Site) -> None:
    """A refresh or rollback will read the log from where it caught up, however long it runs."""
    with site.locks.holding("graph"), site.engine.begin() as connection:
        if site.locks.is_free("training", "lists"):
            prune_queue(connection)


def catch_up(site: Site, full: bool = False) -> CaughtUp:
    """Sync, then patch the working snapshot; export it afresh if `full`, or if patching cannot be trusted."""
    folder = site.home / "snapshots" / "working"
    with site.locks.holding("graph"):
        sync_site(site)
        with site.engine.begin() as connection:
            position, as_of = read_position(connection), synced_at(connection)
            queued = Queued.read(connection, after=reflected(connection))
            then = _saved_position(folder)
            changes = changes_since(connection, then) if then and not full else None
        # An erasure counts as a bulk change here, since the log no longer says whom to take out.
        snapshot = (
            _patched(site, folder, changes) if changes and not changes.bulk else _exported(site, folder)
        )
        (folder / POSITION_FILE).write_text(json.dumps({"format": POSITION_FORMAT, **asdict(position)}))
    doctor_ids = _among(snapshot.doctors, None if queued.bulk & {"doctor", "activity"} else queued.actors)
    question_ids = _among(snapshot.questions, None if "question" in queued.bulk else queued.of("question"))
    snapshot = with_plausible_dates(snapshot)
    return CaughtUp(
        snapshot,
        folder,
        doctor_ids,
        question_ids,
        queued.moves_ranking,
        queued.has_vacancies,
        as_of,
        position,
        site,
    )


def _saved_position(folder: Path) -> Position | None:
    try:
        saved = json.loads((folder / POSITION_FILE).read_bytes())
        return (
            Position(saved["lineage"], int(saved["number"])) if saved["format"] == POSITION_FORMAT else None
        )
    except (OSError, ValueError, KeyError, TypeError):
        return None


def _patched(site: Site, folder: Path, changes: Queued) -> Snapshot:
    try:
        old = read_as_written(folder)
    except GnnError:
        log.warning("The working snapshot is damaged; exporting it again")
        return _exported(site, folder)
    if not declared_types() <= {*old.nodes, *old.edges}:  # an upgrade has added one
        return _exported(site, folder)
    snapshot = patch_snapshot(site.graph, old, changes.keys)
    if changes.keys or snapshot.now != old.now:
        write_snapshot(snapshot, folder)
    return snapshot


def _exported(site: Site, folder: Path) -> Snapshot:
    snapshot = export_graph(site.graph, site.progress)
    shutil.rmtree(folder, ignore_errors=True)  # `write_snapshot` would not replace a damaged one
    write_snapshot(snapshot, folder)
    return snapshot


def _among(nodes: pd.DataFrame, ids: Collection[str] | None) -> set[str]:
    return set(nodes.index if ids is None else nodes.index[nodes.index.isin(ids)])
