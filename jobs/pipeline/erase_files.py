"""Remove a doctor from the files that we wrote under the home. A user's own files are only named."""

import logging
import os
import re
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ...gnn.data.folder import MANIFEST
from ...gnn.data.storage import FILES, SNAPSHOT, read_as_written, write_snapshot
from ...gnn.errors import GnnError
from ...store.access import access_file
from ...store.pending import forget_doctor, samples_folder
from ...store.site import Site
from .mentions import Mention, find_mention

NEVER_SEARCHED = {"postgres", "neo4j", "servers.json", "servers.lock", "lost+found"}
SNAPSHOT_DRAFT = re.compile(r"\..+\.\w+/(new|old)")  # as `FolderFormat.writing` leaves it when killed
SCORED_LISTS = re.compile(r"\.?lists-\d+-of-\d+\.parquet")  # of `mednet score`; the dot marks a draft

log = logging.getLogger(__name__)


def erase_from_files(site: Site, doctor_id: str) -> list[str]:
    """Goes on past every failure, and gives what the user has yet to do."""
    home = site.home
    eraser = _Eraser(home, doctor_id)
    eraser.attempt(lambda _: forget_doctor(site, doctor_id), samples_folder(site))
    eraser.attempt(_delete, home / "reports")
    if not (home / "snapshots").is_symlink():
        for draft in (home / "snapshots").glob(".working.*"):
            eraser.attempt(_delete, draft)
    eraser.attempt(eraser.folder, home)
    return list(eraser.remedies.values())


@dataclass(frozen=True)
class _Eraser:
    home: Path
    doctor_id: str
    remedies: dict[Path, str] = field(default_factory=dict)

    def attempt(self, step: Callable[[Path], None], path: Path) -> None:
        try:
            step(path)
        except OSError as error:
            self.remedies[path] = f"let erase read and write {path} ({error.strerror or error}), or delete it"
        except (GnnError, pa.ArrowException) as error:
            cause = str(error).partition("\n")[0].partition("; ")[0]  # without the remedy of other commands
            self.remedies[path] = f"delete {path}, which cannot be rewritten ({cause})"

    def folder(self, folder: Path) -> None:
        with os.scandir(folder) as entries:
            names = {entry.name for entry in entries}
        if folder == self.home:
            names -= NEVER_SEARCHED
        elif "PG_VERSION" in names or access_file(folder).name in names:
            return log.warning("%s is a database's folder or another home, and was not searched.", folder)
        if own := _snapshot_files(folder, names):
            self.attempt(lambda _: self._snapshot(folder, own), folder)
        for name in sorted(names - own):
            self.attempt(self._entry, folder / name)

    def _entry(self, path: Path) -> None:
        if path.is_symlink():
            if not Path(os.path.realpath(path)).is_relative_to(self.home.resolve()):
                log.warning("%s leads out of the home, and was not searched.", path)
        elif path.is_dir():
            self.folder(path)
        elif path.is_file():
            self._file(path)

    def _snapshot(self, folder: Path, own: set[str]) -> None:
        if SNAPSHOT_DRAFT.fullmatch(f"{folder.parent.name}/{folder.name}"):
            return _delete_draft(folder, own)
        try:
            if not self._is_cleared(folder):
                snapshot = read_as_written(folder)
                write_snapshot(snapshot.select(doctor=snapshot.doctors.index != self.doctor_id), folder)
        except GnnError:
            if folder != self.home / "snapshots" / "working":
                raise
            shutil.rmtree(folder)  # it is exported again

    def _is_cleared(self, snapshot: Path) -> bool:
        """Its other files name doctors only by their rows in this one, so damage to them does not matter."""
        with suppress(OSError, pa.ArrowException):
            return (
                self.doctor_id
                not in pq.read_table(snapshot / "doctor.parquet", columns=["id"])[0].to_pylist()
            )
        return False

    def _file(self, file: Path) -> None:
        is_scored = SCORED_LISTS.fullmatch(file.name)
        if (is_scored and file.name.startswith(".")) or file.is_relative_to(self.home / "cache" / "import"):
            return file.unlink()
        mention = find_mention(file, self.doctor_id)
        if mention is Mention.CERTAIN and is_scored:
            draft = file.with_name(f".{file.name}")
            pq.write_table(pq.read_table(file, filters=[("doctor_id", "!=", self.doctor_id)]), draft)
            draft.replace(file)
        elif mention is Mention.CERTAIN:
            self.remedies[file] = f"delete or edit {file}, which holds the doctor"
        elif mention is Mention.POSSIBLE:
            log.warning("%s may hold the doctor; look, and delete or edit it.", file)


def _snapshot_files(folder: Path, names: set[str]) -> set[str]:
    """Empty unless the folder is a snapshot, or what is left of one."""
    own = names & SNAPSHOT.own_files(folder)
    is_draft = SNAPSHOT_DRAFT.fullmatch(f"{folder.parent.name}/{folder.name}")
    if not own and len(names & FILES) > (0 if is_draft else 1):
        return names & {*FILES, MANIFEST}
    return own


def _delete_draft(folder: Path, own: set[str]) -> None:
    """The user's files, which were being carried over from the old snapshot, stay."""
    for name in own:
        (folder / name).unlink()
    with suppress(OSError):
        folder.rmdir()
        folder.parent.rmdir()


def _delete(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)  # which refuses a link
