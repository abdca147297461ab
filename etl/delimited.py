"""CSV and TSV files as people save them, read with the line that each row starts on."""

import csv
import gzip
import re
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from functools import partial
from io import TextIOWrapper
from itertools import dropwhile, islice
from pathlib import Path
from typing import NamedTuple

from .errors import EtlError
from .limits import FIELD_CHARACTERS, HARMLESS_BYTES, LINE_CHARACTERS, check_unpacked_size

_FIRST_ROW_WITHIN_LINES = 50
_QUOTED = re.compile(r'"[^"]*"')


class FirstRow(NamedTuple):
    line: int
    delimiter: str
    fields: list[str]


def find_first_row(
    path: Path,
    encoding: str,
    delimiters: str,
    fit: Callable[[FirstRow], tuple[int, ...]],
    preamble: re.Pattern[str] | None = None,
) -> FirstRow | None:
    """The line and the delimiter with the best `fit`, below any lines of `preamble`; None if it is empty.

    Of delimiters that fit alike, the first that stands outside quotes is taken.
    """
    csv.field_size_limit(FIELD_CHARACTERS)
    with closing(_lines(path, encoding)) as lines:
        numbered = dropwhile(lambda each: preamble and preamble.fullmatch(each[1]), enumerate(lines, 1))
        readings = [
            FirstRow(number, delimiter, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)))
            for number, line in islice(numbered, _FIRST_ROW_WITHIN_LINES)
            if line.strip() and len(line) < FIELD_CHARACTERS
            for delimiter in _likeliest_first(delimiters, line)
        ]
    return max(readings, key=fit, default=None)


def read_rows(path: Path, encoding: str, delimiter: str, first_line: int) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not blank, from `first_line` on."""
    lines = islice(_lines(path, encoding), first_line - 1, None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = first_line
    try:
        for row in reader:
            if row and (row[0].strip() or "".join(row).strip()):  # the first field usually settles it
                yield line, row
            line = first_line + reader.line_num
    except csv.Error as error:
        if "field limit" in str(error):
            raise EtlError(_too_long(path, line)) from error
        raise EtlError(
            f"{path.name}, line {line}: a quote is not closed where its field ends; "
            'put the whole field in quotes, and write a quote inside it as "".'
        ) from error


def _likeliest_first(delimiters: str, line: str) -> list[str]:
    unquoted = _QUOTED.sub("", line)
    return sorted(delimiters, key=lambda delimiter: delimiter not in unquoted)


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
    except (UnicodeError, LookupError) as error:
        raise EtlError(
            f"{path.name} is not {encoding.removesuffix('-sig').upper()} text; name its encoding with "
            "--encoding, such as cp1252 (Excel's CSV) or utf-16 (Excel's Unicode text)."
        ) from error
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise EtlError(f"{path.name} is damaged or not gzip ({error}); copy or export it again.") from error


def _too_long(path: Path, line: int) -> str:
    return (
        f"{path.name}, line {line}: a field is over the limit of {FIELD_CHARACTERS:,} characters; "
        "shorten it, or look for a quote that is never closed."
    )
