"""A file ends a membership by a row of `doctor_groups` that is marked in the column `has_left`."""

from collections.abc import Iterator
from dataclasses import replace

from sqlalchemy import Table

from ...schema.tables import doctor_groups
from .report import TableCounts, counted
from .sources import DELETED, HAS_LEFT, Source, Wanted
from .staging import Staged


def wanted_in_file(table: Table) -> Wanted:
    wanted = Wanted.of(table)
    return (
        replace(wanted, headers={**wanted.headers, DELETED: HAS_LEFT}) if table is doctor_groups else wanted
    )


def without_mark(source: Source) -> Source:
    """Its cells stay in the batches, but it is no column of the table."""
    return replace(source, columns=[column for column in source.columns if column != DELETED])


def end_memberships(staged: Staged, counts: TableCounts) -> Iterator[str]:
    """After the file's other rows are written, so that one who both joins and leaves is out. Gives notes."""
    [(ended, unknown, line)] = staged.run("end_memberships")
    counts.deleted += ended
    if unknown:
        rows, place = counted(unknown, "row"), staged.source.where(line)
        yield f"Found no membership to end for {rows} with {HAS_LEFT} (first in {place})."
