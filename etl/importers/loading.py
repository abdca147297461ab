"""Sources into our tables: stage all, check all, and only then write what differs."""

from collections.abc import Sequence

from psycopg import Connection

from ...gnn.data.progress import Progress
from ...schema.tables import SITE_TABLES
from ..errors import EtlError
from .checks import check, drop_erased
from .first_load import constraints_last
from .options import ImportOptions
from .refusals import Refusals
from .report import ImportReport, TableCounts
from .sources import Source
from .staging import Staged, stage

_FEW_ROWS = 10
_ROWS_WORTH_ANALYZING = 1000


def load(
    connection: Connection, sources: Sequence[Source], options: ImportOptions, progress: Progress
) -> ImportReport:
    """The caller commits or rolls back."""
    sources = sorted(sources, key=lambda source: SITE_TABLES.index(source.table))
    report = ImportReport({source.table.name: TableCounts() for source in sources}, _ignored_columns(sources))
    with Refusals(sources, options.bad_rows) as refusals:
        everything = [
            stage(connection, source, f"staged_{number}", refusals, progress)
            for number, source in enumerate(sources)
        ]
        for staged in progress(everything, "Checking rows", len(everything)):
            report.tables[staged.source.table.name].erased += drop_erased(connection, staged)
            check(connection, staged, everything, refusals)
        report.notes += refusals.settle()
        report.set_aside = refusals.count
    _delete_gone_rows(connection, everything, options, report)
    with constraints_last(connection, sum(staged.rows for staged in everything)):
        for staged in progress(everything, "Writing tables", len(everything)):
            _write(connection, staged, report.tables[staged.source.table.name])
    return report


def _ignored_columns(sources: Sequence[Source]) -> list[str]:
    return [
        f"Ignored in {source.name}: {', '.join(source.ignored)} (no such column in {source.table.name})."
        for source in sources
        if source.ignored
    ]


def _write(connection: Connection, staged: Staged, counts: TableCounts) -> None:
    changed = connection.execute(staged.statement("update")).rowcount if staged.details else 0
    order = ", ".join(staged.key + staged.details)
    added = connection.execute(staged.statement("insert", order=order)).rowcount
    if added >= _ROWS_WORTH_ANALYZING:
        connection.execute(f"ANALYZE {staged.source.table.fullname}".encode())
    counts.read += staged.rows
    counts.changed += changed
    counts.added += added


def _delete_gone_rows(
    connection: Connection, everything: Sequence[Staged], options: ImportOptions, report: ImportReport
) -> None:
    """Children go first, so that each guard sees its table before a cascade has thinned it."""
    for table in reversed(SITE_TABLES):
        parts = [staged for staged in everything if staged.source.table is table]
        if not parts or (share := parts[0].source.max_deleted_share) is None:
            continue
        given = " UNION ALL ".join(f"SELECT {', '.join(part.key)} FROM {part.name}" for part in parts)
        [(gone, total)] = connection.execute(parts[0].statement("delete_gone", given=given))
        if gone > max(share * total, min(_FEW_ROWS, total / 2) if share else 0) and not options.allow_deletes:
            raise EtlError(
                f"The source of {table.name} lacks {gone:,} of its {total:,} rows, more than "
                f"{share:.0%}. Nothing was imported; check the source, or pass --allow-deletes."
            )
        report.tables[table.name].deleted = gone
