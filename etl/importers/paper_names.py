"""Tables may name a paper by any of its ids. Their staged rows get the id of its one row."""

from collections.abc import Sequence

from ...schema.tables import publications
from ..paper_ids import NUMBER, STORED, is_like_a_pmid, other_names, standard
from .report import ImportReport, TableCounts, counted
from .staging import GOOD, Staged


def settle_papers(staged: Staged, everything: Sequence[Staged], report: ImportReport) -> None:
    """To be run before the rows are checked, and after `publications` has been."""
    if staged.source.table is publications:
        _rename_papers(staged)
        _keep_catalogued_values(staged, report)
    elif "publication_id" in staged.source.columns:
        given = [one for one in everything if one.source.table is publications]
        papers = " UNION ALL ".join([STORED, *map(_titles, given)])
        if numbers := rename_references(staged, papers):
            report.notes.append(f"Read {counted(numbers, 'number')} in {staged.source.name} as PubMed ids.")
        _leave_out_deleted(staged, papers, report)
        # Otherwise the site says by itself which papers there are, or waits for them.
        if not given and not (staged.source.upkeep and staged.source.upkeep.sets_aside):
            _add_missing_papers(staged, report)


def rename_references(staged: Staged, papers: str = STORED) -> int:
    """Gives how many were bare numbers."""
    if "publication_id" not in staged.source.columns:
        return 0
    given = f"SELECT DISTINCT publication_id AS id, NULL::text AS title FROM {staged.name}"
    names = other_names(given, papers, least=1)
    [(numbers,)] = staged.run("rename_references", names=names, number=NUMBER)
    return numbers


def _rename_papers(staged: Staged) -> None:
    """Those with titles come first: a number that proves to be a PMID is not one of the site's own."""
    for rows in ("title IS NOT NULL", "title IS NULL"):
        given = f"SELECT * FROM ({_titles(staged, 'true')}) AS rows WHERE {rows}"
        staged.run("rename_papers", names=other_names(given, coming=_titles(staged)))


def _keep_catalogued_values(staged: Staged, report: ImportReport) -> None:
    """A table only fills the gaps in what PubMed or OpenAlex gave, so that their order does not matter."""
    if not staged.details:
        return
    values = [
        "bool_or(given.is_retracted OR known.is_retracted)"
        if column == "is_retracted"
        else f"coalesce(min(stored.{column}), min(given.{column}))"
        for column in staged.details
    ]
    [(kept,)] = staged.run("keep_catalogued", settled=", ".join(values))
    if kept:
        report.notes.append(
            f"Kept what PubMed or OpenAlex gave for {counted(kept, 'paper')} of {staged.source.name}."
        )


def _leave_out_deleted(staged: Staged, papers: str, report: ImportReport) -> None:
    is_pmid = f"publication_id !~ {NUMBER} OR {is_like_a_pmid('publication_id', papers, least=1)}"
    done = staged.run(
        "drop_deleted_papers", standard=standard("publication_id"), is_pmid=is_pmid, papers=papers
    )
    if done.rowcount:
        rows = counted(done.rowcount, "row")
        report.notes.append(f"Left out {rows} of {staged.source.name}, for papers that PubMed has deleted.")


def _add_missing_papers(staged: Staged, report: ImportReport) -> None:
    if added := staged.run("add_named_papers", is_like_a_pmid=is_like_a_pmid("id", STORED)).rowcount:
        rename_references(staged)
        report.tables.setdefault(publications.name, TableCounts()).added += added
        report.notes.append(
            f"Added {counted(added, 'paper')} with no text, which only {staged.source.name} names; "
            "import PubMed's or OpenAlex's records for their text."
        )


def _titles(staged: Staged, condition: str = GOOD) -> str:
    title = "title" if "title" in staged.source.columns else "NULL::text"
    return f"SELECT id, {title} AS title FROM {staged.name} WHERE {condition}"
