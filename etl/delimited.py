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
from typing import Literal, NamedTuple

from .errors import EtlError
from .limits import FIELD_CHARACTERS, HARMLESS_BYTES, LINE_CHARACTERS, check_unpacked_size

HEADER_WITHIN_LINES = 50
_SNIFFED_CHARACTERS = 2000  # the sniffer's time grows faster than its sample
_QUOTE_IT = 'put the whole field in quotes, and write a quote inside it as "".'
_ESCAPE = re.compile(r"\\.")
# `csv` takes the character after a backslash as it stands, so those that stand for another are spelled out.
_ESCAPED = {
    f"\\{letter}": f"\\{meant}" for letter, meant in zip("ntrbfv0Z", "\n\t\r\b\f\v\0\x1a", strict=True)
}
_ESCAPED |= {r"\N": "", r"\.": ""}  # no value, and the end of Postgres's data

Quoting = Literal["csv", "none"]
Escapes = Literal["backslash", "none"]


class QuotingError(EtlError):
    """The quotes of a file do not say plainly where its fields end."""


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

    `csv.Sniffer` chooses among delimiters that fit alike, and prefers the earlier ones.
    """
    csv.field_size_limit(FIELD_CHARACTERS)
    with closing(read_lines(path, encoding)) as lines:
        numbered = dropwhile(lambda each: preamble and preamble.fullmatch(each[1]), enumerate(lines, 1))
        top = {
            number: line
            for number, line in islice(numbered, HEADER_WITHIN_LINES)
            if line.strip() and len(line) < FIELD_CHARACTERS
        }
    readings = [
        FirstRow(number, delimiter, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)))
        for number, line in top.items()
        for delimiter in delimiters
    ]
    if not readings:
        return None
    best = max(map(fit, readings))
    tied = {row.delimiter: row for row in readings if fit(row) == best}
    return tied[_sniffed(top[next(iter(tied.values())).line], "".join(tied))]


def read_rows(
    path: Path,
    encoding: str,
    first: FirstRow,
    quoting: Quoting | None = None,
    escapes: Escapes | None = None,
) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not blank, from `first` on. Quoting is CSV's by default, unless in doubt."""
    lines = islice(read_lines(path, encoding), first.line - 1, None)
    reader = csv.reader(
        map(_spelled_out, lines) if escapes == "backslash" else lines,
        delimiter=first.delimiter,
        quoting=csv.QUOTE_NONE if quoting == "none" else csv.QUOTE_MINIMAL,
        escapechar="\\" if escapes == "backslash" else None,
        skipinitialspace=True,
        strict=True,
    )
    line = first.line
    try:
        for row in reader:
            following = first.line + reader.line_num
            if following > line + 1 and quoting is None and _is_several_rows(row, first):
                raise QuotingError(
                    f"{path.name}, line {line}: a quote joins lines {line} to {following - 1} into one row, "
                    f"though each is a whole row by itself; {_QUOTE_IT}"
                )
            if row and (row[0].strip() or "".join(row).strip()):  # the first field usually settles it
                yield line, row
            line = following
    except csv.Error as error:
        if "field limit" in str(error):
            raise QuotingError(_too_long(path, line)) from error
        raise QuotingError(
            f"{path.name}, line {line}: a quote is not closed where its field ends; {_QUOTE_IT}"
        ) from error


def may_be_escaped(path: Path, encoding: str, delimiter: str) -> bool:
    r"""Whether a file could be a database's text dump, in which every backslash begins an escape.

    Among commas and semicolons backslashes are plain text, unless `\N` gives a dump away.
    """
    is_like_a_dump = delimiter not in ",;"
    escapes = {*_ESCAPED, *(f"\\{character}" for character in f"\\\"'{delimiter}")}
    for line in read_lines(path, encoding):
        if "\\" in line:
            if not escapes.issuperset(_ESCAPE.findall(line)):
                return False
            is_like_a_dump |= r"\N" in line.rstrip("\n").split(delimiter)
    return is_like_a_dump


def _spelled_out(line: str) -> str:
    whole = line if line.endswith("\n") else f"{line}\n"  # `csv` wants one after an escaped line break
    return _ESCAPE.sub(lambda escape: _ESCAPED.get(escape[0], escape[0]), whole)


def _is_several_rows(row: list[str], first: FirstRow) -> bool:
    """Prose may have as many commas on each line as the header by chance, but not tabs or bars."""
    lines = filter(None, first.delimiter.join(row).split("\n"))
    return first.delimiter not in ",;" and all(
        line.count(first.delimiter) == len(first.fields) - 1 for line in lines
    )


def _sniffed(line: str, delimiters: str) -> str:
    sniffer = csv.Sniffer()
    sniffer.preferred = list(delimiters)
    try:  # it would take apostrophes for quotes
        return sniffer.sniff(line[:_SNIFFED_CHARACTERS].replace("'", ""), delimiters).delimiter
    except csv.Error:  # the line has one field
        return delimiters[0]


def read_lines(path: Path, encoding: str) -> Generator[str]:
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
            "--encoding, such as cp1252 (Excel's CSV) or utf-16 (Excel's Unicode text). "
            "That holds for every file, so import this one by itself if the others differ."
        ) from error
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise EtlError(f"{path.name} is damaged or not gzip ({error}); copy or export it again.") from error


def _too_long(path: Path, line: int) -> str:
    return (
        f"{path.name}, line {line}: a field is over the limit of {FIELD_CHARACTERS:,} characters; "
        "shorten it, or look for a quote that is never closed."
    )
