"""What was read as it stands though it may mean something else, and what could not be kept of a text."""

from collections import Counter

import pyarrow as pa
from sqlalchemy import Text

from ...schema.tables import doctor_groups
from ..values import NULL_WORDS, read_orcid
from .arrow import pc
from .converter import LABELS, is_id, null_words_of
from .delimited import ESCAPE
from .report import counted
from .sources import Batch, Source

_NUL = "Removed NUL or half characters, which Postgres cannot store, from {fields} (first in {place})."
_NULL_WORD = (
    "Kept {value!r} and the like as text in {fields} (first in {place}); "
    "if it stands for no value, import again with --null {value}."
)
_NO_VALUE = (
    "Read {value!r} and the like as no value in {fields} (first in {place}); "
    "if it is meant as text, import again with --null ''."
)
_BACKSLASH = (
    r"Kept \n, \t, \" or \\ as text in {fields} (first in {place}); if they are escapes, as from MySQL "
    "or from COPY in Postgres, import again with --escapes backslash."
)
_NO_ORCID = "Read {value!r} and the like as no ORCID in {fields} (first in {place}); an ORCID has 16 digits."


class Remarks:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._counts: Counter[str] = Counter()
        self._first: dict[str, dict[str, str]] = {}

    def look_at(self, batch: Batch) -> None:
        source, options = self._source, self._source.options
        for column in (source.table.c[name] for name in source.columns):
            if not isinstance(column.type, Text):
                continue
            cells, found = batch.cells[column.name], {}
            if column.name in LABELS or not is_id(column):
                found[_NUL] = pc.match_substring(cells, "\0")
            if source.spells_null and not options.null and source.table is not doctor_groups:
                found[_NO_VALUE] = pc.is_in(cells, pa.array(null_words_of(source, column), pa.string()))
                is_like_null = pc.is_in(pc.ascii_lower(cells), pa.array(NULL_WORDS))
                found[_NULL_WORD] = pc.and_not(is_like_null, found[_NO_VALUE])
            if source.is_delimited and not options.escapes:
                found[_BACKSLASH] = pc.match_substring_regex(cells, ESCAPE)
            if column.name == "orcid":
                found = {_NO_ORCID: pa.array(map(_is_bad_orcid, cells.to_pylist()), pa.bool_())}
            for remark, is_found in found.items():
                if places := pc.indices_nonzero(is_found).to_pylist():
                    self._counts[remark] += len(places)
                    place = source.where(batch.lines[places[0]], column.name)
                    self._first.setdefault(remark, {"place": place, "value": cells[places[0]].as_py()})

    def lines(self) -> list[str]:
        return [
            remark.format(fields=counted(count, "field"), **self._first[remark])
            for remark, count in self._counts.items()
        ]


def _is_bad_orcid(text: str | None) -> bool:
    try:
        read_orcid((text or "").replace(r"\N", ""))
    except ValueError:
        return True
    return False
