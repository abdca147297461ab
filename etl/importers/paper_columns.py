"""A list of authors or citations may name its papers in a column `pmid` or `doi`."""

from collections.abc import Callable
from dataclasses import replace

from ..errors import EtlError
from .arrow import pc
from .sources import Batch, Source, Wanted

_PMID = (r"^([0-9]+)(\.0)?$", r"pmid:\1")  # pandas adds .0 in a column that has gaps
_COLUMNS = {"pmid": _PMID, "pubmed_id": _PMID, "pubmed": _PMID, "doi": (r"^(10\..*)", r"doi:\1")}


def with_paper_ids(reopen: Callable[[Wanted], Source], wanted: Wanted) -> Source:
    """The source as it is, unless it lacks a `publication_id` that it needs, and has one of those columns."""
    try:
        return reopen(wanted)
    except EtlError:
        if "publication_id" not in wanted.required:
            raise
        required = [column for column in wanted.required if column != "publication_id"]
        source = reopen(Wanted({**wanted.headers, **{name: name for name in _COLUMNS}}, required))
        if not (found := [name for name in _COLUMNS if name in source.columns]):
            raise
    return replace(
        source,
        columns=[*(column for column in source.columns if column not in found), "publication_id"],
        headers={"publication_id": found[0]},
        read=lambda: (_with_ids(batch, found) for batch in source.read()),
    )


def _with_ids(batch: Batch, columns: list[str]) -> Batch:
    """Each row takes the first with a digit. If it has none, its first cell is there to be reported."""
    ids = batch.cells[columns[0]]
    for column in reversed(columns):
        cells = pc.replace_substring_regex(pc.utf8_trim_whitespace(batch.cells[column]), *_COLUMNS[column])
        ids = pc.if_else(pc.match_substring_regex(cells, "[0-9]").fill_null(False), cells, ids)
    return replace(batch, cells=batch.cells | {"publication_id": ids})
