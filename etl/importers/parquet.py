"""Parquet files. Their typed columns become text, so that one set of rules reads every input."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pyarrow as pa
from pyarrow.parquet import ColumnChunkMetaData, ParquetFile
from sqlalchemy import Double, Table

from ..errors import EtlError
from ..limits import check_unpacked_size
from .arrow import pc
from .lists import MAY_HOLD_LISTS
from .options import ImportOptions
from .sources import BATCH_BYTES, BATCH_ROWS, Batch, Source, Wanted, as_text, unused

_FEW_ROWS = 16


def parquet_source(path: Path, table: Table, wanted: Wanted, options: ImportOptions) -> Source:
    with _opened(path) as file:
        schema = file.schema_arrow
    header = schema.names
    positions = wanted.locate(header, path.name)
    for column, field in zip(positions, map(schema.field, positions.values()), strict=True):
        if pa.types.is_nested(field.type) and not (column in MAY_HOLD_LISTS and _is_list(field.type)):
            raise _inexact(path, field.name, field.type)
    read = partial(_batches, path, table, {column: header[at] for column, at in positions.items()})
    return Source(path.name, table, list(positions), read, options, "row", ignored=unused(header, positions))


@contextmanager
def _opened(path: Path, dictionaries: Sequence[str] = ()) -> Iterator[ParquetFile]:
    try:
        with ParquetFile(path, read_dictionary=dictionaries) as file:
            yield file
    except (pa.ArrowException, OSError) as error:
        cause = str(error).splitlines()[0]
        raise EtlError(f"{path.name} cannot be read as Parquet ({cause}); export it again.") from error


def _batches(path: Path, table: Table, headers: dict[str, str]) -> Iterator[Batch]:
    first, columns = 1, list(set(headers.values()))
    fractions = {column.name for column in table.columns if isinstance(column.type, Double)}
    batch_rows = min(BATCH_ROWS, BATCH_BYTES // _widest_row(path, columns) or 1)
    with _opened(path) as file:
        if not file.num_row_groups:  # Arrow 18 fails on such a file
            return
        for rows in file.iter_batches(batch_rows, columns=columns):
            cells = {
                ours: _as_text(rows[theirs], theirs, path, ours in fractions)
                for ours, theirs in headers.items()
            }
            yield Batch(range(first, first + len(rows)), cells)
            first += len(rows)


def _widest_row(path: Path, columns: list[str]) -> int:
    """The most bytes that a row can take, once the whole file has proved to be within the limit.

    Its own sizes do not tell: a value is stored once, however many rows repeat it.
    """
    packed, unpacked, widest = path.stat().st_size, 0, 1
    with _opened(path) as file:
        groups = [file.metadata.row_group(at) for at in range(file.num_row_groups)]
        chunks = [group.column(at) for group in groups for at in range(group.num_columns)]
        fixed = {column.path: column.length for column in file.schema}  # bytes of a value, or 0 if they vary
    check_unpacked_size(path.name, sum(group.total_byte_size for group in groups), packed)
    for leaf in (
        leaf for leaf in fixed if leaf in columns or leaf.rsplit(".", 2)[0] in columns
    ):  # tags.list.element
        own, longest = [chunk for chunk in chunks if chunk.path_in_schema == leaf], 0
        for total, most in _sizes(path, own, max(fixed[leaf], 1)):
            unpacked, longest = unpacked + total, max(longest, most)
            check_unpacked_size(path.name, unpacked, packed)
        widest += longest
    return widest


def _sizes(path: Path, chunks: list[ColumnChunkMetaData], fixed_bytes: int) -> Iterator[tuple[int, int]]:
    """For stretch after stretch of one column: the bytes of all its values, and of the longest."""
    if not chunks or chunks[0].physical_type != "BYTE_ARRAY":
        yield sum(chunk.num_values for chunk in chunks) * fixed_bytes, fixed_bytes
        return
    # Read as a dictionary, a repeated value stays one. Arrow cannot read the delta encodings so.
    column = [chunks[0].path_in_schema]
    is_delta = any(encoding.startswith("DELTA") for chunk in chunks for encoding in chunk.encodings)
    with _opened(path, [] if is_delta else column) as file:
        for rows in file.iter_batches(_FEW_ROWS if is_delta else BATCH_ROWS, columns=column):
            values = rows[0].flatten() if _is_list(rows[0].type) else rows[0]
            if isinstance(values, pa.DictionaryArray):
                lengths = pc.binary_length(values.dictionary).take(values.indices)
                yield pc.sum(lengths, min_count=0).as_py(), pc.max(lengths).as_py() or 0
            else:
                yield values.nbytes, values.nbytes


def _as_text(values: pa.Array, column: str, path: Path, takes_fractions: bool) -> pa.Array:
    try:
        if isinstance(values, pa.DictionaryArray):
            values = values.dictionary_decode()
        if pa.types.is_timestamp(values.type):
            values = _finite(values).cast(pa.timestamp("us", "UTC" if values.type.tz else None), safe=False)
        elif pa.types.is_floating(values.type) and not takes_fractions:
            values = _whole_numbers(values)
        elif (
            pa.types.is_decimal(values.type) or isinstance(values.type, pa.UuidType) or _is_list(values.type)
        ):
            values = pa.array(map(as_text, values.to_pylist()), pa.string())
        return values.cast(pa.string())
    except (pa.ArrowException, ValueError) as error:
        raise _inexact(path, column, values.type) from error


def _is_list(kind: pa.DataType) -> bool:
    return (pa.types.is_list(kind) or pa.types.is_large_list(kind)) and not pa.types.is_nested(
        kind.value_type
    )


def _inexact(path: Path, column: str, kind: pa.DataType) -> EtlError:
    return EtlError(
        f"{path.name}, column {column}: its {kind} values have no exact reading; store it as text."
    )


def _finite(times: pa.Array) -> pa.Array:
    """Exports of Postgres's infinities hold the largest numbers that there are."""
    return pc.if_else(
        pc.is_in(times.cast(pa.int64()), pa.array([2**63 - 1, 1 - 2**63, -(2**63)])), None, times
    )


def _whole_numbers(values: pa.Array) -> pa.Array:
    """pandas stores whole numbers with gaps as floats, which are exact only up to 2**53."""
    numbers = values.to_numpy(zero_copy_only=False)
    if (abs(numbers) > 2**53).any():
        raise ValueError("digits were lost")
    return pa.array(numbers, from_pandas=True).cast(pa.int64())
