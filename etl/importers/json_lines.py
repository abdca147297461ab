"""A JSON Lines file: one object on each line, whose keys are the columns."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from decimal import Decimal
from pathlib import Path
from typing import Any

from sqlalchemy import Table

from ..delimited import read_lines
from ..errors import EtlError
from ..limits import COLUMNS
from ..values import UNSTORABLE
from .lists import MAY_HOLD_LISTS
from .options import ImportOptions
from .sources import Batch, Row, Source, Wanted, as_text, batches_with_faults, shown, unused

Record = dict[str, Any]


def json_lines_source(path: Path, table: Table, wanted: Wanted, options: ImportOptions) -> Source:
    header = _keys(path, options.encoding)
    positions = wanted.locate(header, path.name)
    keys = {column: header[at] for column, at in positions.items()}

    def read() -> Iterator[Batch]:
        return batches_with_faults(
            _rows(path, options.encoding, keys), {name: at for at, name in enumerate(keys)}
        )

    return Source(
        path.name, table, list(keys), read, options, ignored=unused(header, positions), omits_keys=True
    )


def _keys(path: Path, encoding: str) -> list[str]:
    """Those of every line, since writers leave out the keys that have no value."""
    keys: Record = {}
    first_fault = None
    for line, record, fault in _records(path, encoding):
        keys |= dict.fromkeys(record)
        first_fault = first_fault or (fault and f"{path.name}, line {line}: {fault}.")
        if len(keys) > COLUMNS:
            raise EtlError(
                f"{path.name}, line {line}: the file has over {COLUMNS:,} keys; export only the table's."
            )
    if not keys:
        raise EtlError(first_fault or f"{path.name} is empty; export it again, or remove it.")
    return [UNSTORABLE.sub("", key) for key in keys]


def _rows(path: Path, encoding: str, keys: Mapping[str, str]) -> Iterator[Row]:
    for line, record, fault in _records(path, encoding):
        cells = []
        for column, key in keys.items():
            try:
                cells.append(_cell(record[key], column) if key in record else None)
            except ValueError as error:
                cells.append(None)
                fault = fault or f"{key} {error}"
        yield line, cells, fault


def _cell(value: object, column: str) -> str:
    if isinstance(value, str):  # Arrow takes no half character, so it becomes one that is read alike
        return value if value.isascii() else UNSTORABLE.sub("\0", value)
    if isinstance(value, list) and column not in MAY_HOLD_LISTS:
        raise ValueError("is a list (give one value, and a line for each row)")
    if isinstance(value, Decimal) and value.adjusted() >= 15:
        raise ValueError("is a float that may have lost digits (write it as text or as a whole number)")
    return as_text(value) or ""


def _records(path: Path, encoding: str) -> Iterator[tuple[int, Record, str | None]]:
    # Whole numbers stay text, so that no id is too long.
    decode = json.JSONDecoder(
        parse_int=str, parse_float=Decimal, parse_constant=lambda _: None, object_pairs_hook=_flat
    ).decode
    for line, text in enumerate(read_lines(path, encoding), 1):
        if not (text := text.lstrip("\ufeff").strip()):  # each of several joined files may begin with a mark
            continue
        try:
            if not isinstance(record := decode(text), dict):
                raise ValueError("it is a list or a single value")
            yield line, record, None
        except (ValueError, ArithmeticError, RecursionError) as error:
            cause = error.msg if isinstance(error, json.JSONDecodeError) else error
            yield line, {}, f"{shown(text)} is not one JSON object ({cause}; write one object on each line)"


def _flat(pairs: list[tuple[str, Any]]) -> Record:
    """`{"doctor": {"id": 7}}` has the column `doctor.id`, which is our `doctor_id`."""
    flat = []
    for key, value in pairs:
        if isinstance(value, dict):
            flat += [(f"{key}.{inner}", each) for inner, each in value.items()]
        else:
            flat.append((key, value))
    if len(record := dict(flat)) < len(flat):
        [(repeated, _)] = Counter(key for key, _ in flat).most_common(1)
        raise ValueError(f"it has {shown(repeated)} twice")
    return record
