"""Versioned folders, written whole or not at all: the container of snapshots and models."""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import GnnError

MANIFEST = "manifest.json"


@dataclass(frozen=True)
class FolderFormat:
    """A folder whose manifest names its kind, its format version and the checksum of each file."""

    kind: str
    version: int
    remedy: str

    @contextmanager
    def writing(self, folder: Path, **facts: object) -> Iterator[Path]:
        """Yields an empty folder to fill, which then takes the place of `folder`."""
        self.check_replaceable(folder)
        folder = folder.resolve()
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent, prefix=f".{folder.name}.") as scratch:
            draft = Path(scratch, "new")
            draft.mkdir()
            yield draft
            files = {path.name: _checksum(path) for path in sorted(draft.iterdir())}
            manifest = {"kind": self.kind, "version": self.version, **facts, "files": files}
            (draft / MANIFEST).write_text(json.dumps(manifest, indent=2))
            if folder.exists():
                self._carry_over_other_files(folder, draft)
                folder.rename(Path(scratch, "old"))
            draft.rename(folder)

    def manifest(self, folder: Path) -> dict[str, Any]:
        """The manifest, once the folder has proved to be whole and of a format that we read."""
        if not (folder / MANIFEST).is_file():
            raise GnnError(f"{folder} is not a {self.kind}: it has no {MANIFEST}; {self.remedy}")
        try:
            manifest = json.loads((folder / MANIFEST).read_bytes())
            kind, version, files = manifest["kind"], int(manifest["version"]), dict(manifest["files"])
        except (ValueError, KeyError, TypeError) as error:
            raise GnnError(f"{folder / MANIFEST} is damaged; {self.remedy}") from error
        if kind != self.kind:
            raise GnnError(f"{folder} is a {kind}, not a {self.kind}; {self.remedy}")
        if version > self.version:
            raise GnnError(
                f"{folder} has {kind} format {version}, and this release reads up to {self.version}; "
                "upgrade mednet-graph"
            )
        for name, checksum in files.items():
            if not (folder / name).is_file() or _checksum(folder / name) != checksum:
                raise GnnError(f"{folder / name} is missing or damaged; {self.remedy}")
        return manifest

    def check_replaceable(self, folder: Path) -> None:
        """Refuse to write over anything but an empty folder or one of this kind."""
        if folder.exists() and (folder.is_file() or any(folder.iterdir())) and not self.is_one(folder):
            raise GnnError(f"{folder} exists and is not a {self.kind}; name a new or empty folder")

    def is_one(self, folder: Path) -> bool:
        return bool(self.own_files(folder))

    def own_files(self, folder: Path) -> set[str]:
        try:
            manifest = json.loads((folder / MANIFEST).read_bytes())
            return {MANIFEST, *manifest["files"]} if manifest["kind"] == self.kind else set()
        except (OSError, ValueError, KeyError, TypeError):
            return set()

    def _carry_over_other_files(self, folder: Path, draft: Path) -> None:
        own = self.own_files(folder)
        for path in folder.iterdir():
            if path.name not in own:
                shutil.move(path, draft / path.name)


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
