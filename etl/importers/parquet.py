"""Parquet files. Their typed columns become text, so that one set of rules reads every input."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pyarrow as pa
from pyarrow.parquet import ParquetFile
from sqlalchemy import Table

from ..errors import EtlError
from ..limits import check_unpacked_size
from .options import ImportOptions
from .sources import BATCH_ROWS, Batch, Source, Wanted, unused


def parquet_source(path: Path, table: Table, wanted: Wanted, options: ImportOptions) -> Source:
    with _opened(path) as file:
        header = file.schema_arrow.names
        unpacked = sum(file.metadata.row_group(at).total_byte_size for at in range(file.num_row_groups))
    check_unpacked_size(path.name, unpacked, path.stat().st_size)
    positions = wanted.locate(header, path.name)
    read = partial(_batches, path, {column: header[at] for column, at in positions.items()})
    return Source(path.name, table, list(positions), read, options, "row", ignored=unused(header, positions))


@contextmanager
def _opened(path: Path) -> Iterator[ParquetFile]:
    try:
        with ParquetFile(path) as file:
            yield file
    except (pa.ArrowException, OSError) as error:
        cause = str(error).splitlines()[0]
        raise EtlError(f"{path.name} cannot be read as Parquet ({cause}); export it again.") from error


def _batches(path: Path, headers: dict[str, str]) -> Iterator[Batch]:
    first = 1
    with _opened(path) as file:
        for rows in file.iter_batches(BATCH_ROWS, columns=list(set(headers.values()))):
            cells = {ours: _as_text(rows[theirs], theirs, path) for ours, theirs in headers.items()}
            yield Batch(range(first, first + len(rows)), cells)
            first += len(rows)


def _as_text(values: pa.Array, column: str, path: Path) -> pa.Array:
    try:
        if pa.types.is_timestamp(values.type):
            values = values.cast(pa.timestamp("us", "UTC" if values.type.tz else None), safe=False)
        elif pa.types.is_floating(values.type):
            values = _whole_numbers(values)
        elif isinstance(values.type, pa.UuidType):
            values = pa.array([value and str(value) for value in values.to_pylist()])
        return values.cast(pa.string())
    except (pa.ArrowException, ValueError) as error:
        raise EtlError(
            f"{path.name}, column {column}: its {values.type} values have no exact reading; store it as text."
        ) from error


def _whole_numbers(values: pa.Array) -> pa.Array:
    """pandas stores whole numbers with gaps as floats, which are exact only up to 2**53."""
    numbers = values.to_numpy(zero_copy_only=False)
    if (abs(numbers) > 2**53).any():
        raise ValueError("digits were lost")
    return pa.array(numbers, from_pandas=True).cast(pa.int64())
