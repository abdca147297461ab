"""From text cells to the values of our columns, a batch at a time."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache, partial

import pyarrow as pa
from sqlalchemy import Boolean, Column, DateTime, DefaultClause, Double, Integer, Text

from ...gnn.data.rules import DEACTIVATED
from ...schema.tables import (
    ACTIONS,
    ACTIVITY_KINDS,
    IMPRESSION_TASKS,
    MAX_ID_BYTES,
    QUESTION_STATUSES,
    STANCES,
    parent_of,
)
from ..limits import FIELD_CHARACTERS
from .arrow import pc
from .options import DateOrder
from .sources import Source, composed
from .times import NO_TIME, order_shown_by, parse_time

Converted = tuple[pa.Array, pa.Array]  # the values, and for each either null or what is wrong with it

_TIME = pa.timestamp("us", "UTC")
_NO_TEXT = pa.scalar(None, pa.string())
# In a column of text these could be meant as they stand; among times and flags they cannot.
NULL_WORDS = ("null", "none", "na", "n/a", "#n/a", "<na>", "nan", "nat")
# The second list of each is MySQL's BIT(1), as its various tools write it.
_TRUE = ["true", "t", "yes", "y", "on", "1", "1.0", *["\x01", "b'1'", "0x01", "01"]]
_FALSE = ["false", "f", "no", "n", "off", "0", "0.0", *["\0", r"\0", "b'0'", "0x00", "00"]]
_FLAGS = dict.fromkeys(_TRUE, True) | dict.fromkeys(_FALSE, False)
_INVISIBLE = re.compile("[\0\xad\u200b\u200e\u200f\u2060\ufeff]")
_LISTED = {
    ("questions", "status"): QUESTION_STATUSES,
    ("activity", "kind"): ACTIVITY_KINDS,
    ("doctor_topics", "stance"): STANCES,
    ("placements", "action"): ACTIONS,
    ("impressions", "task"): IMPRESSION_TASKS,
}
LABELS = {"specialty", "subspecialty", "status", "topic", "keyword"}
_YEAR_OR_MONTH = re.compile(r"([12]\d{3})(?:-00-00|-(0[1-9]|1[0-2])(?:-00)?)?")  # MySQL writes 00 for unknown


class Converter:
    """Reads the cells of one source."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._empty = pa.array(["", r"\N", *source.options.null])
        self._date_order = cache(self._find_date_order)

    def convert(self, column: Column, cells: pa.Array) -> Converted:
        is_text = isinstance(column.type, Text)
        if column.name in LABELS:
            cells, _ = _each(cells, _label, pa.string())
        elif is_text and not is_id(column):
            cells = pc.replace_substring(cells, "\0", "")
        cells = self._given(cells, is_text)
        if isinstance(column.server_default, DefaultClause):
            cells = cells.fill_null(str(column.server_default.arg))
        values, problems = self._typed(column, cells)
        if not column.nullable:
            problems = pc.if_else(cells.is_null(), "is empty, but a value is required", problems)
        return values, problems

    def is_deleted(self, marks: pa.Array) -> pa.Array:
        """Anything marks a row, such as a time or the id of who deleted it, but an empty or false value."""
        marks = pc.utf8_lower(self._given(marks, is_text=False)).fill_null("false")
        return pc.invert(pc.is_in(marks, pa.array(_FALSE)))

    def _given(self, cells: pa.Array, is_text: bool) -> pa.Array:
        """Trimmed, and null where a cell stands for no value."""
        cells = pc.utf8_trim_whitespace(cells)
        is_empty = pc.is_in(cells, self._empty)
        if not is_text:
            lower = pc.utf8_lower(cells)
            is_empty = pc.or_(is_empty, pc.is_in(lower, pa.array([*NULL_WORDS, "-"])))
            is_empty = pc.or_kleene(is_empty, pc.match_substring_regex(lower, NO_TIME))
        return pc.if_else(is_empty, _NO_TEXT, cells)

    def _typed(self, column: Column, cells: pa.Array) -> Converted:
        place = (column.table.name, column.name)
        if isinstance(column.type, DateTime):
            return self._times(column, cells)
        if isinstance(column.type, Boolean):
            return _each(cells, _flag, pa.bool_())
        if isinstance(column.type, Integer):
            return _each(cells, _whole_number, pa.int32())
        if isinstance(column.type, Double):
            return _each(cells, _chance, pa.float64())
        if place in _LISTED:
            return _each(cells, partial(_listed, _LISTED[place]), pa.string())
        if place == ("doctors", "status"):  # free text, of which two words mean something
            lower = pc.utf8_lower(cells)
            cells = pc.if_else(pc.is_in(lower, pa.array(["active", DEACTIVATED])), lower, cells)
        return _text(cells, is_id(column))

    def _times(self, column: Column, cells: pa.Array) -> Converted:
        zone, form = self._source.options.zone, self._source.options.time_format
        if not form and pc.all(pc.match_substring_regex(cells, r"^[12]\d{3}-\d\d-\d\d"), min_count=0).as_py():
            for iso_type in (_TIME, pa.timestamp("us")) if zone is UTC else (_TIME,):
                with suppress(pa.ArrowInvalid):
                    return cells.cast(iso_type).cast(_TIME), pa.nulls(len(cells), pa.string())

        def parse(text: str) -> datetime:
            # Bibliographies often give only the year or the month.
            if column.name == "published_at" and (rough := _YEAR_OR_MONTH.fullmatch(text)):
                return datetime(int(rough[1]), int(rough[2] or 1), 1, tzinfo=UTC)
            return parse_time(text, zone, self._date_order, form)

        return _each(cells, parse, _TIME)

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
    return column.primary_key or parent_of(column) is not None


def _label(text: str) -> str:
    """Labels that look alike are one, whatever their spaces and accents are made of."""
    return composed(" ".join(_INVISIBLE.sub("", text).split()))


def _each(cells: pa.Array, parse: Callable[[str], object], result: pa.DataType) -> Converted:
    """Parse each distinct text once."""
    distinct = cells.dictionary_encode()
    values, problems = [], []
    for text in distinct.dictionary.to_pylist():
        try:
            value, problem = parse(text), None
        except ValueError as error:
            value, problem = None, str(error)
        values.append(value)
        problems.append(problem)
    at = distinct.indices
    return pa.array(values, result).take(at), pa.array(problems, pa.string()).take(at)


def _flag(text: str) -> bool:
    if text.lower() not in _FLAGS:
        raise ValueError("is neither true nor false (use true, yes or 1, and false, no or 0)")
    return _FLAGS[text.lower()]


def _whole_number(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,9}(\.0*)?", text):
        raise ValueError("is not a whole number")
    return int(float(text))


def _chance(text: str) -> float:
    with suppress(ValueError):
        if 0 <= (chance := float(text.replace(",", "."))) <= 1:
            return chance
    raise ValueError("is not a number from 0 to 1")


def _listed(allowed: tuple[str, ...], text: str) -> str:
    if text.lower() not in allowed:
        raise ValueError(f"is not one of {', '.join(allowed)}")
    return text.lower()


def _text(cells: pa.Array, are_ids: bool) -> Converted:
    if are_ids:
        is_long, limit = pc.greater(pc.binary_length(cells), MAX_ID_BYTES), f"{MAX_ID_BYTES:,} bytes"
    else:
        is_long, limit = (
            pc.greater(pc.utf8_length(cells), FIELD_CHARACTERS),
            f"{FIELD_CHARACTERS:,} characters",
        )
    problems = pc.if_else(is_long, f"is over the limit of {limit}", _NO_TEXT)
    has_nul = pc.match_substring(cells, "\0")
    problems = pc.if_else(has_nul, "holds a NUL character, which Postgres cannot store", problems)
    return pc.if_else(problems.is_null(), cells, _NO_TEXT), problems
