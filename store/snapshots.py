"""The working snapshot: an export of the graph, patched with what a follower would read since."""

import json
import logging
import shutil
from collections.abc import Collection
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd
from sqlalchemy import Connection, select

from ..etl.export import change_of, changed_rows_sql, declared_types, export_graph, export_tables
from ..etl.sync.position import Position, read_position, synced_at
from ..etl.sync.queue import Queued, note_reflected, prune_queue, reflected
from ..etl.sync.run import enforce_rules
from ..etl.sync.tables import frozen_tables
from ..etl.sync.unseen import Mark, unseen_since, unseen_sql
from ..gnn.data.change import Change
from ..gnn.data.dates import with_plausible_dates
from ..gnn.data.patch import patched
from ..gnn.data.snapshot import Snapshot
from ..gnn.data.storage import read_as_written, write_snapshot
from ..gnn.errors import GnnError
from ..schema.tables import questions
from .site import Site
from .sync import sync_site

log = logging.getLogger(__name__)

POSITION_FILE = "position.json"
POSITION_FORMAT = 1
MOST_PATCHED = 1_000_000  # keys, beyond which an export takes less memory
ANONYMOUS = select(questions.c.id, questions.c.author_id).where(questions.c.is_anonymous)


@dataclass(frozen=True, eq=False)
class Affected:
    """Who and what has changed `after` a position of the queue.

    `doctor_ids` are new, changed or have acted; `question_ids` are new or changed themselves.
    `ranking_moved` says that an event or a question has come, changed or gone, which bears on every list.
    `has_vacancies` says that a route has ended with no answer.
    """

    after: int
    doctor_ids: set[str]
    question_ids: set[str]
    ranking_moved: bool
    has_vacancies: bool


@dataclass(frozen=True, eq=False)
class CaughtUp(Affected):
    """The graph as the sync of `as_of` left it, and what the published lists do not reflect of it."""

    snapshot: Snapshot
    folder: Path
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
            enforce_rules(tables, site.graph, later, site.settings.view_list_size)
        note_reflected(tables.connection, replace(seen, number=through))


def prune(site: Site) -> None:
    """A refresh or rollback will read the log from where it caught up, however long it runs."""
    with site.locks.holding("graph"), site.engine.begin() as connection:
        if site.locks.is_free("training", "lists"):
            prune_queue(connection)


def catch_up(site: Site, full: bool = False) -> CaughtUp:
    """Sync, then patch the working snapshot; export it afresh if `full`, or if patching cannot be trusted."""
    folder = _working_folder(site)
    with site.locks.holding("graph"):
        sync_site(site)
        with frozen_tables(site.engine, site.progress) as tables:
            connection = tables.connection
            position, as_of = read_position(connection), synced_at(connection)
            after, then = reflected(connection), _saved_position(folder)
            queued = Queued.read(connection, after)
            actors = queued.visible_actors({id: author for id, author in connection.execute(ANONYMOUS)}.get)
            change = _change_since(connection, then, only_synced=True)[0] if then and not full else None
        snapshot = _patched(site, folder, change) if change else _exported(site, folder)
        (folder / POSITION_FILE).write_text(json.dumps({"format": POSITION_FORMAT, **asdict(position)}))
    doctor_ids = _among(snapshot.doctors, None if queued.bulk & {"doctor", "activity"} else actors)
    question_ids = _among(snapshot.questions, None if "question" in queued.bulk else queued.of("question"))
    affected = after, doctor_ids, question_ids, queued.moves_ranking, queued.has_vacancies
    return CaughtUp(*affected, with_plausible_dates(snapshot), folder, as_of, position, site)


def read_from_tables(site: Site) -> tuple[Snapshot, Mark]:
    """The site as Postgres has it now, synced or not. It waits for no job, and writes nothing."""
    folder = _working_folder(site)
    then = _saved_position(folder)  # first, so that the snapshot is at least as new
    old = _usable_snapshot(folder) if then else None
    with frozen_tables(site.engine, site.progress) as tables:
        start = then if then and old else read_position(tables.connection)
        change, mark = _change_since(tables.connection, start, only_synced=False)
        snapshot = patched(old, change) if old and change else export_tables(tables)
    return with_plausible_dates(snapshot), mark


def _change_since(connection: Connection, then: Position, only_synced: bool) -> tuple[Change | None, Mark]:
    """None if only an export will do, as after an erasure, when the log no longer says whom to take out."""
    # The snapshot's time is not saved, so all that the clock has ever turned is read again.
    mark = Mark(then, datetime.fromtimestamp(0, UTC))
    unseen = unseen_since(connection, mark, unseen_sql([changed_rows_sql()], only_synced, MOST_PATCHED))
    if (keys := unseen.changes) is None or keys.bulk or keys.size > MOST_PATCHED:
        return None, unseen.mark
    return change_of(keys.keys, *unseen.columns), unseen.mark


def _working_folder(site: Site) -> Path:
    return site.home / "snapshots" / "working"


def _usable_snapshot(folder: Path) -> Snapshot | None:
    try:
        snapshot = read_as_written(folder)
    except GnnError:
        log.warning("The working snapshot is damaged; exporting the site again")
        return None
    is_whole = declared_types() <= {*snapshot.nodes, *snapshot.edges}  # an upgrade may have added one
    return snapshot if is_whole else None


def _saved_position(folder: Path) -> Position | None:
    try:
        saved = json.loads((folder / POSITION_FILE).read_bytes())
        return (
            Position(saved["lineage"], int(saved["number"])) if saved["format"] == POSITION_FORMAT else None
        )
    except (OSError, ValueError, KeyError, TypeError):
        return None


def _patched(site: Site, folder: Path, change: Change) -> Snapshot:
    if not (old := _usable_snapshot(folder)):
        return _exported(site, folder)
    snapshot = patched(old, change)
    if change.nodes or change.edges or snapshot.now != old.now:
        write_snapshot(snapshot, folder)
    return snapshot


def _exported(site: Site, folder: Path) -> Snapshot:
    snapshot = export_graph(site.graph, site.progress)
    shutil.rmtree(folder, ignore_errors=True)  # `write_snapshot` would not replace a damaged one
    write_snapshot(snapshot, folder)
    return snapshot


def _among(nodes: pd.DataFrame, ids: Collection[str] | None) -> set[str]:
    return set(nodes.index if ids is None else nodes.index[nodes.index.isin(ids)])
