"""Gives the records that share an id one row, which keeps the id that the site already has for it."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from psycopg import Connection

from ....schema.tables import citations, publication_authors, publications
from ..identity import anchor_of, digest_of
from .scripts import script

BATCH_RECORDS = 5000


class Record(NamedTuple):
    ids: list[str]  # the PMID first, if it has one
    version: int | None
    is_retracted: bool


def link_records(connection: Connection) -> int:
    """Fills `paper_ids` from the staged records. Gives the number of rows that were merged into others."""
    merged = 0
    with connection.cursor(name="records") as cursor:
        cursor.execute(
            "SELECT ids, version, is_retracted FROM paper_records WHERE NOT is_deleted AND ids <> '{}'"
        )
        while batch := [Record(*row) for row in cursor.fetchmany(BATCH_RECORDS)]:
            merged += _Linker(connection, batch).run()
    return merged


class _Linker:
    """A union-find over the papers that one batch names. A paper goes by the id of its row."""

    def __init__(self, connection: Connection, records: Sequence[Record]) -> None:
        self._connection, self._records = connection, records
        self._papers_of: dict[str, list[str]] = defaultdict(list)
        self._pmid_of: dict[str, str | None] = {}
        self._stored: set[str] = set()
        self._merged_into: dict[str, str] = {}
        ids = [id for record in records for id in record.ids]
        # A prepared plan would stay as it was made, when the tables were small.
        for id, paper, is_stored, pmid in connection.execute(script("known"), {"ids": ids}, prepare=False):
            self._papers_of[id].append(paper)
            self._pmid_of[paper] = pmid or self._pmid_of.get(paper)
            if is_stored:
                self._stored.add(paper)

    def run(self) -> int:
        names = [(id, record) for record in self._records for id in self._link(record.ids)]
        self._merge_rows()
        columns = {
            "ids": [id for id, _ in names],
            "papers": [self._root(self._papers_of[id][0]) for id, _ in names],
            "versions": [record.version for _, record in names],
            "retracted": [record.is_retracted for _, record in names],
        }
        self._connection.execute(script("remember"), columns, prepare=False)
        return len(self._stored & self._merged_into.keys())

    def _link(self, ids: list[str]) -> list[str]:
        """Gives those that are this record's to take.

        Two PMIDs are two papers, though an article and its erratum may share a DOI. The first keeps it.
        """
        pmid = ids[0] if ids[0].startswith("pmid:") else None
        own, papers = [], []
        for id in ids:
            named = [self._root(paper) for paper in self._papers_of[id]]
            pmids = {pmid, *map(self._pmid_of.get, named)} - {None}
            if len(pmids) <= 1 or not own:
                pmid = pmid or min(filter(None, pmids), default=None)
                own.append(id)
                papers += named
        kept = min(papers, key=lambda paper: paper not in self._stored, default=ids[0])
        self._merged_into |= {paper: kept for paper in papers if paper != kept}
        self._pmid_of[kept] = pmid
        for id in own:
            self._papers_of[id] = [kept]
        return own

    def _root(self, paper: str) -> str:
        while paper in self._merged_into:
            paper = self._merged_into[paper]
        return paper

    def _merge_rows(self) -> None:
        if not self._merged_into:
            return
        twins = list(self._merged_into)
        pairs = [twins, [self._root(twin) for twin in twins]]
        self._connection.execute("INSERT INTO twins SELECT * FROM unnest(%s::text[], %s::text[])", pairs)
        self._connection.execute("ANALYZE twins")
        for table in (publications, publication_authors, citations):
            column = "id" if table is publications else "publication_id"
            others = "".join(f", {name}" for name in table.primary_key.columns.keys() if name != column)  # noqa: SIM118
            names = {"anchor": anchor_of(table), "digest": digest_of(table), "others": others}
            self._connection.execute(script("move_owners", table=table.fullname, column=column, **names))
        self._connection.execute(script("merge"))
