"""The one shape that every kind of input takes: batches of text cells for one of our tables."""

import json
import math
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from decimal import Decimal
from itertools import islice

import pyarrow as pa
from sqlalchemy import Table

from ..errors import EtlError
from ..values import composed
from .options import ImportOptions

BATCH_ROWS = 2500  # few enough to stay in the processor's cache, which doubles the speed
BATCH_BYTES = 30_000_000
LINES_OF_A_PART = 10**12  # in a folder of parts, a row's number also says which part it is in
DELETED = "deleted"  # a batch's cells under this name say which rows are marked as deleted
HAS_LEFT = "has_left"  # what a file of memberships calls that column

Row = tuple[int, Sequence[str | None], str | None]  # its line, its cells, and why it cannot be read


@dataclass(frozen=True)
class Batch:
    lines: Sequence[int]
    cells: dict[str, pa.Array]
    faults: dict[int, str] = field(default_factory=dict)  # by position: rows that cannot be read

    def with_constants(self, values: Mapping[str, str]) -> "Batch":
        constants = {column: pa.repeat(value, len(self.lines)) for column, value in values.items()}
        return replace(self, cells=self.cells | constants)

    def take(self, rows: Sequence[int]) -> "Batch":
        return Batch(
            [self.lines[at] for at in rows],
            {column: cells.take(pa.array(rows, pa.int64())) for column, cells in self.cells.items()},
            {new: self.faults[old] for new, old in enumerate(rows) if old in self.faults},
        )


@dataclass(frozen=True)
class Upkeep:
    """How a source of a mapping is followed from one import to the next."""

    mapping: str
    definition: str  # changes with any edit of the source
    owner: int  # outlasts edits, and stands beside each row that the source has given
    is_mirror: bool
    sets_aside: bool
    max_deleted_share: float | None  # None if it never deletes
    since: datetime | None  # from when it is read this time; None if it is read whole
    source_from: "Callable[[datetime], Source] | None"  # reads it from another time, if it has a time column

    @property
    def is_read_whole(self) -> bool:
        return self.since is None


@dataclass(frozen=True)
class Source:
    name: str
    table: Table
    columns: list[str]
    read: Callable[[], Iterable[Batch]]  # from the start, each time that it is called
    options: ImportOptions
    unit: str = "line"  # what `Batch.lines` counts
    headers: Mapping[str, str] = field(default_factory=dict)  # the user's names for our columns
    ignored: Sequence[str] = ()
    notes: Sequence[str] = ()
    is_delimited: bool = False  # and so has no types, and no one way to write a line break
    spells_null: bool = False  # it is typed or pasted text, in which NULL is a word like any other
    omits_keys: bool = False  # a null cell is one that its row does not mention
    parts: Sequence[str] = ()  # the files, if it is a folder
    upkeep: Upkeep | None = None

    @property
    def null_words(self) -> Sequence[str]:
        """Besides an empty field and `\\N`, what stands for no value in a column that holds no ids."""
        return self.options.null or (["NULL"] if self.spells_null else [])

    def ignoring(self, headers: Iterable[str]) -> "Source":
        """With no word about these unread columns."""
        expected = set(map(plain, headers))
        return replace(self, ignored=[header for header in self.ignored if plain(header) not in expected])

    def place(self, number: int) -> tuple[str, int]:
        """The file or query that a number of `Batch.lines` is in, and its line there."""
        part, line = divmod(number, LINES_OF_A_PART)
        return f"{self.name}/{self.parts[part]}" if self.parts else self.name, line

    def where(self, number: int, column: str | None = None) -> str:
        name, line = self.place(number)
        return f"{name}, {self.unit} {line}" + (
            f", column {self.headers.get(column, column)}" if column else ""
        )


@dataclass(frozen=True)
class Wanted:
    """The columns to look for in a header: their names there, by ours, and those that must be found."""

    headers: Mapping[str, str]
    required: Sequence[str]

    @classmethod
    def of(cls, table: Table) -> "Wanted":
        return cls({name: name for name in table.columns.keys()}, required_of(table))  # noqa: SIM118

    def without(self, columns: Container[str]) -> "Wanted":
        return replace(
            self, headers={ours: name for ours, name in self.headers.items() if ours not in columns}
        )

    def ignoring(self, headers: Iterable[str]) -> "Wanted":
        unread = set(map(plain, headers))
        return self.without(
            {ours for ours, name in self.headers.items() if plain(name) in unread} - {*self.required}
        )

    def is_found_in(self, header: Sequence[str]) -> bool:
        needed = {plain(name) for ours, name in self.headers.items() if ours in self.required}
        return needed <= set(map(plain, header))

    def count_in(self, header: Sequence[str]) -> int:
        return len({plain(name) for name in header} & {plain(name) for name in self.headers.values()})

    def locate(self, header: Sequence[str], source: str) -> dict[str, int]:
        """The position of each of our columns that the header has."""
        names = [plain(name) for name in header]
        for column, theirs in self.headers.items():
            if names.count(plain(theirs)) > 1:
                raise EtlError(f"{source} has two columns named {theirs}; rename or remove one.")
            if column in self.required and plain(theirs) not in names:
                raise EtlError(
                    f"{source} has no column {theirs} (its header is {shown(', '.join(header), 200)}); "
                    "add or rename the column."
                )
        return {ours: names.index(plain(name)) for ours, name in self.headers.items() if plain(name) in names}


def key_of(table: Table) -> list[str]:
    return list(table.info.get("key", table.primary_key.columns.keys()))


def required_of(table: Table) -> list[str]:
    """The columns of the key for which an empty value will not do."""
    return [name for name in key_of(table) if not (table.c[name].nullable or table.c[name].server_default)]


def with_whole_key(source: Source) -> Source:
    """The columns of the key that a source may lack are read as empty."""
    empty = {name: "" for name in key_of(source.table) if name not in source.columns}
    return replace(
        source,
        columns=[*source.columns, *empty],
        read=lambda: (batch.with_constants(empty) for batch in source.read()),
    )


def plain(name: str) -> str:
    """A name without case, spaces or punctuation, so that `Question ID` is `question_id`."""
    return "".join(filter(str.isalnum, composed(name))).casefold()


def as_text(value: object) -> str | None:
    """A typed value as a cell. A whole number is the same id whether it is stored as 10 or as 10.00."""
    if isinstance(value, float | Decimal) and math.isfinite(value) and value == int(value):
        return str(int(value))
    if isinstance(value, bytes | memoryview):
        return value.hex()
    if isinstance(value, list):
        return json.dumps(value, default=str)
    return None if value is None else str(value)


def shown(value: str, most: int = 60) -> str:
    """A user's value as part of a one-line message."""
    return repr(value[:most]) + ("…" if len(value) > most else "")


def unused(header: Sequence[str], positions: Mapping[str, int]) -> list[str]:
    return [name.strip() for at, name in enumerate(header) if at not in positions.values() and name.strip()]


def batch_of(
    lines: Sequence[int], rows: Sequence[Sequence[str | None]], positions: Mapping[str, int]
) -> Batch:
    cells = {column: pa.array([row[at] for row in rows], pa.string()) for column, at in positions.items()}
    return Batch(lines, cells)


def in_batches(
    numbered_rows: Iterable[tuple[int, Sequence[str | None]]], positions: Mapping[str, int]
) -> Iterator[Batch]:
    remaining = iter(numbered_rows)
    while some := list(islice(remaining, BATCH_ROWS)):
        yield batch_of([line for line, _ in some], [row for _, row in some], positions)


def batches_with_faults(rows: Iterable[Row], positions: Mapping[str, int]) -> Iterator[Batch]:
    lines, cells, faults, characters = [], [], {}, 0
    for line, row, fault in rows:
        if fault:
            faults[len(lines)] = fault
        lines.append(line)
        cells.append(row)
        characters += sum(map(len, filter(None, row)))
        if len(lines) == BATCH_ROWS or characters > BATCH_BYTES:
            yield replace(batch_of(lines, cells, positions), faults=faults)
            lines, cells, faults, characters = [], [], {}, 0
    if lines:
        yield replace(batch_of(lines, cells, positions), faults=faults)
