"""The one shape that every kind of input takes: batches of text cells for one of our tables."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice

import pyarrow as pa
from sqlalchemy import Table

from ..errors import EtlError
from .options import ImportOptions

BATCH_ROWS = 2500  # few enough to stay in the processor's cache, which doubles the speed


@dataclass(frozen=True)
class Batch:
    lines: Sequence[int]
    cells: dict[str, pa.Array]
    faults: dict[int, str] = field(default_factory=dict)  # by position: rows that have the wrong shape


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
    max_deleted_share: float | None = None  # set if the table mirrors this source


@dataclass(frozen=True)
class Wanted:
    """The columns to look for in a header: their names there, by ours, and those that must be found."""

    headers: Mapping[str, str]
    required: Sequence[str]

    @classmethod
    def of(cls, table: Table) -> "Wanted":
        return cls({name: name for name in table.columns.keys()}, key_of(table))  # noqa: SIM118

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
    return [column.name for column in table.primary_key]


def plain(name: str) -> str:
    """A name without case, spaces or punctuation, so that `Question ID` is `question_id`."""
    return "".join(filter(str.isalnum, name)).casefold()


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
