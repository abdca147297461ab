"""A CSV or TSV file with a header, as the source of one table."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from sqlalchemy import Table

from ..delimited import FirstRow, QuotingError, find_first_row, read_rows
from ..errors import EtlError
from .options import ImportOptions
from .sources import BATCH_BYTES, BATCH_ROWS, Batch, Source, Wanted, batch_of, shown, unused

_PSQL_FOOTER = re.compile(r"\(\d+ rows?\)")
_OTHER_FORMS = (
    "Or say how the file is written: --quoting none if its quotes are plain text, --quoting csv if they "
    r"enclose fields, and --escapes backslash if it has \" or \n, as from MySQL or from COPY in Postgres."
)


def delimited_source(path: Path, table: Table, wanted: Wanted, options: ImportOptions) -> Source:
    def fit(row: FirstRow) -> tuple[int, ...]:
        """The header shows most of our columns. What stands above it is a title."""
        return wanted.count_in(row.fields), -row.line, len(row.fields)

    delimiters = "\t,;|" if ".tsv" in path.name.lower() else ",;\t|"
    header = find_first_row(path, options.encoding, delimiters, fit)
    if header is None:
        raise EtlError(f"{path.name} is empty; give it a header line, or remove it.")
    positions = wanted.locate(header.fields, path.name)
    read = partial(_batches, path, options, header, positions)
    ignored = unused(header.fields, positions)
    return Source(path.name, table, list(positions), read, options, ignored=ignored, is_delimited=True)


def _rows(path: Path, options: ImportOptions, header: FirstRow) -> Iterator[tuple[int, list[str]]]:
    try:
        yield from read_rows(path, options.encoding, header, options.quoting, options.escapes)
    except QuotingError as error:
        raise EtlError(f"{error} {_OTHER_FORMS}") from error


def _is_filler(row: list[str], header: FirstRow) -> bool:
    """The header, which comes again in files that were joined together, or psql's count of rows."""
    return row == header.fields or (len(row) == 1 and bool(_PSQL_FOOTER.fullmatch(row[0])))


def _batches(
    path: Path, options: ImportOptions, header: FirstRow, positions: dict[str, int]
) -> Iterator[Batch]:
    width, needed = len(header.fields), max(positions.values(), default=0) + 1
    lines, rows, faults, characters = [], [], {}, 0
    for line, row in _rows(path, options, header):
        if _is_filler(row, header):
            continue
        if len(row) != width:
            if len(row) < needed or "".join(row[width:]).strip():
                faults[len(rows)] = _wrong_width(row, header)
            row += [""] * (width - len(row))
        lines.append(line)
        rows.append(row)
        characters += sum(map(len, row))
        if len(rows) == BATCH_ROWS or characters > BATCH_BYTES:
            yield replace(batch_of(lines, rows, positions), faults=faults)
            lines, rows, faults, characters = [], [], {}, 0
    if rows:
        yield replace(batch_of(lines, rows, positions), faults=faults)


def _wrong_width(row: list[str], header: FirstRow) -> str:
    remedy = "quote a field that holds the delimiter" if len(row) > len(header.fields) else "add the others"
    if any(header.delimiter in field or "\\" in field for field in row):
        remedy += ", or see --quoting and --escapes"
    text = shown(header.delimiter.join(row), 500)
    return f"{text} has {len(row)} of the header's {len(header.fields)} fields ({remedy})"
