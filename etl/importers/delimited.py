"""CSV and TSV files as people save them, read with the line that each row starts on."""

import csv
import gzip
import re
import zlib
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from io import TextIOWrapper
from itertools import islice
from pathlib import Path

from sqlalchemy import Table

from ..errors import EtlError
from .limits import FIELD_CHARACTERS, HARMLESS_BYTES, LINE_CHARACTERS, check_unpacked_size
from .options import ImportOptions
from .sources import BATCH_ROWS, Batch, Source, Wanted, batch_of, shown, unused

_HEADER_WITHIN_LINES = 50
_BATCH_CHARACTERS = 30_000_000
_PSQL_FOOTER = re.compile(r"\(\d+ rows?\)")


@dataclass(frozen=True)
class _Header:
    line: int
    delimiter: str
    names: list[str]


def delimited_source(path: Path, table: Table, wanted: Wanted, options: ImportOptions) -> Source:
    csv.field_size_limit(FIELD_CHARACTERS)
    header = _find_header(path, wanted, options.encoding)
    positions = wanted.locate(header.names, path.name)
    read = partial(_batches, path, options.encoding, header, positions)
    return Source(path.name, table, list(positions), read, options, ignored=unused(header.names, positions))


def _find_header(path: Path, wanted: Wanted, encoding: str) -> _Header:
    """The line, and the delimiter, that show most of our columns. What stands above is a title."""
    delimiters = "\t,;|" if ".tsv" in path.name.lower() else ",;\t|"
    with closing(_lines(path, encoding)) as lines:
        candidates = [
            _Header(number, delimiter, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)))
            for number, line in enumerate(islice(lines, _HEADER_WITHIN_LINES), 1)
            if line.strip() and len(line) < FIELD_CHARACTERS
            for delimiter in delimiters
        ]
    if not candidates:
        raise EtlError(f"{path.name} is empty; give it a header line, or remove it.")
    return max(candidates, key=lambda found: (wanted.count_in(found.names), -found.line, len(found.names)))


def _lines(path: Path, encoding: str) -> Generator[str]:
    is_packed = path.suffix.lower() == ".gz"
    unpacked, next_check = 0, HARMLESS_BYTES
    try:
        with path.open("rb") as raw, TextIOWrapper(gzip.open(raw) if is_packed else raw, encoding) as file:
            for number, line in enumerate(iter(partial(file.readline, LINE_CHARACTERS), ""), 1):
                if len(line) == LINE_CHARACTERS:
                    raise EtlError(_too_long(path, number))
                if is_packed and (unpacked := unpacked + len(line)) > next_check:
                    check_unpacked_size(path.name, unpacked, raw.tell())
                    next_check += HARMLESS_BYTES
                yield line
    except UnicodeError as error:
        raise EtlError(
            f"{path.name} is not {encoding.removesuffix('-sig').upper()} text; name its encoding with "
            "--encoding, such as cp1252 (Excel's CSV) or utf-16 (Excel's Unicode text)."
        ) from error
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise EtlError(f"{path.name} is damaged or not gzip ({error}); copy or export it again.") from error


def _rows(path: Path, encoding: str, header: _Header) -> Iterator[tuple[int, list[str]]]:
    below_header = islice(_lines(path, encoding), header.line, None)
    reader = csv.reader(below_header, delimiter=header.delimiter, skipinitialspace=True, strict=True)
    line = header.line + 1
    try:
        for row in reader:
            if row and not _is_filler(row, header):
                yield line, row
            line = header.line + reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            raise EtlError(_too_long(path, line)) from error
        raise EtlError(
            f"{path.name}, line {line}: a quote is not closed where its field ends; "
            'put the whole field in quotes, and write a quote inside it as "".'
        ) from error


def _is_filler(row: list[str], header: _Header) -> bool:
    """An empty row, the header again (from files joined together) or psql's count of rows."""
    if len(row) == 1 and _PSQL_FOOTER.fullmatch(row[0]):
        return True
    return row == header.names or not (row[0].strip() or "".join(row).strip())


def _batches(path: Path, encoding: str, header: _Header, positions: dict[str, int]) -> Iterator[Batch]:
    width, needed = len(header.names), max(positions.values(), default=0) + 1
    lines, rows, faults, characters = [], [], {}, 0
    for line, row in _rows(path, encoding, header):
        if len(row) != width:
            if len(row) < needed or "".join(row[width:]).strip():
                faults[len(rows)] = _wrong_width(row, header)
            row += [""] * (width - len(row))
        lines.append(line)
        rows.append(row)
        characters += sum(map(len, row))
        if len(rows) == BATCH_ROWS or characters > _BATCH_CHARACTERS:
            yield replace(batch_of(lines, rows, positions), faults=faults)
            lines, rows, faults, characters = [], [], {}, 0
    if rows:
        yield replace(batch_of(lines, rows, positions), faults=faults)


def _wrong_width(row: list[str], header: _Header) -> str:
    remedy = "quote a field that holds the delimiter" if len(row) > len(header.names) else "add the others"
    text = shown(header.delimiter.join(row), 500)
    return f"{text} has {len(row)} of the header's {len(header.names)} fields ({remedy})"


def _too_long(path: Path, line: int) -> str:
    return (
        f"{path.name}, line {line}: a field is over the limit of {FIELD_CHARACTERS:,} characters; "
        "shorten it, or look for a quote that is never closed."
    )
