"""Snapshots on disk: one Parquet file for each type of node and edge."""

from pathlib import Path

import pandas as pd

from .folder import FolderFormat
from .relations import Relation
from .snapshot import Snapshot

SNAPSHOT = FolderFormat("snapshot", version=1, remedy="write one with `mednet export DIR`")


def write_snapshot(snapshot: Snapshot, folder: Path) -> None:
    frames = {_file(kind): frame for kind, frame in (*snapshot.nodes.items(), *snapshot.edges.items())}
    rows = {name: len(frame) for name, frame in frames.items()}
    with SNAPSHOT.writing(folder, now=snapshot.now, rows=rows) as draft:
        for name, frame in frames.items():
            frame.to_parquet(draft / name, index=frame.index.name == "id")


def read_snapshot(folder: Path | str) -> Snapshot:
    folder = Path(folder)
    manifest = SNAPSHOT.manifest(folder)
    nodes, edges = {}, {}
    for name in manifest["rows"]:
        words, frame = Path(name).stem.split("-"), pd.read_parquet(folder / name)
        if len(words) == 1:
            nodes[words[0]] = frame
        else:
            edges[Relation(*words)] = frame
    return Snapshot(nodes, edges, manifest["now"])


def _file(kind: str | Relation) -> str:
    return f"{kind if isinstance(kind, str) else '-'.join(kind)}.parquet"
