"""Sources into our tables: stage all, check all, and only then write what differs."""

from collections.abc import Sequence

from psycopg import Connection
from sqlalchemy import Table

from ...gnn.data.progress import Progress
from ...schema.tables import (
    SITE_TABLES,
    doctor_groups,
    publications,
    question_keywords,
    question_topics,
    questions,
)
from ..paper_ids import MARK_RETRACTED
from .audiences import audience_notes, check_audiences, keep_closed, note_closed
from .checks import drop_erased, follow_deleted, follow_merged, mark_bad_rows, mend_whole_numbers, references
from .converter import LABELS
from .deleting import claim_rows, delete_gone_rows
from .first_load import constraints_last
from .held import restore_held
from .leaving import end_memberships
from .options import ImportOptions
from .paper_names import settle_papers
from .past import reread_for_new, take_up_past
from .refusals import Refusals
from .report import ImportReport, TableCounts
from .set_aside import admit_without_parent, set_aside, take_up
from .sources import Source, with_whole_key
from .staging import Staged, stage

_ROWS_WORTH_ANALYZING = 1000
_LABELLED = (question_topics, question_keywords)


def load(
    connection: Connection,
    sources: Sequence[Source],
    options: ImportOptions,
    progress: Progress,
    report: ImportReport | None = None,
) -> ImportReport:
    """Adds to `report`, if the import has begun one. The caller commits or rolls back."""
    sources = sorted(map(with_whole_key, sources), key=lambda source: SITE_TABLES.index(source.table))
    report = report or ImportReport()
    report.tables = {source.table.name: TableCounts() for source in sources} | report.tables
    report.notes += _ignored_columns(sources)
    everything = [
        stage(connection, source, f"staged_{number}", report.notes, progress)
        for number, source in enumerate(sources)
    ]
    tables = list(dict.fromkeys(source.table for source in sources))
    with Refusals(options.bad_rows) as refusals:
        for table in progress(tables, "Checking rows", len(tables)):
            for staged in everything:
                if staged.source.table is table:
                    _check(staged, everything, refusals, report, progress)
            if not refusals.is_refused:
                _keep_up(table, everything, options, report.tables[table.name])
        report.notes += refusals.settle()
        report.set_aside = refusals.count
    note_closed(connection)
    with constraints_last(connection, sum(staged.rows for staged in everything)):
        for staged in progress(everything, "Writing tables", len(everything)):
            _write(staged, report.tables[staged.source.table.name])
    report.notes += keep_closed(connection, everything)
    for staged in everything:
        if staged.source.table is doctor_groups and not staged.source.upkeep:
            report.notes += end_memberships(staged, report.tables[doctor_groups.name])
    if publications in tables:  # a notice of retraction may come before its paper
        connection.execute(MARK_RETRACTED)
    for name, restored in restore_held(connection, everything).items():
        report.tables.setdefault(name, TableCounts()).restored = restored
    report.notes += audience_notes(connection, everything)
    return report


def _ignored_columns(sources: Sequence[Source]) -> list[str]:
    notes = []
    for source in (each for each in sources if each.ignored):
        columns = ", ".join(source.ignored)
        notes.append(f"Ignored in {source.name}: {columns} (no such column in {source.table.name}).")
        if source.table is questions and {"topic", "topics", "tags"} & set(map(str.lower, source.ignored)):
            notes.append("Topics go in the table question_topics, with the columns question_id and topic.")
    return notes


def _check(
    staged: Staged, everything: Sequence[Staged], refusals: Refusals, report: ImportReport, progress: Progress
) -> None:
    parents, upkeep = list(references(staged, everything)), staged.source.upkeep
    counts = report.tables[staged.source.table.name]
    report.notes += mend_whole_numbers(staged, parents)
    follow_merged(staged)
    counts.erased += drop_erased(staged)
    if upkeep:
        take_up(staged, upkeep, parents)
        take_up_past(staged, upkeep, parents, progress)
    settle_papers(staged, everything, report)
    if staged.source.table is questions:
        report.notes += check_audiences(staged, everything)
    if upkeep:
        follow_deleted(staged, parents)
    mark_bad_rows(staged, parents)
    refusals.collect(staged)
    if upkeep and not refusals.is_refused:
        counts.taken_up += set_aside(staged, upkeep)
        if upkeep.sets_aside:
            admit_without_parent(staged, parents)
    reread_for_new(staged)


def _keep_up(table: Table, everything: Sequence[Staged], options: ImportOptions, counts: TableCounts) -> None:
    """Parents are deleted before their children are checked, so that no guard counts what a cascade takes."""
    followed = [(one, one.source.upkeep) for one in everything if one.source.upkeep]
    parts = [(one, upkeep) for one, upkeep in followed if one.source.table is table]
    if any(upkeep.max_deleted_share is not None for _, upkeep in parts):
        mirrors = [upkeep.owner for _, upkeep in followed if upkeep.is_mirror]
        delete_gone_rows(parts, options.allow_deletes, mirrors, counts)
    claim_rows(parts)


def _write(staged: Staged, counts: TableCounts) -> None:
    changed = staged.run("update").rowcount if staged.details else 0
    added = staged.run("insert", order=", ".join(staged.key + staged.details)).rowcount
    for label in LABELS.intersection(staged.key) if added and staged.source.table in _LABELLED else ():
        counts.deleted += staged.run("drop_twins", label=label).rowcount
    if added >= _ROWS_WORTH_ANALYZING:
        staged.connection.execute(f"ANALYZE {staged.source.table.fullname}".encode())
    counts.read += staged.rows
    counts.changed += changed
    counts.added += added
