"""From text cells to the values of our columns, a batch at a time, by the readers of `etl/values.py`."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC
from functools import cache, partial

import pyarrow as pa
from sqlalchemy import Boolean, Column, DateTime, DefaultClause, Double, Integer

from ...schema.tables import (
    ACTIONS,
    ACTIVITY_KINDS,
    IMPRESSION_TASKS,
    MAX_ID_BYTES,
    QUESTION_STATUSES,
    STANCES,
    doctor_groups,
    doctors,
    parent_of,
    questions,
)
from .. import values
from ..limits import FIELD_CHARACTERS
from ..times import ISO_TIME, AmbiguousDateError, DateOrder, order_shown_by
from .arrow import pc
from .sources import Batch, Source, key_of

Converted = tuple[pa.Array, pa.Array]  # the values, and for each either null or what is wrong with it
Reader = Callable[[str], object]

LABELS = {"specialty", "subspecialty", "status", "topic", "keyword"}
UNREADABLE = "(unreadable)"  # the audience of a question whose own cannot be told, until its row is mended
_TIME = pa.timestamp("us", "UTC")
_NO_TEXT = pa.scalar(None, pa.string())
# As databases, R, pandas and Excel write it.
_NO_SPECIALTY = ("NULL", "null", "Null", "None", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan")
_LISTED = {
    ("questions", "status"): QUESTION_STATUSES,
    ("activity", "kind"): ACTIVITY_KINDS,
    ("doctor_topics", "stance"): STANCES,
    ("placements", "action"): ACTIONS,
    ("impressions", "task"): IMPRESSION_TASKS,
}


class Converter:
    """Reads the cells of one source."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._date_order = cache(self._find_date_order)

    def convert(self, column: Column, cells: pa.Array) -> Converted:
        typed, problems = self._typed(column, _given(cells, null_words_of(self._source, column)))
        is_empty = pc.and_(typed.is_null(), problems.is_null())
        if column.name in kept_if_omitted(self._source):
            is_empty = pc.and_(is_empty, cells.is_valid())
        if isinstance(column.server_default, DefaultClause):
            default, _ = self._typed(column, pa.array([str(column.server_default.arg)]))
            typed = pc.if_else(is_empty, default[0], typed)
        elif not column.nullable:
            problems = pc.if_else(is_empty, "is empty, but a value is required", problems)
        return typed, problems

    def audiences(self, batch: Batch) -> Converted:
        """Where rows may omit the column, an empty text is one that opens its question, and null is none."""
        cells = batch.cells["audience"]
        names, problems = self.convert(questions.c.audience, cells)
        if self._source.omits_keys:
            names = pc.if_else(cells.is_valid(), names.fill_null(""), names)
        is_misshapen = pa.array([at in batch.faults for at in range(len(cells))], pa.bool_())
        return pc.if_else(pc.or_(problems.is_valid(), is_misshapen), UNREADABLE, names), problems

    def is_deleted(self, marks: pa.Array) -> pa.Array:
        is_marked, _ = _each(_given(marks, self._source.options.null), values.read_mark, pa.bool_())
        return is_marked.fill_null(False)

    def _typed(self, column: Column, cells: pa.Array) -> Converted:
        place = (column.table.name, column.name)
        if isinstance(column.type, DateTime):
            return self._times(column, cells)
        if isinstance(column.type, Boolean):
            return _each(cells, values.read_flag, pa.bool_())
        if place == ("answers", "votes"):
            return _each(cells, values.read_votes, pa.int32())
        if isinstance(column.type, Integer):
            return _each(cells, values.read_whole_number, pa.int32())
        if isinstance(column.type, Double):
            return _each(cells, values.read_probability, pa.float64())
        if place in _LISTED:
            return _each(cells, partial(values.read_choice, _LISTED[place]), pa.string())
        if place == ("doctors", "status"):
            return _each(cells, values.read_doctor_status, pa.string())
        if place == ("doctors", "orcid"):  # a profile may hold anything here, which must not stop an import
            return _each(cells, values.read_orcid, pa.string())[0], pa.nulls(len(cells), pa.string())
        if place == ("publications", "keywords") and pc.any(pc.starts_with(cells, "[")).as_py():
            return _each(cells, values.read_keywords, pa.string())
        if names_group(column):
            return _each(cells, values.read_group, pa.string())
        if column.name in LABELS:
            return _each(cells, values.read_topic if is_id(column) else values.read_label, pa.string())
        if is_id(column):
            return _texts(cells, values.read_id, MAX_ID_BYTES)
        return _texts(cells, values.read_text, FIELD_CHARACTERS)

    def _times(self, column: Column, cells: pa.Array) -> Converted:
        zone, form = self._source.options.zone, self._source.options.time_format
        if not form and pc.all(pc.match_substring_regex(cells, f"^{ISO_TIME.pattern}$"), min_count=0).as_py():
            for iso_type in (_TIME, pa.timestamp("us")) if zone is UTC else (_TIME,):
                with suppress(pa.ArrowInvalid):
                    return cells.cast(iso_type).cast(_TIME), pa.nulls(len(cells), pa.string())
        read = partial(values.read_time, zone=zone, order=self._date_order, form=form)
        if column.name == "published_at":
            return _each(cells, partial(values.read_rough_time, read=read), _TIME)
        if column.name == "away_until":
            return _each(cells, partial(values.read_end_time, read=read), _TIME)
        return _each(cells, read, _TIME)

    def _find_date_order(self) -> DateOrder | None:
        """Reads the whole source once more, so it waits until a date needs it."""
        source = self._source
        columns = [name for name in source.columns if isinstance(source.table.c[name].type, DateTime)]
        days = (
            pc.utf8_slice_codeunits(pc.utf8_trim_whitespace(batch.cells[name]), 0, 12).drop_null().unique()
            for batch in source.read()
            for name in columns
        )
        return source.options.dates or order_shown_by(day for some in days for day in some.to_pylist())


def is_id(column: Column) -> bool:
    return column.primary_key or parent_of(column) is not None or names_group(column)


def names_group(column: Column) -> bool:
    return column is questions.c.audience or column is doctor_groups.c.name


def null_words_of(source: Source, column: Column) -> Sequence[str]:
    """An id may be any word, and a name may be Na. No specialty or status is called so."""
    if names_group(column):  # audiences.py decides, which knows the groups
        return ()
    if column.name == "id" or parent_of(column) is not None or source.options.null:
        return source.options.null
    if source.spells_null and (column.name in ("specialty", "subspecialty") or column is doctors.c.status):
        return _NO_SPECIALTY
    return source.null_words


def kept_if_omitted(source: Source) -> dict[str, str]:
    """The columns in which a row that says nothing keeps the stored value, with their defaults."""
    names = [name for name in source.columns if name not in key_of(source.table)] if source.omits_keys else []
    defaults = {name: source.table.c[name].server_default for name in names}
    return {
        name: str(default.arg) for name, default in defaults.items() if isinstance(default, DefaultClause)
    }


def _given(cells: pa.Array, null_words: Sequence[str]) -> pa.Array:
    """Trimmed, and null where a cell is the source's way to write no value."""
    cells = pc.utf8_trim_whitespace(cells)
    return pc.if_else(pc.is_in(cells, pa.array(["", r"\N", *null_words])), _NO_TEXT, cells)


def _texts(cells: pa.Array, read: Reader, most_bytes: int) -> Converted:
    """Trimmed cells that are short and hold no NUL are already as `read` would give them."""
    is_odd = pc.or_(pc.greater(pc.binary_length(cells), most_bytes), pc.match_substring(cells, "\0"))
    if pc.any(is_odd).as_py():
        return _each(cells, read, pa.string())
    return cells, pa.nulls(len(cells), pa.string())


def _each(cells: pa.Array, read: Reader, result: pa.DataType) -> Converted:
    """Read each distinct text once."""
    distinct = cells.dictionary_encode()
    typed, problems = [], []
    for text in distinct.dictionary.to_pylist():
        try:
            value, problem = read(text), None
        except AmbiguousDateError:
            raise  # the whole source is in doubt, and not only this row
        except ValueError as error:
            value, problem = None, str(error)
        typed.append(value)
        problems.append(problem)
    at = distinct.indices
    return pa.array(typed, result).take(at), pa.array(problems, pa.string()).take(at)
