"""Papers from PubMed and OpenAlex. They are written before the site's tables, which may then name them."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from psycopg import Connection

from ....gnn.data.progress import Progress
from ....schema.tables import publication_authors, publications
from ...paper_ids import MARK_RETRACTED, NUMBER, STORED, is_like_a_pmid, same_title, standard
from ..held import hold_dependents
from ..report import ImportReport, TableCounts, counted
from .files import paper_files, read_papers
from .linking import link_records
from .scripts import script

__all__ = ["join_authors", "paper_files", "write_papers"]


def write_papers(connection: Connection, files: Sequence[Path], progress: Progress) -> ImportReport:
    """Later files revise earlier ones. The caller commits or rolls back."""
    counts = TableCounts(read=_stage(connection, files, progress))
    _delete(connection, counts)
    _find_spellings(connection)
    counts.merged = link_records(connection)
    connection.execute(script("settle"))
    counts.changed = connection.execute(script("update")).rowcount
    counts.added = connection.execute(script("insert")).rowcount
    counts.changed += connection.execute(MARK_RETRACTED).rowcount
    connection.execute(script("wake_waiting", standard=standard("waits_for")))
    connection.execute("ANALYZE mednet.publications")
    return ImportReport({publications.name: counts}, _numbers_left_alone(connection))


def join_authors(connection: Connection, report: ImportReport) -> None:
    """After `write_papers`, and after the site's doctors and its own list have been written."""
    [(by_orcid, added)] = connection.execute(script("join_authors"))
    [(papers, joined)] = connection.execute(script("count_joined"))
    if added:
        report.tables.setdefault(publication_authors.name, TableCounts()).added += added
    report.notes.append(
        f"Of {counted(papers, 'paper')}, {joined:,} joined to a doctor ({by_orcid:,} by ORCID), "
        f"and {papers - joined:,} with no author on the site."
    )


def _stage(connection: Connection, files: Sequence[Path], progress: Progress) -> int:
    """Gives the number of papers' records."""
    connection.execute(script("create_records"))
    count = 0
    with connection.cursor().copy(script("copy_records")) as copy:
        for paper in progress(chain.from_iterable(map(read_papers, files)), "Reading papers"):
            copy.write_row(paper)
            count += paper.version is not None and not paper.is_deleted
    connection.execute("ANALYZE paper_records")
    return count


def _delete(connection: Connection, counts: TableCounts) -> None:
    connection.execute(script("find_deleted"))
    counts.held = hold_dependents(connection, publications, mirrors=[])
    counts.deleted = connection.execute("DELETE FROM mednet.publications WHERE id IN (TABLE gone)").rowcount
    connection.execute("DROP TABLE gone")


def _find_spellings(connection: Connection) -> None:
    unproven = f"{STORED} WHERE NOT EXISTS (SELECT FROM spellings WHERE spellings.id = publications.id)"
    parts = {"same_title": same_title("stored.title", "record.title"), "number": NUMBER}
    connection.execute(script("find_spellings", is_like_a_pmid=is_like_a_pmid("id", unproven), **parts))


def _numbers_left_alone(connection: Connection) -> list[str]:
    [(count, first)] = connection.execute(script("count_namesakes"))
    if not count:
        return []
    return [
        f"Left {counted(count, 'paper')} of the site's alone, such as {first}: the id is also a PMID, but "
        "nothing shows it to be that paper. If it is, give it that paper's title and import again."
    ]
