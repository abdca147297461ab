"""Remove erased doctors from the files that we wrote under the home. Every other file is only listed."""

import os
import re
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ...etl.erase import Erased
from ...gnn.data.folder import MANIFEST
from ...gnn.data.rules import ANYONE
from ...gnn.data.storage import FILES, SNAPSHOT, read_as_written, write_snapshot
from ...gnn.errors import GnnError
from ...gnn.lifecycle.folder import MODEL
from ...store.access import access_file
from ...store.encoders import encoder_folder
from ...store.pending import forget_doctor, sample_files, samples_folder
from ...store.servers.background import background_log
from ...store.site import Site

IGNORE_FILE = "erase-ignore.txt"  # the user's word that some of their files hold no doctor
CLEARED_FILE = "erasures.json"  # how far this home has followed the erasures
# Ours, under the home. The servers' folders are erased through the servers, and the rest name no doctor.
NAMELESS = (
    "postgres",
    "neo4j",
    "servers.json",
    "servers.lock",
    ".servers????????",
    "lost+found",
    "demo.json",
    "snapshots/working/position.json",
    "models/release-*/manifest.json",
    "models/release-*/weights.safetensors",
    "models/.release-*",
    "cache/sentences-*",
    "cache/papers",
    IGNORE_FILE,
    CLEARED_FILE,
)
# Ours too, and made again when they are needed.
DISPOSABLE = ("reports", "cache/import", "snapshots/.working.*")
SNAPSHOT_DRAFT = re.compile(r"\..+\.\w+/(new|old)")  # as `FolderFormat.writing` leaves it when killed
SCORED_LISTS = re.compile(r"\.?lists-\d+-of-\d+\.parquet")  # of `mednet score`; the dot marks a draft


def erase_from_files(site: Site, erased: Erased) -> dict[Path, str]:
    """Goes on past every failure. Gives each path that may still hold one of them, and why."""
    home = site.home
    eraser = _Eraser(site, erased)
    eraser.attempt(eraser.read_ignored, home / IGNORE_FILE)
    eraser.attempt(eraser.samples, samples_folder(site))
    eraser.attempt(_empty, background_log(home))
    eraser.attempt(eraser.folder, home)
    return eraser.left


@dataclass
class _Eraser:
    site: Site
    erased: Erased
    ignored: list[str] = field(default_factory=list)
    left: dict[Path, str] = field(default_factory=dict)

    def attempt(self, step: Callable[[Path], None], path: Path) -> None:
        try:
            step(path)
        except OSError as error:
            self.left[path] = f"cannot be read or written ({error.strerror or error})"
        except (GnnError, pa.ArrowException) as error:
            cause = str(error).partition("\n")[0].partition("; ")[0]  # without the remedy of other commands
            self.left[path] = f"cannot be rewritten ({cause})"

    def read_ignored(self, file: Path) -> None:
        if file.exists():
            lines = file.read_text(encoding="utf-8-sig", errors="replace").splitlines()
            self.ignored = [line.strip().rstrip("/") for line in lines]

    def samples(self, _: Path) -> None:
        found = set[str]()
        for file in sample_files(self.site):
            with suppress(OSError, KeyError, pa.ArrowException):
                found.update(self._erased_in(file, "doctor_id"))
        for doctor_id in found or [ANYONE]:  # at least once, to drop the drafts and what cannot be read
            forget_doctor(self.site, doctor_id)

    def folder(self, folder: Path) -> None:
        home = self.site.home
        with os.scandir(folder) as entries:
            names = {entry.name for entry in entries}
        if folder != home and ("PG_VERSION" in names or access_file(folder).name in names):
            return self._list(folder, "is another home or a database's folder")
        if snapshot := self._snapshot_files(folder, names):
            self.attempt(lambda _: self._snapshot(folder, snapshot), folder)
        done = snapshot | MODEL.own_files(folder)  # a model holds no doctor's id or row
        if folder == samples_folder(self.site):
            done = {file.name for file in sample_files(self.site)}
        for name in sorted(names - done):
            self.attempt(self._entry, folder / name)

    def _entry(self, path: Path) -> None:
        home = self.site.home
        if self._matches(path, NAMELESS) or path in (
            background_log(home),
            encoder_folder(self.site.settings),
        ):
            return
        if path.is_symlink():
            if not Path(os.path.realpath(path)).is_relative_to(home.resolve()):
                self._list(path, "leads out of the home")
        elif path.is_dir() and self._matches(path, DISPOSABLE):
            shutil.rmtree(path)
        elif path.is_dir():
            self.folder(path)
        elif path.is_file() and SCORED_LISTS.fullmatch(path.name):
            self._scored_lists(path)
        elif path.is_file():
            self._list(path, "is not mednet's, and was not read")

    def _list(self, path: Path, why: str) -> None:
        inside = (each for each in (path, *path.parents) if self.site.home in each.parents)
        if not any(self._matches(each, self.ignored) for each in inside):
            self.left[path] = why

    def _matches(self, path: Path, patterns: tuple[str, ...] | list[str]) -> bool:
        name = path.relative_to(self.site.home).as_posix()
        return any(name == pattern or fnmatchcase(name, pattern) for pattern in patterns)

    def _snapshot_files(self, folder: Path, names: set[str]) -> set[str]:
        """By its manifest, or without one if the folder can only be ours."""
        is_ours = _is_draft(folder) or folder == self._working
        return names & (SNAPSHOT.own_files(folder) or ({*FILES, MANIFEST} if is_ours else set()))

    def _snapshot(self, folder: Path, own: set[str]) -> None:
        if _is_draft(folder):
            return _delete_files(folder, own)
        try:
            if not self._is_cleared(folder):
                snapshot = read_as_written(folder)
                ids = snapshot.doctors.index
                write_snapshot(snapshot.select(doctor=~ids.isin(self.erased.among(ids))), folder)
        except GnnError:
            if folder != self._working:
                raise
            _delete_files(folder, own)  # it is exported again

    def _is_cleared(self, snapshot: Path) -> bool:
        """Its other files name doctors only by their rows in this one, so damage to them does not matter."""
        with suppress(OSError, pa.ArrowException):
            return not self._erased_in(snapshot / "doctor.parquet", "id")
        return False

    def _scored_lists(self, file: Path) -> None:
        if file.name.startswith("."):
            return file.unlink(missing_ok=True)
        if found := self._erased_in(file, "doctor_id"):
            draft = file.with_name(f".{file.name}")
            pq.write_table(pq.read_table(file, filters=[("doctor_id", "not in", found)]), draft)
            draft.replace(file)

    def _erased_in(self, file: Path, column: str) -> list[str]:
        ids = pq.read_table(file, columns=[column])[0].unique().to_pylist()
        return self.erased.among(map(str, ids))

    @property
    def _working(self) -> Path:
        return self.site.home / "snapshots" / "working"


def _is_draft(folder: Path) -> bool:
    return bool(SNAPSHOT_DRAFT.fullmatch(f"{folder.parent.name}/{folder.name}"))


def _delete_files(folder: Path, names: set[str]) -> None:
    """The user's files beside them stay."""
    for name in names:
        (folder / name).unlink()
    with suppress(OSError):
        folder.rmdir()
        folder.parent.rmdir()


def _empty(log: Path) -> None:
    """The demo's console may still be writing to it."""
    if log.is_file():
        log.write_bytes(b"")
