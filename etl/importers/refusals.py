"""Bad rows: the first is named and the others counted, or all are written to a file."""

import csv
import json
import re
import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple, Self

from ..errors import EtlError
from ..values import NULL_WORDS
from .report import counted
from .sources import Source, shown
from .staging import UNKNOWN, Staged

_FLOAT = re.compile(r"-?\d+\.0+|\d([.,]\d+)?e\+\d+", re.IGNORECASE)


class BadRow(NamedTuple):
    source: Source
    line: int
    column: str | None
    problem: str
    fields: str  # as JSON

    def __str__(self) -> str:
        place = self.source.where(self.line, self.column)
        if self.column is None:
            return f"{place}: {self.problem}"
        return f"{place}: {shown(self.value) if self.value else 'the field'} {self.problem}{self._hint()}"

    @property
    def value(self) -> str:
        return json.loads(self.fields).get(self.column) or ""

    def as_cells(self) -> list[str]:
        name, line = self.source.place(self.line)
        header = self.source.headers.get(self.column or "", self.column or "")
        return [name, str(line), header, self.value, self.problem + self._hint(), self.fields]

    def _hint(self) -> str:
        value = self.value.strip()
        if value.lower() in NULL_WORDS and self.problem.startswith((UNKNOWN, "is not one of")):
            return f" (if it stands for no value, pass --null {value})"
        if _FLOAT.fullmatch(value) and self.problem.startswith(UNKNOWN):
            return " (pandas or a spreadsheet has written it as a float; export ids as text or whole numbers)"
        if value.isdecimal() and self.problem == f"{UNKNOWN} publications":
            return f" (if it is a PubMed id, write pmid:{value})"
        return ""


class Refusals:
    """Collects bad rows in bounded memory."""

    def __init__(self, target: Path | None) -> None:
        self.count = 0
        self._first: BadRow | None = None
        self._refusing: BadRow | None = None  # the first that has nowhere to go
        self._refusing_count = 0
        self._target = target

    def __enter__(self) -> Self:
        self._spool = tempfile.TemporaryFile("w+", encoding="utf-8", newline="")
        self._writer = csv.writer(self._spool)
        self._writer.writerow(["source", "line", "column", "value", "problem", "row"])
        return self

    def __exit__(self, *_: object) -> None:
        self._spool.close()

    @property
    def is_refused(self) -> bool:
        return self._refusing is not None

    def collect(self, staged: Staged) -> None:
        source, first, count = staged.source, None, 0
        query = staged.statement("bad_rows", most="ALL" if self._target else 1)
        for line, column, problem, fields, count in staged.connection.cursor().stream(query):  # noqa: B007
            row = BadRow(source, line, column, problem, fields)
            first = first or row
            self._writer.writerow(map(_inert, row.as_cells()))
        self._first, self.count = self._first or first, self.count + count
        if not self._target and not (source.upkeep and source.upkeep.sets_aside):
            self._refusing, self._refusing_count = self._refusing or first, self._refusing_count + count

    def settle(self) -> list[str]:
        """Refuse the import, or write the bad rows out and return a note that says so."""
        if first := self._refusing:
            more = self._refusing_count - 1
            others = f", and {counted(more, 'more bad row')}" if more else ""
            raise EtlError(
                f"{first}{others}. Nothing was imported; "
                "correct the input, or set bad rows aside with --bad-rows FILE"
                + (' or with bad_rows = "set-aside" in the mapping.' if first.source.upkeep else ".")
            )
        if self._target:  # also when there are none, so that an earlier list does not linger
            self._write(self._target)
        if self._first is None:
            return []
        place = self._target or "the table mednet.set_aside_rows"
        return [f"Set {counted(self.count, 'bad row')} aside in {place}. The first: {self._first}."]

    def _write(self, target: Path) -> None:
        self._spool.seek(0)
        try:
            with target.open("w", encoding="utf-8", newline="") as file:
                shutil.copyfileobj(self._spool, file)
        except OSError as error:
            raise EtlError(f"Cannot write {target} ({error.strerror}); choose another file.") from error


def check_target(target: Path | None) -> None:
    """An earlier list of bad rows may be replaced, but no other file, least of all one of the input."""
    if target and target.is_file() and target.stat().st_size:
        with target.open("rb") as file:
            if not file.read(30).removeprefix(b"\xef\xbb\xbf").startswith(b"source,line,column,"):
                raise EtlError(f"{target} exists and is not a list of bad rows; give --bad-rows a new file.")


def _inert(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
