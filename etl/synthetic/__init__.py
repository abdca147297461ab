"""A believable site, made up from a seed."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from ...gnn.data.progress import Progress, silent
from ..errors import EtlError
from .draws import LAST_DAY, Size
from .tables import site_tables

__all__ = ["generate"]

SMALLEST_SCALE, LARGEST_SCALE = 0.0005, 10
_TABLE_COUNT = 9
_MARKER = ".generated"


def generate(
    folder: Path,
    scale: float,
    seed: int,
    progress: Progress = silent,
    end: np.datetime64 = LAST_DAY,
    closed_share: float = 0,
) -> dict[str, int]:
    """Write the site's tables into `folder` as CSV files, and return how many rows each has.

    Scale 1 is 254k doctors, 20k questions, 1M publications and 7.8M graph edges. It lives until `end`.
    `closed_share` of the questions get an audience, which changes nothing else.
    """
    if not SMALLEST_SCALE <= scale <= LARGEST_SCALE:
        raise EtlError(f"Scale {scale:g} is out of range; choose from {SMALLEST_SCALE} to {LARGEST_SCALE}.")
    if not 0 <= closed_share <= 1:
        raise EtlError(f"A share of {closed_share:g} closed questions is out of range; choose from 0 to 1.")
    tables = site_tables(np.random.default_rng(seed), replace(Size.at(scale), end=end), closed_share)
    counts = {}
    try:
        _claim(folder, f"scale {scale:g}, seed {seed}\n")
        (folder / "doctor_groups.csv").unlink(missing_ok=True)  # an earlier site's, if this one has none
        for name, table in progress(tables, "Generating tables", _TABLE_COUNT + bool(closed_share)):
            counts[name] = _write(table, folder / f"{name}.csv")
    except OSError as error:
        raise EtlError(f"Cannot write to {folder} ({error.strerror}); choose another folder.") from error
    return counts


def _write(table: pa.Table | pa.RecordBatchReader, path: Path) -> int:
    count = 0
    with csv.CSVWriter(path, table.schema) as writer:
        for batch in table.to_batches() if isinstance(table, pa.Table) else table:
            writer.write(batch)
            count += batch.num_rows
    return count


def _claim(folder: Path, description: str) -> None:
    """Generated tables may replace generated ones, but never join or replace somebody's own."""
    folder.mkdir(parents=True, exist_ok=True)
    has_tables = any({".csv", ".tsv", ".parquet"} & set(path.suffixes) for path in folder.iterdir())
    if has_tables and not (folder / _MARKER).exists():
        raise EtlError(f"{folder} holds tables that were not generated; choose a new or empty folder.")
    (folder / _MARKER).write_text(description, encoding="utf-8")
