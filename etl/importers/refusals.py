"""Bad rows: the first is named and the others counted, or all are written to a file."""

import csv
import json
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Self

from ..errors import EtlError
from .report import counted
from .sources import Source, shown


class BadRow(NamedTuple):
    source: Source
    line: int
    column: str | None
    value: str | None
    problem: str
    fields: Mapping[str, object]

    def __str__(self) -> str:
        place = f"{self.source.name}, {self.source.unit} {self.line}"
        if self.column is None:
            return f"{place}: {self.problem}"
        value = shown(self.value) if self.value else "the field"
        return f"{place}, column {self.header}: {value} {self.problem}"

    @property
    def header(self) -> str:
        return self.source.headers.get(self.column or "", self.column or "")


class Refusals:
    """Collects bad rows in bounded memory."""

    def __init__(self, sources: Sequence[Source], target: Path | None) -> None:
        self.count = 0
        self._first: BadRow | None = None
        self._places = {id(source): place for place, source in enumerate(sources)}
        self._target = target

    def __enter__(self) -> Self:
        self._spool = tempfile.TemporaryFile("w+", encoding="utf-8", newline="")
        self._writer = csv.writer(self._spool)
        self._writer.writerow(["source", "line", "column", "value", "problem", "row"])
        return self

    def __exit__(self, *_: object) -> None:
        self._spool.close()

    def add(self, row: BadRow) -> None:
        self.count += 1
        self._first = min(self._first or row, row, key=lambda bad: (self._places[id(bad.source)], bad.line))
        if self._target:
            fields = json.dumps(row.fields, ensure_ascii=False)
            texts = (row.source.name, str(row.line), row.header, row.value or "", row.problem, fields)
            self._writer.writerow(map(_inert, texts))

    def settle(self) -> list[str]:
        """Refuse the import, or write the bad rows out and return a note that says so."""
        if self._target is None and self._first:
            others = f", and {counted(self.count - 1, 'more bad row')}" if self.count > 1 else ""
            raise EtlError(
                f"{self._first}{others}. Nothing was imported; correct the input, "
                "or set bad rows aside with --bad-rows FILE."
            )
        if self._target:  # also when there are none, so that an earlier list does not linger
            self._write(self._target)
        if self._first is None:
            return []
        return [f"Set {counted(self.count, 'bad row')} aside in {self._target}. The first: {self._first}."]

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
